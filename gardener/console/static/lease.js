// Holds the project's lease while someone works in the block editor.

import { say } from "./changes.js";
import { post } from "./daemon.js";

// A tab that was left open must not keep reconciles waiting for days.
const IDLE_MS = 15 * 60 * 1000;

export function holdLease(notice) {
  let activeAt = Date.now();
  let holding = false;

  async function hold(wanted) {
    holding = wanted;
    const answer = await post(notice.dataset.lease, { hold: wanted }, { keepalive: true });
    say(notice, answer.problem ?? answer.message);
  }

  function resume() {
    activeAt = Date.now();
    if (!holding) hold(true);
  }

  addEventListener("input", resume);
  addEventListener("pageshow", resume);
  addEventListener("pagehide", () => hold(false));
  setInterval(() => holding && hold(Date.now() - activeAt < IDLE_MS), 1000 * notice.dataset.renewS);
  resume();
}

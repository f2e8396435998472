// Holds the project's lease while someone works in the block editor.

import { say } from "./changes.js";
import { post } from "./daemon.js";

// A tab that was left open must not keep reconciles waiting for days.
const IDLE_MS = 15 * 60 * 1000;
// Another editor may end the lease at any time. Asking writes nothing until a renewal is due.
const ASK_MS = 2000;

export function holdLease(notice) {
  let activeAt = Date.now();
  let holding = false;

  async function hold(wanted) {
    holding = wanted;
    const answer = await post(notice.dataset.lease, { hold: wanted }, { keepalive: true });
    const news = answer.problem ?? answer.message;
    if (news !== notice.dataset.said) say(notice, (notice.dataset.said = news));
  }

  function resume() {
    activeAt = Date.now();
    if (!holding) hold(true);
  }

  addEventListener("input", resume);
  addEventListener("pageshow", resume);
  addEventListener("pagehide", () => hold(false));
  setInterval(() => {
    if (holding && !document.querySelector("[aria-busy], [data-saved]")) hold(Date.now() - activeAt < IDLE_MS);
  }, ASK_MS);
  resume();
}

// Talking to the daemon: sending a change, reading the page anew, and saying when it is lost.

import { patch, unsaved } from "./patch.js";

const PULSE_MS = 2000;
const PATIENCE_MS = 10000;

let lastHeard = new Date();
let latestRead = 0;

// Answers {message, go, undo} or {problem, outdated}, and never throws.
export async function post(url, body, options = {}) {
  const headers = {
    "Content-Type": "application/json",
    "Gardener-Console-Key": localStorage.getItem("key") ?? "",
  };
  try {
    const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body), ...options });
    const answer = await response.json();
    if (response.ok) return answer;
    const { code, message, hint } = answer.error;
    return { problem: `${message} ${hint ?? ""}`.trim(), outdated: code === "conflict" };
  } catch {
    return { problem: "The daemon did not answer, so this may not have been saved." };
  }
}

export async function refresh(options = {}) {
  const read = ++latestRead;
  const url = new URL(location);
  for (const card of document.querySelectorAll("#queue .card")) {
    if (unsaved(card)) url.searchParams.append("typing", card.id);
  }
  const html = await get(url, options);
  if (html === null || read !== latestRead) return;
  document.title = patchRegions("[data-fresh]", html).title;
}

function patchRegions(selector, html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const region of document.querySelectorAll(selector)) patch(region, page.getElementById(region.id));
  return page;
}

// Only the overview is read anew by itself: a page of decisions must not change under its reader.
// On those, only the brain's state and the lease are.
export async function keepPulse() {
  const { pulse } = document.body.dataset;
  while (pulse) {
    await new Promise((resolve) => setTimeout(resolve, PULSE_MS));
    if (document.hidden) continue;
    const options = { signal: AbortSignal.timeout(PATIENCE_MS) };
    const html = await (pulse === "page" ? refresh(options) : get(pulse, options));
    if (html) patchRegions("[data-live]", html);
  }
}

export async function get(url, options) {
  try {
    const response = await fetch(url, options);
    const body = await response.text();
    showOutage(response.ok ? null : response.status === 401 ? "signed-out" : "failing");
    return response.ok ? body : null;
  } catch {
    showOutage("lost");
    return null;
  }
}

function showOutage(outage) {
  if (!outage) lastHeard = new Date();
  if ((document.body.dataset.outdated ?? null) === outage) return;
  for (const banner of document.querySelectorAll(".outage > p")) {
    banner.querySelector("time").textContent = lastHeard.toLocaleTimeString();
    banner.hidden = banner.id !== outage;
  }
  const light = document.getElementById("connection");
  light.dataset.label ??= light.textContent;
  light.textContent = outage ? "Not updating" : light.dataset.label;
  light.classList.toggle("bad", Boolean(outage));
  if (outage) document.body.dataset.outdated = outage;
  else delete document.body.dataset.outdated;
}

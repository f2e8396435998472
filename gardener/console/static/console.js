// Wires the page's buttons and keys. Every key presses a button that is on the page.

import { confirmed, isBusy, press, toast } from "./changes.js";
import { keepPulse, refresh } from "./daemon.js";
import { holdLease } from "./lease.js";
import { unsaved } from "./patch.js";
import * as review from "./review.js";

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (button.dataset.asks && !(await confirmed(button.dataset.label, button.dataset.asks, [button]))) return;
  await press([button]);
});

document.addEventListener("reset", ({ target }) => {
  if (target.closest(".editor")) review.closeEditor(target.closest(".editor"));
  if (!isBusy()) target.closest("[data-left]")?.remove();
});

document.addEventListener("click", async ({ target }) => {
  document.querySelector(".menu[open]:not(:focus-within)")?.removeAttribute("open");
  const button = target.closest("button");
  if (button?.id === "theme") switchTheme();
  else if (button?.matches("[data-opens]")) document.getElementById(button.dataset.opens).showModal();
  else if (button?.matches("[data-edits]")) review.openEditor(button.closest(".card"));
  else if (button?.matches("[data-bulk]")) await review.decideSelected(button);
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "all") review.selectAll(target.checked);
  else if (target.matches(".select")) review.showSelection();
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-filters]")) filterSoon(target.form);
});

// Keys that were pressed during a save, each with the cards as they were shown at that moment.
let waiting = [];
const shownCards = () => new Set([...document.querySelectorAll("[data-shown]")].map((card) => card.id + card.dataset.shown));

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const held = event.ctrlKey || event.metaKey;
  if (document.querySelector("dialog[open]") || event.isComposing) return;
  if (key === "Escape") return escape(target);
  if (key === "Enter" && held) return target.form?.querySelector(".primary")?.click();
  if (held || event.altKey || key.length > 1 || target.matches("textarea, select, input:not([type=checkbox])")) return;
  if (isBusy() || waiting.length) {
    if (!event.repeat) waiting.push({ key, shown: shownCards() });
  } else if (act(key, event.repeat)) event.preventDefault();
});

addEventListener("refused", () => (waiting = []));

addEventListener("settled", () => {
  review.showSelection();
  while (waiting.length && !isBusy()) {
    const { key, shown } = waiting.shift();
    const focused = document.activeElement;
    const card = focused.closest("[data-shown]") ?? document.querySelector("[data-only]");
    if (document.querySelector("dialog[open]")) waiting = [];
    else if (focused.matches("textarea")) focused.setRangeText(key, focused.selectionStart, focused.selectionEnd, "end");
    else if (key === "u" || !card || shown.has(card.id + card.dataset.shown)) act(key);
    else waiting = []; // they were pressed for something else than is there now
  }
});

function act(key, repeated = false) {
  const step = { j: 1, k: -1 }[key];
  if (step) review.move(step);
  const control = !step && !repeated && controlFor(key);
  if (control?.type === "search") control.select();
  else if (control) control.click();
  return Boolean(control);
}

addEventListener("beforeunload", (event) => {
  if (unsaved(document.body) && !document.querySelector("[data-saved]")) event.preventDefault();
});

function controlFor(key) {
  const bearing = `[data-key="${CSS.escape(key)}"]`;
  const near = review.scopes().flatMap((scope) => [...scope.querySelectorAll(bearing)]);
  const far = [...document.querySelectorAll(`${bearing}:not(.card *)`)];
  // While some are selected, a verb never falls on a memory that is not.
  const meant = (each) => !(review.isSelecting() && each.closest(".verbs"));
  return [...near, ...far].find((each) => each.checkVisibility() && meant(each));
}

function escape(target) {
  const editor = target.closest(".editor");
  document.querySelector(".menu[open]")?.removeAttribute("open");
  if (editor) review.closeEditor(editor);
  else review.selectAll(false);
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (dataset.theme || system) === "dark" ? "light" : "dark";
  dataset.theme = other === system ? "" : other;
  localStorage.setItem("theme", dataset.theme);
}

let filterTimer;
function filterSoon(form) {
  clearTimeout(filterTimer);
  filterTimer = setTimeout(() => {
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    refresh();
  }, 250);
}

document.querySelectorAll("[data-lease]").forEach(holdLease);
if (sessionStorage.getItem("toast")) toast(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
review.showSelection();
review.move(0);
keepPulse();

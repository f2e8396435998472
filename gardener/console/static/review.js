// Moving through memories, selecting them, and deciding on many at once.

import { confirmed, press } from "./changes.js";

const cards = () => [...document.querySelectorAll("#queue .card")];
const selected = () => cards().filter((card) => card.querySelector(".select").checked);
const buttonsFor = (verb) => selected().flatMap((card) => card.querySelector(`.verbs [value=${verb}]`) ?? []);

// Where a key looks for its button, in order. A selection comes before the card in focus.
export function scopes() {
  const card = document.activeElement.closest(".card") ?? document.querySelector("[data-only]");
  return [document.getElementById("bulk"), card].filter(Boolean);
}

export function isSelecting() {
  return selected().length > 0;
}

export function move(step) {
  const all = cards();
  const place = all.indexOf(document.activeElement.closest(".card"));
  const card = all[place < 0 ? 0 : place + step];
  card?.focus({ preventScroll: true });
  if (step) card?.scrollIntoView({ block: "nearest" });
}

export function selectAll(checked) {
  for (const card of cards()) card.querySelector(".select").checked = checked;
  showSelection();
}

export function showSelection() {
  const all = document.getElementById("all");
  if (!all) return;
  const { length } = selected();
  all.checked = length > 0 && length === cards().length;
  all.indeterminate = length > 0 && !all.checked;
  document.getElementById("selected").textContent = length ? `${length} selected` : "Select all";
  for (const button of document.querySelectorAll("[data-bulk]")) {
    const count = buttonsFor(button.dataset.bulk).length;
    button.hidden = !count;
    button.querySelector("span").textContent = count;
  }
}

export async function decideSelected(button) {
  const buttons = buttonsFor(button.dataset.bulk);
  const label = `${button.firstChild.data.trim()} ${buttons.length} ${buttons.length > 1 ? "memories" : "memory"}`;
  const refuses = ["reject", "forget"].includes(button.dataset.bulk);
  if (refuses && !(await confirmed(label, "No agent gets them, and their texts are refused from now on. If one is a proposal, the memory that it would change stays as it is.", buttons))) return;
  await press(buttons);
}

export function openEditor(card) {
  const editor = card.querySelector(".editor");
  const field = editor.querySelector("textarea");
  editor.dataset.editing = "";
  field.focus({ preventScroll: true });
  editor.scrollIntoView({ block: "nearest" });
  // The first refuted word is what most likely needs typing over.
  const lost = card.querySelector(".reading[data-refuted] .saying mark");
  const before = new Range();
  if (lost && field.value === field.defaultValue) {
    before.setStart(lost.closest(".saying"), 0);
    before.setEndBefore(lost);
    const start = before.toString().length;
    if (field.value.startsWith(lost.textContent, start)) {
      return field.setSelectionRange(start, start + lost.textContent.length);
    }
  }
  field.setSelectionRange(field.value.length, field.value.length);
}

export function closeEditor(editor) {
  if (editor.contains(document.activeElement)) editor.closest(".card").focus();
  delete editor.dataset.editing;
}

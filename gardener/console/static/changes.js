// Carrying out what a button asks for, and telling the person how it went.

import { get, post, refresh } from "./daemon.js";

const TOAST_MS = 3000;
const READING_MS = 70; // more, for each character
const UNDO_MS = 20000;

let toastTimer;
let busy = false;

export const isBusy = () => busy;

export function toast(message, failed = false, undos = []) {
  const box = document.getElementById("toast");
  say(box, message);
  box.classList.toggle("bad", failed);
  if (undos.length) {
    const button = box.appendChild(document.createElement("button"));
    button.append("Undo", Object.assign(document.createElement("kbd"), { textContent: "u", ariaHidden: "true" }));
    button.dataset.key = "u";
    button.addEventListener("click", () => undo(undos));
  }
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), undos.length ? UNDO_MS : TOAST_MS + READING_MS * message.length);
}

// Gardener's messages put commands in backticks.
export function say(element, message) {
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  element.replaceChildren(...message.split("`").map((part, place) => (place % 2 ? code(part) : part)));
}

// Asks before some buttons are pressed, and names the other memories that they would end.
export async function confirmed(label, consequence, buttons) {
  const dialog = document.getElementById("confirm");
  const others = {};
  const asked = await alone(async () => {
    for (const { form } of buttons.filter((button) => button.matches("[data-previews]"))) {
      const answer = await get(`${form.action}/forget`);
      if (answer === null) return toast("The daemon cannot say what else this would end, so nothing was done.", true);
      Object.assign(others, JSON.parse(answer).others);
    }
    return true;
  });
  if (!asked) return false;
  const items = Object.values(others).map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  if (items.length) consequence += " It also ends these, or takes that text from them:";
  dialog.querySelector("ul").replaceChildren(...items);
  dialog.querySelector("h2").textContent = `${label}?`;
  dialog.querySelector("p").textContent = consequence;
  dialog.querySelector(".danger").textContent = label;
  dialog.returnValue = "";
  dialog.showModal();
  dialog.querySelector(".danger").focus();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

// One request at a time. `settled` tells those who held keys back meanwhile.
async function alone(work) {
  if (busy) return;
  busy = true;
  try {
    return await work();
  } finally {
    busy = false;
    for (const each of document.querySelectorAll("[aria-busy]")) each.ariaBusy = null;
    setTimeout(() => dispatchEvent(new Event("settled")));
  }
}

// One button, or the same button of many cards. One that fails stops none of the others.
export function press(buttons) {
  return alone(async () => {
    const cards = [...document.querySelectorAll("#queue .card")];
    const following = cards.slice(Math.max(0, cards.indexOf(buttons[0].closest(".card"))));
    const answers = [];
    for (const button of buttons) (button.closest(".card") ?? button).ariaBusy = "true";
    for (const button of buttons) answers.push(await send(button));
    if (answers[0].go) {
      sessionStorage.setItem("toast", answers[0].message);
      return location.assign(answers[0].go);
    }
    if (answers.some((answer) => !answer.problem || answer.outdated)) await refresh();
    report(answers);
    if (document.activeElement === document.body) {
      const next = [...following, ...cards.reverse()].find((card) => card.isConnected);
      (next ?? document.querySelector("#queue .card") ?? document.getElementById("main")).focus({ preventScroll: !next });
    }
  });
}

function undo(undos) {
  return alone(async () => {
    const before = new Set(document.querySelectorAll("#queue .card"));
    const answers = [];
    for (const { url, body } of undos.toReversed()) answers.push(await post(url, body));
    await refresh();
    report(answers);
    [...document.querySelectorAll("#queue .card")].find((card) => !before.has(card))?.focus();
  });
}

async function send(button) {
  const { form } = button;
  const answer = await post(form.action, Object.fromEntries(new FormData(form, button)));
  const card = form.closest(".card");
  const problem = card?.querySelector(".problem");
  if (problem) say(problem, answer.problem ?? "");
  if (answer.problem) {
    if (answer.outdated) form.dataset.told = "";
    return { ...answer, shownIn: problem };
  }
  // The daemon took the card as it was shown, so its editor has missed no news.
  for (const each of card?.querySelectorAll("form") ?? []) each.dataset.told = "";
  if (answer.go) form.dataset.saved = "";
  else form.reset();
  return answer;
}

function report(answers) {
  const failed = answers.filter((answer) => answer.problem);
  const undos = answers.flatMap((answer) => answer.undo ?? []);
  if (failed.length) dispatchEvent(new Event("refused"));
  if (answers.length > 1) {
    const rest = failed.length ? ` ${failed.length} failed: ${failed[0].problem}` : "";
    toast(`Done with ${answers.length - failed.length} of ${answers.length}.${rest}`, failed.length > 0, undos);
  } else if (!answers[0].shownIn?.isConnected) {
    toast(answers[0].problem ?? answers[0].message, failed.length > 0, undos);
  }
}

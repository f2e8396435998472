// Carrying out what a button asks for, and telling the person how it went.

import { post, refresh } from "./daemon.js";

const TOAST_MS = 3000;
const READING_MS = 70; // more, for each character

let toastTimer;
let busy = false;

export function toast(message, failed = false) {
  const box = document.getElementById("toast");
  say(box, message);
  box.classList.toggle("bad", failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => box.replaceChildren(), TOAST_MS + READING_MS * message.length);
}

// Gardener's messages put commands in backticks.
export function say(element, message) {
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  element.replaceChildren(...message.split("`").map((part, place) => (place % 2 ? code(part) : part)));
}

export function confirmed(label, consequence) {
  const dialog = document.getElementById("confirm");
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

// One button, or the same button of many cards. One that fails stops none of the others.
export async function press(buttons) {
  if (busy) return;
  busy = true;
  try {
    const cards = [...document.querySelectorAll("#queue .card")];
    const following = cards.slice(Math.max(0, cards.indexOf(buttons[0].closest(".card"))));
    const answers = [];
    for (const button of buttons) (button.closest(".card") ?? button).ariaBusy = "true";
    for (const button of buttons) answers.push(await send(button));
    if (answers[0].go) {
      sessionStorage.setItem("toast", answers[0].message);
      return location.assign(answers[0].go);
    }
    // Reading anew takes on the latest versions, so after any other refusal a conflict must remain.
    if (answers.some((answer) => !answer.problem || answer.outdated)) await refresh();
    report(buttons, answers);
    if (document.activeElement === document.body) {
      const next = [...following, ...cards.reverse()].find((card) => card.isConnected);
      (next ?? document.querySelector("#queue .card") ?? document.getElementById("main")).focus({ preventScroll: !next });
    }
  } finally {
    busy = false;
    for (const each of document.querySelectorAll("[aria-busy]")) each.ariaBusy = null;
  }
}

async function send(button) {
  const { form } = button;
  const answer = await post(form.action, Object.fromEntries(new FormData(form, button)));
  const card = form.closest(".card");
  const problem = card?.querySelector(".problem");
  if (problem) say(problem, answer.problem ?? "");
  if (answer.problem) return { ...answer, shownIn: problem };
  if (answer.go) form.dataset.saved = "";
  else for (const each of card?.querySelectorAll("form") ?? []) each.reset();
  return answer;
}

function report(buttons, answers) {
  const failed = answers.filter((answer) => answer.problem);
  if (buttons.length > 1) {
    const rest = failed.length ? ` ${failed.length} failed: ${failed[0].problem}` : "";
    toast(`Done with ${answers.length - failed.length} of ${answers.length}.${rest}`, failed.length > 0);
  } else if (!answers[0].shownIn?.isConnected) {
    toast(answers[0].problem ?? answers[0].message, failed.length > 0);
  }
}

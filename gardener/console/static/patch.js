// Brings the page in line with a newer copy, in place, so that focus, selections and typing stay.
// Elements are matched by id, or else by position. `data-own` marks those that the script fills.

const PERSONS = new Set(["open", "data-editing"]);

export function unsaved(element) {
  const fields = element.querySelectorAll("form[method=post] :is(textarea, input:not([type]))");
  return [...fields].some((field) => field.value !== field.defaultValue);
}

export function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old.matches("form[method=post]")) {
    patchForm(old, fresh);
  } else if (!old.hasAttribute("data-own")) {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  }
}

// Typed text keeps the versions that it was typed against, until its writer has been told the news.
function patchForm(old, fresh) {
  if (unsaved(old) && !old.hasAttribute("data-told")) return;
  const untouched = [...old.querySelectorAll("textarea")].filter((field) => field.value === field.defaultValue);
  patchAttributes(old, fresh);
  patchChildren(old, fresh);
  for (const field of untouched) if (field.value !== field.defaultValue) field.value = field.defaultValue;
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (PERSONS.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const named = new Map();
  const spare = [];
  for (const node of [...old.childNodes]) {
    if (!node.id) spare.push(node);
    else if (ids.has(node.id)) named.set(node.id, node);
    else if (!unsaved(node)) node.remove();
  }
  const nodes = wanted.map((node) => {
    const place = spare.findIndex((each) => each.nodeName === node.nodeName);
    const twin = node.id ? named.get(node.id) : place >= 0 && spare.splice(place, 1)[0];
    if (twin) patch(twin, node);
    return twin || node;
  });
  for (const node of spare) node.remove();

  // Moving an element takes the focus from it, so text and new elements are put around the old.
  let next = null;
  for (const node of nodes.reverse()) {
    const isOld = node.parentNode === old && node.nodeType === Node.ELEMENT_NODE;
    const inOrder = !next || next.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_PRECEDING;
    if (!(isOld && inOrder) && (node.parentNode !== old || node.nextSibling !== next)) {
      old.insertBefore(node, next);
    }
    next = node;
  }
}

// Brings a part of the page to what the panel serves now, and leaves alone what someone is using.

const PER_LOAD = /name="(csrf_token|once)" value="[^"]*"/g;
const served = new WeakMap();

const gist = (form) => form.outerHTML.replace(PER_LOAD, "");
const formsIn = (element) => (element.matches("form") ? [element] : element.querySelectorAll("form"));
const holds = (element, selector) => element.matches(selector) || element.querySelector(selector);

/** Note how these forms were served, before any script or person changes them. */
export function remember(element) {
  for (const form of formsIn(element)) served.set(form, gist(form));
}

export function morph(old, fresh) {
  if (old.matches("[data-own]")) return; // a script fills it
  if (old.matches("form")) return renew(old, fresh);
  if (old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  morphChildren(old, fresh);
}

/** A form is replaced whole or not at all, so that its version always fits its values. */
function renew(old, fresh) {
  const inUse = old.matches("[data-touched], :focus-within, .danger[open] > *");
  if (!old.matches("[data-done]") && (inUse || served.get(old) === gist(fresh))) return;
  remember(fresh);
  const unfolded = [...old.querySelectorAll("details[open]")].map(keyOf);
  for (const details of fresh.querySelectorAll("details")) details.open = unfolded.includes(keyOf(details));
  old.replaceWith(fresh);
}

function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeValue;
  const words = node.querySelector(node.matches("form") ? "button" : ":scope > summary")?.textContent;
  const identity = ["id", "data-key", "action"].map((name) => node.getAttribute(name));
  return JSON.stringify([node.tagName, ...identity, node.matches("details[data-key]") ? "" : words, node.id ? "" : node.className]);
}

function morphChildren(old, fresh) {
  const spare = new Map();
  for (const node of old.childNodes) spare.set(keyOf(node), [...(spare.get(keyOf(node)) ?? []), node]);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(keyOf(node))?.shift(), node]);
  const kept = new Set();
  for (const node of [...spare.values()].flat()) {
    if (node.matches && holds(node, "[data-typed], dialog[open]")) kept.add(node);
    else node.remove();
  }
  let next = old.firstChild;
  for (const [match, node] of pairs) {
    while (kept.has(next)) next = next.nextSibling;
    // Moving an element would take its focus, or reload its frame.
    const stays = match && (match === next || (match.matches && holds(match, ":focus, iframe")));
    if (stays) next = match.nextSibling;
    else old.insertBefore(match ?? node, next);
    if (node.nodeType !== Node.ELEMENT_NODE) continue;
    if (match) morph(match, node);
    else remember(node);
  }
}

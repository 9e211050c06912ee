// Makes the page match a newer rendering of it, touching as little as possible, so that typed text,
// focus, scrolling and opened sections survive. Elements marked data-client belong to the scripts.
import { holdsPlace } from "./steady.js";

let boxes; // of the cards, before anything has moved

export function morphPage(page, fresh) {
  boxes = new Map([...page.querySelectorAll("[data-card]")].map((card) => [card, card.getBoundingClientRect()]));
  morph(page, fresh);
}

function morph(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-client") && !old.isEqualNode(fresh)) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

function morphAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "list") continue;
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
}

// Nodes without an id are paired with those of the same kind, in order.
function key(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.getAttribute("id") ?? (node.nodeName === "OPTION" ? node.value : "")}`;
}

function morphChildren(old, fresh) {
  const unpaired = new Map();
  for (const child of old.childNodes) {
    if (!unpaired.has(key(child))) unpaired.set(key(child), []);
    unpaired.get(key(child)).push(child);
  }
  let wanted = [...fresh.childNodes].map((child) => {
    const partner = unpaired.get(key(child))?.shift();
    if (partner) morph(partner, child);
    return partner ?? child;
  });
  const gone = new Set([...unpaired.values()].flat());
  if (old.hasAttribute("data-steady")) {
    // Cards keep their order, and new ones join at the end, so that none moves.
    for (const card of old.children) if (gone.has(card) && holdsPlace(card, boxes.get(card))) gone.delete(card);
    wanted = [...[...old.childNodes].filter((node) => !gone.has(node)), ...wanted.filter((node) => node.parentNode !== old)];
  }
  for (const node of gone) node.remove();

  // Moving a node would take its focus away, so the others move around the one that has it.
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}

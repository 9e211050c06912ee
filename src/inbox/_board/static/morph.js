// Makes the page match a newer rendering of it, touching as little as possible, so that typed text,
// focus, scrolling and opened sections survive. Elements marked data-client belong to the scripts.

export function textFields(root) {
  return [...root.querySelectorAll("form[method=post] :is(textarea, input:not([type=hidden]))")];
}

export function isTyped(field) {
  return field.value.trim() !== "" && field.value !== field.defaultValue;
}

export function morph(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-client") && !old.isEqualNode(fresh)) {
    morphAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

function morphAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "list" || name === "aria-busy") continue;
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
  const wanted = [...fresh.childNodes].map((child) => {
    const partner = unpaired.get(key(child))?.shift();
    if (partner) morph(partner, child);
    return partner ?? child;
  });
  const kept = new Set([...unpaired.values()].flat().filter(retire));

  // Moving a node would take its focus away, so the others move around the one that has it.
  let next = old.firstChild;
  for (const node of wanted) {
    while (kept.has(next)) next = next.nextSibling;
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}

// Removes a node, unless something is typed in it. True if it stays.
function retire(node) {
  const drafts = node instanceof Element ? textFields(node).filter(isTyped) : [];
  if (drafts.length === 0) node.remove();
  for (const field of drafts) field.dispatchEvent(new Event("outdated", { bubbles: true }));
  return drafts.length > 0;
}

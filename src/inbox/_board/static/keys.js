// Shortcuts. Everything can also be reached with Tab.

const SHORTCUTS = {
  "/": search,
  n: () => document.getElementById("compose")?.click(),
  j: () => step(1),
  k: () => step(-1),
};

export function watchKeys() {
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.isComposing) return;
    if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) {
      event.preventDefault();
      target.form.requestSubmit(target.form.querySelector("[data-default]"));
    } else if (target.matches("input, textarea, select")) {
      if (key === "Escape") leave(target);
    } else if (key in SHORTCUTS && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      SHORTCUTS[key]();
    }
  });
}

// To the item that the field belongs to, so that j and k go on from there.
function leave(field) {
  (field.closest("[data-card]")?.querySelector("[data-step]") ?? field.form).focus({ preventScroll: true });
}

function search() {
  (document.getElementById("search") ?? document.getElementById("find")).focus();
  if (document.activeElement.id === "find") document.activeElement.click();
}

// To the next or previous item from wherever the focus is.
function step(direction) {
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const items = [...document.querySelectorAll("[data-step]")];
  const onward = items.filter((item) => document.activeElement.compareDocumentPosition(item) & side);
  onward.at(direction > 0 ? 0 : -1)?.focus();
}

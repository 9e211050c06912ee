// Shortcuts. Everything can also be reached with Tab.
import { toast } from "./toast.js";

const SHORTCUTS = {
  "/": () => reach("search", "find"),
  n: () => reach("send-task-subject", "compose"),
  j: () => step(1),
  k: () => step(-1),
};

let isMuted = false;

// For when the next keys were meant for a field that is not there. Esc, Tab or a click ends it.
export function muteShortcuts() {
  isMuted = true;
}

export function watchKeys() {
  for (const type of ["pointerdown", "pageshow"]) addEventListener(type, () => (isMuted = false));
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.isComposing) return;
    if (key === "Escape" || key === "Tab") isMuted = false;
    if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) {
      event.preventDefault();
      press(target);
    } else if (target.matches("input, textarea, select")) {
      if (key !== "Escape") return;
      event.preventDefault(); // a search box would be emptied
      leave(target.form);
    } else if (key in SHORTCUTS && !isMuted && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      SHORTCUTS[key]();
    }
  });
}

// The button that has the focus or, from a field, the one that the text was typed for.
function press(target) {
  const button = target.matches("button") ? target : target.form.querySelector("[data-default]");
  if (button) return button.click();
  const offer = target.form.querySelector("[formaction]");
  const hint = offer ? ` To send it, press “${offer.textContent}”.` : "";
  toast(`What you typed this for has moved on, so nothing was sent.${hint}`, "warning");
}

// To the item that the form belongs to, so that j and k go on from there.
export function leave(form) {
  (form.closest("[data-card]")?.querySelector("[data-step]") ?? form).focus({ preventScroll: true });
}

// To a field on this page, or else by a link to the page that has it.
function reach(fieldId, linkId) {
  const [field, link] = [fieldId, linkId].map((id) => document.getElementById(id));
  if (field) return field.focus();
  if (link) muteShortcuts();
  link?.click();
}

// To the next or previous item from wherever the focus is.
function step(direction) {
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const items = [...document.querySelectorAll("[data-step]")];
  const onward = items.filter((item) => document.activeElement.compareDocumentPosition(item) & side);
  onward.at(direction > 0 ? 0 : -1)?.focus();
}

// Short notes at the foot of the window.
const TOAST_MS = 4000;
const WARNING_MS = 12000;

export function toast(text, className = "") {
  // A note takes the clicks on what it covers, so it goes at a click, and notes do not pile up.
  const note = Object.assign(document.createElement("p"), { textContent: text, className, onclick: () => note.remove() });
  if (!className) document.querySelector("#toasts p:not(.warning)")?.remove();
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), className ? WARNING_MS : TOAST_MS);
}

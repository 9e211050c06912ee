// Short notes at the foot of the window.
const TOAST_MS = 4000;
const WARNING_MS = 12000;

export function toast(text, className = "") {
  const note = Object.assign(document.createElement("p"), { textContent: text, className });
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), className ? WARNING_MS : TOAST_MS);
}

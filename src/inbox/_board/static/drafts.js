// Keeps what was typed into a form until it is sent or discarded: across reloads, tabs and restarts.
// A draft has the form's nonce too, so that sending it a second time cannot make a second message.

const PREFIX = `draft ${document.getElementById("page").dataset.inbox} `;
const tooLongToStore = new Map();
const restored = new WeakSet();

const idOf = (form) => form.getAttribute("id");
// Each New task page has a draft of its own, which its address names.
const TASK = "send-task";
const keyOf = (form) => PREFIX + idOf(form) + (idOf(form) === TASK ? new URL(location).searchParams.get("task") : "");
const newNonce = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const textFields = (form) => [...form.querySelectorAll("textarea, input:not([type=hidden])")];
const isTyped = (field) => field.value.trim() !== "";
const forms = () => [...document.querySelectorAll("form.form")];

export function watchDrafts() {
  if (document.getElementById(TASK) && !new URL(location).searchParams.has("task")) history.replaceState(null, "", `/new?task=${newNonce()}`);
  restoreDrafts();
  listUnsentTasks();
  document.addEventListener("input", ({ target: { form } }) => form.matches(".form") && saveDraft(form));
  // Another tab has typed in the same form, or has sent it.
  addEventListener("storage", ({ key }) => {
    const form = forms().find((each) => keyOf(each) === key);
    if (form && !fill(form)) reset(form);
    listUnsentTasks();
  });
}

function listUnsentTasks() {
  const [list, form] = [document.getElementById("unsent"), document.getElementById(TASK)];
  if (!list || !form) return;
  const others = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + TASK) && key !== keyOf(form));
  list.replaceChildren(...others.sort().map(unsentTask));
}

function unsentTask(key) {
  const { subject, text } = JSON.parse(localStorage.getItem(key));
  const item = document.getElementById("unsent-task").content.firstElementChild.cloneNode(true);
  Object.assign(item.querySelector("a"), { href: `/new?task=${key.slice((PREFIX + TASK).length)}`, textContent: subject || text || "No subject" });
  item.querySelector("button").onclick = () => {
    forget(key);
    item.remove();
  };
  return item;
}

// The ids of the forms that have a draft, or in which one is about to be typed.
export function draftIds() {
  const keys = [...Object.keys(localStorage), ...tooLongToStore.keys()].filter((key) => key.startsWith(PREFIX));
  const typedIn = forms().filter((form) => textFields(form).includes(document.activeElement));
  return [...new Set([...keys.map((key) => key.slice(PREFIX.length)), ...typedIn.map(idOf)])].sort();
}

// Fills the forms that are new to the page. One that came back refused already has its text, and so has one
// that was typed in before this script had loaded.
export function restoreDrafts() {
  for (const form of forms().filter((each) => !restored.has(each))) {
    restored.add(form);
    if (textFields(form).some((field) => field.value !== field.defaultValue)) saveDraft(form);
    else if (!form.closest("[data-refused]") && fill(form)) form.closest("details")?.setAttribute("open", "");
  }
}

export function discardDraft(form) {
  forget(keyOf(form));
  reset(form);
}

// The next message from this form is a new one, even with the same words.
export function renewNonce(form) {
  if (!form.elements.nonce || form.getAttribute("action") === "/actions/reply") return;
  form.elements.nonce.value = newNonce();
  saveDraft(form);
}

function saveDraft(form) {
  const key = keyOf(form);
  if (!textFields(form).some(isTyped)) return forget(key);
  const fields = [...textFields(form), ...form.querySelectorAll("select"), form.elements.nonce];
  const draft = JSON.stringify(Object.fromEntries(fields.map((field) => [field.name, field.value])));
  try {
    localStorage.setItem(key, draft);
    tooLongToStore.delete(key);
  } catch {
    tooLongToStore.set(key, draft);
  }
}

function forget(key) {
  localStorage.removeItem(key);
  tooLongToStore.delete(key);
}

function reset(form) {
  form.reset();
  renewNonce(form);
}

// False if the form has no draft.
function fill(form) {
  const key = keyOf(form);
  const draft = JSON.parse(tooLongToStore.get(key) ?? localStorage.getItem(key));
  for (const [name, value] of Object.entries(draft ?? {})) {
    const field = form.elements.namedItem(name);
    if (field && field.value !== value) field.value = value;
  }
  return draft !== null;
}

addEventListener("beforeunload", (event) => tooLongToStore.size > 0 && event.preventDefault());

// Keeps what was typed into a form until it is sent or discarded: across reloads, tabs and restarts.
// A draft has the form's nonce too, so that sending it a second time cannot make a second message.

const PREFIX = `draft ${document.getElementById("page").dataset.inbox} `;
const tooLongToStore = new Map();
const restored = new WeakSet();

const idOf = (form) => form.getAttribute("id");
const textFields = (form) => [...form.querySelectorAll("textarea, input:not([type=hidden])")];
const isTyped = (field) => field.value.trim() !== "";
const forms = () => [...document.querySelectorAll("form.form")];

export function watchDrafts() {
  restoreDrafts();
  document.addEventListener("input", ({ target: { form } }) => form.matches(".form") && saveDraft(form));
  // Another tab has typed in the same form, or has sent it.
  addEventListener("storage", ({ key }) => {
    const form = forms().find((each) => PREFIX + idOf(each) === key);
    if (form && !fill(form)) reset(form);
  });
}

// The ids of the forms that have a draft.
export function draftIds() {
  const keys = [...Object.keys(localStorage), ...tooLongToStore.keys()].filter((key) => key.startsWith(PREFIX));
  return [...new Set(keys)].map((key) => key.slice(PREFIX.length)).sort();
}

// Fills the forms that are new to the page. One that came back refused already has its text.
export function restoreDrafts() {
  for (const form of forms().filter((each) => !restored.has(each))) {
    restored.add(form);
    if (!form.closest("[data-refused]") && fill(form)) form.closest("details")?.setAttribute("open", "");
  }
}

export function discardDraft(form) {
  forget(PREFIX + idOf(form));
  reset(form);
}

// The next message from this form is a new one, even with the same words.
export function renewNonce(form) {
  if (!form.elements.nonce || form.getAttribute("action") === "/actions/reply") return;
  form.elements.nonce.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
  saveDraft(form);
}

function saveDraft(form) {
  const key = PREFIX + idOf(form);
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
  const key = PREFIX + idOf(form);
  const draft = JSON.parse(tooLongToStore.get(key) ?? localStorage.getItem(key));
  for (const [name, value] of Object.entries(draft ?? {})) {
    const field = form.elements.namedItem(name);
    if (field && field.value !== value) field.value = value;
  }
  return draft !== null;
}

addEventListener("beforeunload", (event) => tooLongToStore.size > 0 && event.preventDefault());

// Sends forms without leaving the page, and keeps what was typed until it has been sent.
import { refresh } from "./live.js";
import { isTyped, textFields } from "./morph.js";
import { toast } from "./toast.js";

const UNREACHABLE = {
  message: "The board did not confirm this.",
  hint: "Check that inbox board is running, then send it again. It will not be sent twice.",
};

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const draftKey = (field) => `draft ${field.form.getAttribute("id")} ${field.name}`;

export function watchForms() {
  restoreDrafts();
  document.addEventListener("input", onInput);
  document.addEventListener("outdated", ({ target }) => markOutdated(target.form));
  document.addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.target.method === "post") send(event.target, event.submitter);
    else applyFilters(event.target);
  });
  // The second click of a double click could land on the next question's button.
  document.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest("form button")) event.preventDefault();
  });
  if (sessionStorage.outcome) announce(JSON.parse(sessionStorage.outcome));
  sessionStorage.removeItem("outcome");
}

function onInput({ target: field }) {
  if (field.form.method === "get") return applyFilters(field.form);
  if (field.name === "kind") field.form.elements.name.setAttribute("list", `${field.value}-names`);
  try {
    sessionStorage.setItem(draftKey(field), field.value);
  } catch {
    // Too long to store, but it is still in its field.
  }
}

function restoreDrafts() {
  for (const field of [...textFields(document), ...document.querySelectorAll("form[method=post] select")]) {
    const draft = sessionStorage.getItem(draftKey(field));
    if (!draft) continue;
    field.value = draft;
    if (isTyped(field)) field.closest("details")?.setAttribute("open", "");
  }
}

function applyFilters(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${form.getAttribute("action")}?${query}`.replace(/\?$/, ""));
  refresh();
}

// The form is gone from the server's page, and stays only for its text.
function markOutdated(form) {
  if (form.classList.contains("outdated") || form.hasAttribute("aria-busy")) return;
  form.classList.add("outdated");
  // A worker that has stopped waiting could miss an answer, but not an instruction.
  if (form.elements.question) {
    form.setAttribute("action", "/actions/instruct");
    form.querySelector("[data-default]").textContent = "Instruct";
  }
  const notice = element("p", { className: "notice", role: "alert" });
  const discard = element("button", { type: "button", className: "plain", onclick: () => clear(form) });
  discard.append("Discard");
  notice.append(`${form.dataset.stale} `, discard);
  form.prepend(notice);
}

async function send(form, submitter) {
  if (form.hasAttribute("aria-busy")) return;
  const body = new URLSearchParams(new FormData(form, submitter));
  const sent = textFields(form).map((field) => [field, field.value]);
  form.setAttribute("aria-busy", "true");
  let outcome;
  try {
    const headers = { Accept: "application/json" };
    outcome = await (await fetch(form.getAttribute("action"), { method: "POST", headers, body })).json();
  } catch {
    outcome = UNREACHABLE;
  }
  form.removeAttribute("aria-busy");
  if (outcome.message) return showProblem(form, outcome);
  // An answer keeps its question's id as its key; any other form may be used again.
  if (form.elements.nonce && !form.elements.question) form.elements.nonce.value = crypto.randomUUID();
  // Whatever was typed while it was on its way has not been sent.
  if (sent.every(([field, value]) => field.value === value)) clear(form);
  if (form.elements.subject) {
    sessionStorage.outcome = JSON.stringify(outcome);
    location.assign(outcome.location);
  } else {
    announce(outcome);
  }
}

function clear(form) {
  for (const field of form.elements) sessionStorage.removeItem(draftKey(field));
  form.reset();
  form.querySelector(".problem")?.setAttribute("hidden", "");
  form.closest("#steering details")?.removeAttribute("open");
  refresh();
}

function showProblem(form, { message, hint }) {
  const problem = form.querySelector(".problem");
  if (!problem?.isConnected) return toast(`${message} ${hint}`, "warning");
  problem.replaceChildren(element("b", { textContent: message }), " ", hint);
  problem.hidden = false;
}

function announce({ notice, warnings }) {
  if (notice) toast(notice);
  for (const warning of warnings) toast(warning, "warning");
}

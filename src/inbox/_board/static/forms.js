// Sends forms without leaving the page.
import { discardDraft, renewNonce } from "./drafts.js";
import { leave } from "./keys.js";
import { refresh } from "./live.js";
import { toast } from "./toast.js";

const UNREACHABLE = {
  message: "The board did not confirm this.",
  hint: "Check that the board is running, then send it again. It will not be sent twice.",
  passes: true,
};

export function watchForms() {
  document.addEventListener("input", ({ target: { form, name, value } }) => {
    if (form.method === "get") applyFilters(form);
    else if (name === "kind") form.elements.name.setAttribute("list", `${value}-names`);
  });
  document.addEventListener("submit", (event) => {
    if (event.target.hasAttribute("data-leaves")) return;
    event.preventDefault();
    if (event.target.method === "post") send(event.target, event.submitter);
    else applyFilters(event.target);
  });
  document.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-discard]")) return;
    const card = target.closest("[data-card]");
    card.outcome = "Discarded.";
    card.focus({ preventScroll: true });
    clear(card.querySelector("form"));
  });
  if (sessionStorage.outcome) announce(JSON.parse(sessionStorage.outcome));
  sessionStorage.removeItem("outcome");
}

function applyFilters(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${form.getAttribute("action")}?${query}`.replace(/\?$/, ""));
  refresh();
}

async function send(form, submitter) {
  if (form.hasAttribute("aria-busy")) return;
  const body = new URLSearchParams(new FormData(form, submitter));
  const sent = [...form.querySelectorAll("textarea, input:not([type=hidden])")].map((field) => [field, field.value]);
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const focused = document.activeElement;
  form.setAttribute("aria-busy", "true");
  // At once, since the next key comes sooner than the answer. Only a form that stays is typed in again.
  if (form.matches(".form:not(.stays)")) leave(form);
  const rest = document.activeElement;
  let outcome;
  try {
    const headers = { Accept: "application/json" };
    outcome = await (await fetch(action, { method: "POST", headers, body })).json();
  } catch {
    outcome = UNREACHABLE;
  }
  form.removeAttribute("aria-busy");
  // Whatever else answered, such as a proxy, has confirmed nothing.
  if (!("notice" in outcome)) {
    if (document.activeElement === rest) focused.focus({ preventScroll: true });
    return showProblem(form, outcome.message ? outcome : UNREACHABLE);
  }
  const card = form.closest("[data-card]");
  if (card) card.outcome = outcome.notice;
  // Whatever was typed while the form was on its way has not been sent.
  if (sent.every(([field, value]) => field.value === value)) {
    clear(form);
  } else {
    renewNonce(form);
    refresh();
  }
  if (form.elements.subject) {
    sessionStorage.outcome = JSON.stringify(outcome);
    location.assign(outcome.location);
  } else {
    announce(outcome);
  }
}

function clear(form) {
  discardDraft(form);
  form.querySelector(".problem")?.setAttribute("hidden", "");
  form.closest("#steering details")?.removeAttribute("open");
  refresh();
}

function showProblem(form, { message, hint, passes = false }) {
  const problem = form.querySelector(".problem");
  refresh();
  if (!problem?.isConnected) return toast(`${message} ${hint}`, "warning");
  problem.replaceChildren(Object.assign(document.createElement("b"), { textContent: message }), " ", hint);
  problem.toggleAttribute("data-outage", passes);
  problem.hidden = false;
  problem.scrollIntoView({ block: "nearest" });
}

function announce({ notice, warnings }) {
  if (notice) toast(notice);
  for (const warning of warnings) toast(warning, "warning");
}

// Follows the event log, and fetches the page again whenever the log has moved on.
import { draftIds, restoreDrafts } from "./drafts.js";
import { morphPage } from "./morph.js";
import { notifyOfNews } from "./notify.js";
import { dropPlaceholders, keepCardsInPlace, steadily } from "./steady.js";
import { localiseTimes } from "./times.js";

const RETRY_MS = 1500;
// Ages, leases and the timeline change with the clock alone.
const REDRAW_MS = 15000;
const OUTAGES = {
  away: "The database cannot be reached. This page will catch up when it is back.",
  offline: "The board is not answering. Reconnecting…",
  signedOut: "You are signed out, or the board was restarted. ",
};
// For a form that failed in an outage, which may have been too short for the log's follower to notice.
const BACK = "This was not confirmed. The inbox answers now, so send it again. It will not be sent twice.";

const page = document.getElementById("page");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let latest = "offline"; // the log's position, or one of OUTAGES
let isWanted = false;
let isRunning = false;

export function follow() {
  // A browser allows six connections to one server, so one tab listens and tells the others.
  const tabs = new BroadcastChannel("board");
  let listens = false;
  tabs.onmessage = ({ data }) => {
    if (data !== "hello") learn(data);
    else if (listens) {
      tabs.postMessage(latest);
      tabs.dispatchEvent(new Event("joined"));
    }
  };
  tabs.postMessage("hello");
  const listen = () => {
    const tell = (news) => {
      listens = true;
      learn(news);
      tabs.postMessage(news);
    };
    connect(tell, tabs);
    return new Promise(() => {}); // holds the lock for as long as the page lives
  };
  if (navigator.locks) navigator.locks.request("board", listen);
  else listen();
  setInterval(() => document.hidden || refresh(), REDRAW_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  // The form that a draft belongs to may have left the page.
  if (draftIds().length > 0) refresh();
}

function connect(tell, tabs) {
  const source = new EventSource("/events");
  source.onmessage = ({ data }) => tell(data);
  source.onerror = async () => {
    // It reconnects by itself unless it was turned away, and does not say by whom.
    if (source.readyState !== EventSource.CLOSED) return tell("offline");
    const answer = await fetch("/sign-in", { method: "HEAD", redirect: "manual" }).catch(() => null);
    const again = () => connect(tell, tabs);
    tell(answer?.status === 401 ? "signedOut" : "offline");
    // Only a sign-in can help, and the tab in which that happens says hello.
    if (isSignedOut()) tabs.addEventListener("joined", again, { once: true });
    else setTimeout(again, RETRY_MS);
  };
}

export const isSignedOut = () => latest === "signedOut";

function learn(news) {
  const isNew = latest !== news;
  latest = news;
  const outage = document.getElementById("outage");
  const connection = document.getElementById("connection");
  const state = news in OUTAGES ? "Offline" : "Live";
  if (connection.textContent !== state) connection.textContent = connection.dataset.state = state;
  if (isNew || !outage.textContent) outage.textContent = OUTAGES[news] ?? "";
  if (isNew && isSignedOut()) {
    // This page's own address shows the sign-in, which leads back to it.
    outage.append(Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: "Sign in" }));
  }
  if (outage.hidden !== (state === "Live")) steadily(() => (outage.hidden = state === "Live"));
  if (state === "Live" && (news !== page.dataset.position || page.querySelector("[data-outage]"))) refresh();
}

export async function refresh() {
  isWanted = true;
  // A refused form's page came from a POST, and cannot be fetched again.
  if (isRunning || isSignedOut() || document.querySelector("[data-refused]")) return;
  isRunning = true;
  while (isWanted) {
    isWanted = false;
    const began = performance.now();
    const isDrawn = await redraw().catch(() => false);
    isWanted ||= !isDrawn && !(latest in OUTAGES);
    // However busy the team is, a page takes only a small share of the machine.
    await pause(isDrawn ? Math.min(150 + 3 * (performance.now() - began), RETRY_MS) : RETRY_MS);
  }
  isRunning = false;
}

// The page's address, with the cards and drafts that the server must not leave out, and the diffs that it may.
function addressToFetch() {
  const address = new URL(location.href);
  for (const card of document.querySelectorAll("[data-card]:not(.settled)")) address.searchParams.append("card", card.id);
  for (const diff of document.querySelectorAll(".diff")) address.searchParams.append("has", diff.id);
  for (const id of draftIds()) address.searchParams.append("draft", id);
  return address.href;
}

async function redraw() {
  const address = addressToFetch();
  const response = await fetch(address);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status >= 500 || !fresh.getElementById("page")) return false;
  if (address !== addressToFetch()) return (isWanted = true);
  if (document.querySelector("[aria-busy]")) return true; // a form is on its way, and asks for an update after
  document.title = fresh.title;
  localiseTimes(fresh);
  steadily(() => {
    keepCardsInPlace(fresh);
    morphPage(page, fresh.getElementById("page"));
    for (const problem of page.querySelectorAll("[data-outage]")) {
      problem.removeAttribute("data-outage");
      problem.textContent = BACK;
    }
    restoreDrafts();
    dropPlaceholders();
  });
  notifyOfNews();
  return true;
}

// Follows a thread's log. Logs wake nobody, so it asks.
import { isSignedOut } from "./live.js";
import { steadily } from "./steady.js";

const POLL_MS = 1000;

export async function followLog() {
  let after = 0;
  for (;;) {
    const log = document.getElementById("log");
    if (log && !document.hidden && !isSignedOut() && !isBeingSelected(log)) after = await update(log, after).catch(() => after);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

const isBeingSelected = (log) => !getSelection().isCollapsed && log.contains(getSelection().anchorNode);

// New output can draw over the old, as a progress bar does, so the log comes whole.
async function update(log, after) {
  const response = await fetch(`${log.dataset.address}?after=${after}`, { headers: { Accept: "application/json" } });
  if (!response.ok) return after;
  const { html, position } = await response.json();
  if (!html) return position;
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  steadily(() => (log.innerHTML = html));
  if (wasAtEnd) log.scrollTop = log.scrollHeight;
  return position;
}

// Follows a thread's log. Logs wake nobody, so it asks.
import { steadily } from "./steady.js";

const POLL_MS = 1000;
const MOST_PIECES = 500;

export async function followLog() {
  let after = 0;
  for (;;) {
    const log = document.getElementById("log");
    if (log && !document.hidden) after = await extend(log, after).catch(() => after);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

async function extend(log, after) {
  const response = await fetch(`${log.dataset.address}?after=${after}`, { headers: { Accept: "application/json" } });
  if (!response.ok) return after;
  const { text, position } = await response.json();
  if (!text) return position;
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 20;
  steadily(() => log.append(text));
  if (wasAtEnd) {
    while (log.childNodes.length > MOST_PIECES) log.firstChild.remove();
    log.scrollTop = log.scrollHeight;
  }
  return position;
}

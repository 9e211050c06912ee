// The pages work without this. It keeps them up to date, sends forms in place and adds keys.
import { watchDrafts } from "./drafts.js";
import { watchForms } from "./forms.js";
import { watchKeys } from "./keys.js";
import { follow } from "./live.js";
import { followLog } from "./log.js";
import { offerNotifications } from "./notify.js";
import { watchPointer } from "./steady.js";
import { localiseTimes } from "./times.js";

document.documentElement.classList.add("scripted");
localiseTimes(document);
watchPointer();
watchDrafts();
watchForms();
watchKeys();
offerNotifications();
follow();
if (document.getElementById("thread")) followLog();

// A graph may be larger than its frame. Start where the work is, or else where it begins.
const busy = document.querySelector("#drawing :is(.s-blocked, .s-failed, .s-in_progress, .s-claimed).node") ?? document.querySelector("#graph #drawing .node");
if (busy) {
  const frame = document.getElementById("drawing");
  const [inner, outer] = [busy, frame].map((each) => each.getBoundingClientRect());
  frame.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - outer.height / 2);
}

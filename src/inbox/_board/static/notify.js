// Desktop notifications of whatever newly needs the user.
import { toast } from "./toast.js";

const MOST_AT_ONCE = 3;

const button = document.getElementById("notify");
const alerts = () => [...document.querySelectorAll("#alerts a")];
const count = () => Number(document.getElementById("page").dataset.needs);
const isOn = () => localStorage.notify === "on" && window.Notification?.permission === "granted";
const known = new Set(alerts().map((alert) => alert.dataset.tag));
let lastCount = count();

export function offerNotifications() {
  if (!window.Notification) return;
  const show = () => button.setAttribute("aria-pressed", isOn());
  button.hidden = false;
  button.onclick = async () => {
    const turnsOn = !isOn();
    localStorage.notify = turnsOn ? "on" : "off";
    if (turnsOn && (await Notification.requestPermission()) !== "granted") {
      toast("The browser blocks notifications here. Allow them in its site settings.", "warning");
    } else {
      toast(`Desktop notifications are ${localStorage.notify}.`);
    }
    show();
  };
  addEventListener("storage", show);
  show();
}

export function notifyOfNews() {
  const news = alerts().filter((alert) => !known.has(alert.dataset.tag));
  const rise = count() - lastCount;
  for (const alert of news) known.add(alert.dataset.tag);
  lastCount = count();
  if (!isOn()) return;
  // The page lists only the first few, so an old item may come into view, and a new one stay out of it.
  const isComplete = rise === 0 && alerts().length >= lastCount;
  if (news.length > 0 && news.length <= MOST_AT_ONCE && (rise > 0 || isComplete)) {
    for (const alert of news) notify(alert.title, alert.textContent, alert.dataset.tag, alert.href);
  } else if (rise > 0) {
    notify("inbox", `${lastCount} things need you.`, `count ${lastCount}`, "/");
  }
}

// The tag makes one notification of those that several tabs raise.
function notify(title, body, tag, address) {
  new Notification(title, { body, tag }).onclick = () => {
    focus();
    if (location.pathname !== "/") location.assign(address);
  };
}

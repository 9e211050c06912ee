// Puts times into the reader's own zone, and names the zone. The server writes them in UTC.
const CLOCK = { hour: "2-digit", minute: "2-digit", timeZoneName: "short" };
const clock = new Intl.DateTimeFormat(undefined, CLOCK);
const whole = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export function localiseTimes(root) {
  for (const each of root.querySelectorAll("time[title]")) each.title = whole.format(new Date(each.dateTime));
  for (const each of root.querySelectorAll("[data-clock]")) each.textContent = clock.format(new Date(each.dateTime));
}

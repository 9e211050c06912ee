// Sees to it that an update never puts another button where the person is about to click, nor drops the focus.
// A card that has gone leaves a placeholder of its size. If a button gets displaced all the same, a click
// that was aimed at it is not passed to the button that took its place.
import { muteShortcuts } from "./keys.js";
import { toast } from "./toast.js";

const PLACEHOLDER_MS = 5000;
// How long after a change a click can still be meant for what was there before.
const REACTION_MS = 1000;
const BUTTONS = "main form[method=post] button";

let mouse = null; // where it rests, while it is over the page
let displaced = []; // buttons as they were before an update: { meaning, box, until }
let lastClicked = null;
let placeholders = 0;

const contains = (box, { x, y }) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
const isOnScreen = (box) => box.bottom > 0 && box.top < innerHeight && box.width > 0;
const meaning = (button) => [button.form.getAttribute("id"), button.form.getAttribute("action"), button.textContent].join();

export function watchPointer() {
  for (const type of ["pointerover", "pointermove"]) {
    document.addEventListener(type, ({ pointerType, x, y }) => {
      mouse = pointerType === "mouse" ? { x, y } : null;
      displaced = displaced.filter((old) => performance.now() < old.until || (mouse && contains(old.box, mouse)));
    });
  }
  document.documentElement.addEventListener("pointerleave", () => (mouse = null));
  document.addEventListener("wheel", () => (displaced = []), { passive: true });
  document.addEventListener("click", onClick, true);
}

function onClick(event) {
  const button = event.target.closest(BUTTONS);
  if (!button || event.detail === 0) return; // a key press goes to the focus, which never moves to a button
  if (event.detail > 1) return event.preventDefault();
  const stillCounts = (old) => performance.now() < old.until || (old.wasAimedAt && mouse);
  if (displaced.some((old) => stillCounts(old) && contains(old.box, event) && old.meaning !== meaning(button))) {
    event.preventDefault();
    toast("The page changed under the pointer, so nothing was sent. Read it, then click again.", "warning");
  } else {
    lastClicked = meaning(button);
  }
  displaced = displaced.filter((old) => performance.now() < old.until);
  for (const old of displaced) old.wasAimedAt = false;
}

// Runs `change`, which rearranges the page.
export function steadily(change) {
  const focused = document.activeElement;
  const [card, form] = [focused.closest("[data-card]"), focused.form];
  const meant = focused.matches(BUTTONS) && meaning(focused);
  const steps = [...document.querySelectorAll("[data-step]")];
  const earlier = steps.filter((step) => focused.compareDocumentPosition(step) & Node.DOCUMENT_POSITION_PRECEDING);
  const anchor = document.querySelector("[data-card]:hover") ?? form ?? card;
  const anchorBox = anchor?.getBoundingClientRect();
  const before = buttonsOnScreen();

  change();

  if (anchor?.isConnected && isOnScreen(anchorBox)) scrollBy(0, anchor.getBoundingClientRect().top - anchorBox.top);
  const now = buttonsOnScreen();
  for (const old of before) {
    if (now.some(({ meaning, box }) => meaning === old.meaning && box.x === old.box.x && box.y === old.box.y)) continue;
    const wasAimedAt = mouse && contains(old.box, mouse) && old.meaning !== lastClicked;
    displaced.push({ ...old, wasAimedAt, until: performance.now() + REACTION_MS });
  }
  displaced = displaced.filter((old) => old.wasAimedAt || performance.now() < old.until);
  if (focused.isConnected && (!meant || (focused.matches(BUTTONS) && meaning(focused) === meant))) {
    if (document.activeElement !== focused) focused.focus({ preventScroll: true });
    return;
  }
  if (focused.matches("input, textarea")) muteShortcuts();
  // Never to a field or a button, and never to a later item, which j would then pass over.
  const nearby = [card, ...earlier.reverse(), document.getElementById("main")];
  nearby.find((each) => each?.isConnected).focus({ preventScroll: true });
}

function buttonsOnScreen() {
  const all = [...document.querySelectorAll(BUTTONS)].filter((button) => button.checkVisibility());
  return all.map((button) => ({ meaning: meaning(button), box: button.getBoundingClientRect() })).filter(({ box }) => isOnScreen(box));
}

// Rearranges the cards of a `fresh` page: they keep their order, and new ones join at the end, so that none moves.
export function keepCardsInPlace(fresh) {
  const [list, freshList] = [document, fresh].map((each) => each.getElementById("cards"));
  if (!list || !freshList) return;
  const cards = [...list.children].map((card) => [card, card.getBoundingClientRect()]);
  const staying = cards.map(([card, box]) => fresh.getElementById(card.id) ?? settle(card, box).cloneNode());
  freshList.replaceChildren(...new Set([...staying, ...freshList.children]));
}

function settle(card, box) {
  if (card.classList.contains("settled")) return card;
  const note = Object.assign(document.createElement("p"), { className: "outcome" });
  note.textContent = card.outcome ?? "This no longer waits for you.";
  const subject = card.querySelector("[data-step], .thread-link")?.textContent ?? "";
  if (card.contains(document.activeElement)) card.focus({ preventScroll: true });
  card.replaceChildren(note, Object.assign(document.createElement("p"), { className: "cut", textContent: subject }));
  Object.assign(card, { id: `was-${card.id}-${++placeholders}`, className: "card settled", isYoung: true });
  card.toggleAttribute("data-client", true);
  card.style.height = `${box.height}px`;
  setTimeout(() => {
    card.isYoung = false;
    steadily(dropPlaceholders);
  }, PLACEHOLDER_MS);
  return card;
}

export function dropPlaceholders() {
  const last = [...document.querySelectorAll("[data-card]:not(.settled)")].at(-1);
  const isRoomNeeded = last?.getBoundingClientRect().bottom > innerHeight && !document.querySelector("[data-card]:not(.settled):hover");
  const spent = [...document.querySelectorAll(".settled")].filter((card) => {
    const box = card.getBoundingClientRect();
    // A finger gives no sign of where it will come down, so on a touch screen all that is in view is in reach.
    const isInReach = mouse ? box.left <= mouse.x && mouse.x <= box.right : matchMedia("(pointer: coarse)").matches;
    return document.hidden || !isOnScreen(box) || card.matches(".unseen") || !(card.isYoung || (isInReach && !isRoomNeeded));
  });
  for (const card of spent) {
    // One that has the focus only gives up its room, so that j and k still go on from there.
    if (card === document.activeElement) card.classList.add("unseen");
    else card.remove();
  }
}

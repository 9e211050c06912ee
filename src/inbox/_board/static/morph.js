// Makes the page match a newer rendering of it, so that typed text, focus, scrolling and opened sections survive.
// Elements are paired by id, so every field has one. Those marked data-client belong to the scripts.
import { Idiomorph } from "./idiomorph/idiomorph.esm.js"; // 0.8.0, as published

const isTheReaders = (attribute, element) =>
  ["open", "list"].includes(attribute) || (attribute === "value" && element.matches("textarea, input:not([type=hidden])"));

export function morphPage(page, fresh) {
  // An element that is moved loses its scrolling.
  const scrolled = [...page.querySelectorAll("#log, .scrolls, .diff, .output")].map((each) => [each, each.scrollLeft, each.scrollTop]);
  Idiomorph.morph(page, fresh, {
    callbacks: {
      beforeNodeMorphed: (old, next) => !old.hasAttribute?.("data-client") && !old.isEqualNode(next),
      beforeAttributeUpdated: (attribute, element) => !isTheReaders(attribute, element),
    },
  });
  for (const [each, left, top] of scrolled) if (each.scrollLeft !== left || each.scrollTop !== top) each.scrollTo(left, top);
}

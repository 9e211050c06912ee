"""Ralph's `prd.json`: stories that are worked one at a time, the lowest `priority` first."""

from __future__ import annotations

import math
import re
from typing import Any

from inbox._errors import InvalidInput, quoted
from inbox._input.backlogs import items
from inbox._input.backlogs.items import Backlog, Item, text_of, word_of
from inbox._input.plan_values import naming_place

_HINT = "Name Ralph's own file, prd.json."


def read(text: str) -> Backlog:
    document = items.load_json(text, _HINT)
    if not isinstance(document, dict) or "userStories" not in document:
        raise InvalidInput("it has no `userStories`", _HINT)
    stories = items.records_in(document["userStories"], "`userStories`", _HINT)
    ranked = []
    for number, story in enumerate(stories, 1):
        with naming_place(None, f"entry {number} of `userStories`"):
            ranked.append((_rank(story), number, _item(story)))
    ordered = [item for *_, item in sorted(ranked)]
    # Some of Ralph's offshoots say what each story needs. Otherwise each builds on the one before.
    if not any("dependsOn" in story for story in stories):
        before: list[str] = []
        last_open: list[str] = []
        for item in ordered:
            item.depends_on = list(dict.fromkeys([*last_open, *before]))
            before = [item.key]
            last_open = before if item.state == "open" else last_open
    about = [text_of(document, name) for name in ("project", "description")]
    return Backlog(ordered, context=items.joined(about))


def _rank(story: dict[str, Any]) -> float:
    if (given := text_of(story, "priority")) and not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", given):
        raise InvalidInput(f"its `priority` is {quoted(given)}", "Write a number: 1 is worked first.")
    return float(given) if given else math.inf


def _item(story: dict[str, Any]) -> Item:
    state: items.State = "finished" if word_of(story, "passes") == "true" else "open"
    item = Item(items.id_of(story, "id", _HINT), state, text_of(story, "title"))
    criteria = "\n".join(f"- {line}" for line in text_of(story, "acceptanceCriteria").split("\n") if line)
    item.body = items.joined(
        [text_of(story, "description"), criteria and f"## Acceptance criteria\n\n{criteria}"]
    )
    item.remarks = (notes := text_of(story, "notes")) and f"## Notes\n\n{notes}"
    item.depends_on = text_of(story, "dependsOn").split()
    return item

"""What an edit to a plan's file, or to a file that it names, does to the plan's tasks."""

from __future__ import annotations

import posixpath
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from inbox._input import plan_file, plan_values
from inbox._input.backlogs import formats, taskmaster
from inbox._input.plan import is_markdown

_FILE_FIELDS = ("body_file", "payload_file", "artifact")
# The key of whatever belongs to no task, such as the goal.
WHOLE = ""


@dataclass(frozen=True)
class Reading:
    """`tasks` has what is said of each task that is still to do, by its tracker's tag and its key."""

    format: str | None
    tasks: dict[tuple[str, str], object]
    # For each file that it names, from the top of the repository, the keys of the tasks that name it.
    files: dict[str, list[str]] = field(default_factory=dict)
    # For each text that a backlog has around its tasks, the keys of those that are told it.
    contexts: dict[str, list[str]] = field(default_factory=dict)
    # Every line that such a text may have come from.
    lines: frozenset[str] = frozenset()


def altered(old: Reading, new: Reading) -> list[str]:
    """The keys of the tasks that an edit adds, finishes, removes or changes. It may add notes."""
    # Even the agent's own entry in a plan could name any file or branch.
    is_rewritten = not old.format and any(old.tasks.get(name) != said for name, said in new.tasks.items())
    if old.format != new.format or is_rewritten:
        return [WHOLE]
    keys = [
        key for tag, key in old.tasks | new.tasks if old.tasks.get((tag, key)) != new.tasks.get((tag, key))
    ]
    lost = old.lines - new.lines
    return keys + [key for text, told in old.contexts.items() if lost & _lines(text) for key in told]


@lru_cache(maxsize=2)
def read(path: str, text: str) -> Reading:
    """Raises `InvalidInput` if it is neither a plan nor a backlog."""
    if not (name := "markdown" if is_markdown(path, text) else formats.likely_format(text)):
        return _plan(path, plan_file.parse(text, path.lower().endswith(".json")))
    tasks: dict[tuple[str, str], object] = {}
    contexts: dict[str, list[str]] = {}
    for tag in taskmaster.tags_in(plan_file.without_fence(text)) if name == "taskmaster" else [""]:
        backlog = formats.read(text, name, tag)
        for item in (each for each in backlog.items if each.state == "open"):
            tasks[tag, item.key] = item.title, item.body
            for around in (backlog.context, *item.context, item.remarks):
                contexts.setdefault(around, []).append(item.key)
    lines = _lines(text if name == "markdown" else "\n".join(contexts))
    return Reading(name, tasks, contexts=contexts, lines=lines)


def _lines(text: str) -> frozenset[str]:
    return frozenset(map(plan_values.plain_words, text.splitlines())) - {""}


def _plan(path: str, tree: object) -> Reading:
    whole = _fields(tree)
    listed = whole.pop("tasks", None)
    parts = [(WHOLE, _fields(whole.get("defaults")))]
    parts += [
        (str(each.get("key")), each) for each in map(_fields, listed if isinstance(listed, list) else ())
    ]
    reading = Reading(None, {("", key): fields for key, fields in parts} | {("", WHOLE): whole})
    for key, fields in parts:
        for value in filter(None, map(fields.get, _FILE_FIELDS)):
            for name in value if isinstance(value, list) else [value]:
                place = posixpath.normpath(posixpath.join(posixpath.dirname(path), str(name)))
                reading.files.setdefault(place, []).append(key)
    return reading


def _fields(mapping: object) -> dict[str, Any]:
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {plan_values.field_name(name): value for name, value in items}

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


def altered(old: Reading, new: Reading) -> list[str]:
    """The keys of the tasks that an edit finishes, removes or changes.

    An item that is new to a backlog is only words. What is new in a plan can name any file or branch.
    """
    if old.format != new.format:
        return [WHOLE]
    if not old.format and any(old.tasks.get(name) != said for name, said in new.tasks.items()):
        return [WHOLE]
    return [key for (tag, key), said in old.tasks.items() if new.tasks.get((tag, key)) != said]


@lru_cache(maxsize=2)
def read(path: str, text: str) -> Reading:
    """Raises `InvalidInput` if it is neither a plan nor a backlog."""
    if not (name := "markdown" if is_markdown(path, text) else formats.likely_format(text)):
        return _plan(path, plan_file.parse(text, path.lower().endswith(".json")))
    tags = taskmaster.tags_in(plan_file.without_fence(text)) if name == "taskmaster" else [""]
    items = [(tag, each) for tag in tags for each in formats.read(text, name, tag).items]
    return Reading(name, {(tag, x.key): (x.title, x.body) for tag, x in items if x.state == "open"})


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

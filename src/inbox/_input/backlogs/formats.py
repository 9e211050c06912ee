"""Reads a backlog in a named format, and turns its open items into a plan's tasks."""

from __future__ import annotations

import re
from typing import Any

from inbox._errors import InvalidInput
from inbox._input import plan_file, plan_values, values
from inbox._input.backlogs import beads, github, items, taskmaster
from inbox._input.backlogs.items import Backlog, Item
from inbox._model import MAX_SUMMARY_BYTES

# What gives each format away. This only words the hint, after a file was refused as a plan.
_SIGNS = {
    "taskmaster": r'(?s)\A\s*\{\s*"(?:[^"]*"\s*:\s*\{\s*")?(?:tasks|meta)".*"(?:title|testStrategy)"\s*:',
    "beads": r'\A\s*\{.*"(?:issue_type|_type|title)"\s*:|"issue_type"\s*:',
    "github": r'(?s)\A\s*\[.*"number"\s*:',
    "markdown": r"(?m)^[ \t]*(?:[-*+]|\d+[.)]) \[[ xX]\] ",
}


def likely_format(text: str) -> str | None:
    start = text[:100_000]
    if re.search(r"(?m)^tasks[ \t]*:", start) or ('"tasks"' in start and re.search(r'"key"\s*:', start)):
        return None  # a plan with a mistake in it
    return next((name for name, sign in _SIGNS.items() if re.search(sign, start)), None)


def read(text: str, format_name: str, tag: str | None) -> Backlog:
    if not text or text.isspace():
        raise InvalidInput("the file is empty", "Export or save the backlog again.")
    text = plan_file.without_fence(text)
    if format_name == "markdown":
        from inbox._input.backlogs import markdown

        backlog = markdown.read(text)
    elif format_name == "taskmaster":
        backlog = taskmaster.read(text, tag)
    else:
        backlog = (beads if format_name == "beads" else github).read(text)
    _skip_what_cannot_start(backlog)
    return backlog


def _skip_what_cannot_start(backlog: Backlog) -> None:
    dependents: dict[str, list[Item]] = {}
    for item in backlog.items:
        for other in item.depends_on:
            dependents.setdefault(other, []).append(item)
    skipped = [item.key for item in backlog.items if item.state == "skipped"]
    first_held = len(skipped)
    for key in skipped:
        for item in dependents.get(key, ()):
            if item.state == "open":
                item.state = "skipped"
                skipped.append(item.key)
    if held := skipped[first_held:]:
        backlog.warn(
            "backlog_partial",
            f"these wait for an item that is deferred or is no task, so they were left out too: "
            f"{plan_values.listed(held)}",
        )


def as_task(item: Item) -> dict[str, Any]:
    """The item with a plan's field names."""
    title = " ".join(item.title.split())
    summary = values.clipped(values.text(title, "the title", len(title) * 4), MAX_SUMMARY_BYTES)
    task = {
        "key": item.key,
        "summary": summary or (None if item.body else item.key),
        "body": items.joined(["" if summary == title else title, item.body]) or None,
        "priority": item.priority,
        "depends_on": item.depends_on,
    }
    fields = plan_values.Fields({name: value for name, value in task.items() if value is not None})
    fields.line = item.line
    return fields

"""Reads a backlog in a named format, and turns its open items into a plan's tasks."""

from __future__ import annotations

import re
from typing import Any

from inbox._errors import InvalidInput
from inbox._input import plan_file, plan_values, values
from inbox._input.backlogs import beads, github, items, ralph, taskmaster
from inbox._input.backlogs.items import Backlog, Item
from inbox._input.task import MOST_CONTEXT_BYTES
from inbox._model import MAX_SUMMARY_BYTES
from inbox._wording import size_text

# What gives each format away. A run goes by --from, so this serves only hints and the gate.
_SIGNS = {
    "ralph": r'(?s)\A\s*\{.*"userStories"\s*:',
    "taskmaster": r'(?s)\A\s*\{(?=.*"tasks"\s*:).*"(?:title|testStrategy)"\s*:',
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
        backlog = {"beads": beads.read, "github": github.read, "ralph": ralph.read}[format_name](text)
    _skip_what_cannot_start(backlog)
    return backlog


def _skip_what_cannot_start(backlog: Backlog) -> None:
    if reasons := [f"{item.key} ({item.held})" for item in backlog.items if item.held]:
        backlog.warn(
            "backlog_partial", f"these are not ready, so they were left out: {plan_values.listed(reasons)}"
        )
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
            f"these wait for an item that is not ready or is no task, so they were left out too: "
            f"{plan_values.listed(held)}",
        )


def as_task(item: Item) -> dict[str, Any]:
    """The item with a plan's field names."""
    title = " ".join(item.title.split())
    summary = values.clipped(values.text(title, "the title", len(title) * 4), MAX_SUMMARY_BYTES)
    shared = sum(len(each.encode(errors="replace")) + 2 for each in item.context)
    if shared > MOST_CONTEXT_BYTES:
        raise plan_values.problem(
            item.line,
            f"{plan_values.task_place(None, item.key)} shares more than {size_text(MOST_CONTEXT_BYTES)} of "
            "text with other tasks, which is the limit",
            "Move its section's or its epic's text into a file of the repository, and name that file.",
        )
    remarks_fit = shared + len(item.remarks.encode(errors="replace")) <= MOST_CONTEXT_BYTES
    task = {
        "key": item.key,
        "summary": summary or (None if item.body else item.key),
        "body": items.joined(
            ["" if summary == title else title, item.body, "" if remarks_fit else item.remarks]
        )
        or None,
        "context": items.joined([*item.context, item.remarks if remarks_fit else ""]) or None,
        "priority": item.priority,
        "depends_on": item.depends_on,
    }
    fields = plan_values.Fields({name: value for name, value in task.items() if value is not None})
    fields.line = item.line
    return fields

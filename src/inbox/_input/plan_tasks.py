"""Checks the tasks that reach the `plan` rule as plain data, naming the place of whatever is wrong."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from inbox._errors import InvalidInput
from inbox._input import plan_values, values
from inbox._input.files import Attachment, check_artifact_count
from inbox._input.plan_values import SHAPE, problem
from inbox._input.task import Task, optional_text

TEXT_OPTIONS = ("to", "pool", "subject", "priority", "reviewer", "review_pool", "land", "check")
COUNT_OPTIONS = ("max_attempts", "max_rounds")
_OPTIONS = (*TEXT_OPTIONS, *COUNT_OPTIONS, "paths", "context")
_CONTENT = ("summary", "body", "payload", "payload_json")
_FIELDS = ("key", "line", "depends_on", "attachments", *_OPTIONS, *_CONTENT)

_MOST_GOAL_BYTES = _MOST_CONTEXT_BYTES = 1 << 20
_MOST_CRITERIA = 200


@dataclass
class Entry:
    key: str
    task: Task
    depends_on: list[str]
    place: str
    line: int | None


def purpose_of(goal: object = None, criteria: object = None, context: object = None) -> dict[str, Any]:
    """What a plan says of the whole: those of the three that are present, checked."""
    if not isinstance(criteria, list | tuple | None) or len(criteria or ()) > _MOST_CRITERIA:
        raise InvalidInput(
            f"`criteria` must be a list of at most {_MOST_CRITERIA} texts", "Start each with `- `."
        )
    lines = [" ".join(values.text(each, "a criterion").split()) for each in criteria or ()]
    purpose = {
        "goal": optional_text(goal, "goal", _MOST_GOAL_BYTES),
        "criteria": [line for line in lines if line],
        "context": optional_text(context, "context", _MOST_CONTEXT_BYTES),
    }
    return {name: value for name, value in purpose.items() if value}


def entries_of(
    run: str, tasks: object, attachments: Sequence[Attachment], numbered: bool
) -> dict[str, Entry]:
    """The tasks by key. Unless they are `numbered`, an error names a task by its key alone."""
    if not isinstance(tasks, list):
        raise problem(None, "the plan has no list of `tasks`", SHAPE)
    plan_values.check_task_count(len(tasks))
    entries: dict[str, Entry] = {}
    links = characters = 0
    for number, fields in enumerate(tasks, 1):
        entry = _entry(fields, number if numbered else None, run, attachments)
        if (first := entries.setdefault(entry.key, entry)) is not entry:
            raise problem(
                entry.line, f"{entry.place} repeats the key of {first.place}", "Give each its own key."
            )
        links += len(entry.depends_on)
        plan_values.check_link_count(links, entry.line)
        task = entry.task
        characters += sum(
            len(each or "") for each in (task.content.body, task.content.payload, task.check, task.context)
        )
        if characters > plan_values.MAX_CHARACTERS:
            raise plan_values.too_large(entry.line)
    return entries


def _entry(fields: Any, number: int | None, run: str, attachments: Sequence[Attachment]) -> Entry:
    place = plan_values.task_place(number, fields.get("key") if isinstance(fields, dict) else None)
    if not isinstance(fields, dict):
        raise problem(None, f"{place} is not a mapping of fields", SHAPE)
    line = None if fields.get("line") is None else values.count(fields["line"], "line")
    for name in fields.keys() - _FIELDS:
        raise plan_values.unknown_field(line, place, name, _FIELDS)
    if fields.get("key") is None:
        raise problem(line, f"{place} has no key", "Give each task a short `key` of its own.")
    with plan_values.naming_place(line, place):
        key = values.key(fields["key"])
        content = {name: fields[name] for name in _CONTENT if name in fields}
        content["attachments"] = _picked(attachments, fields.get("attachments", []))
        task = Task(content, run=run, **{name: fields[name] for name in _OPTIONS if name in fields})
        return Entry(key, task, values.labels(fields.get("depends_on"), "depends_on"), place, line)


def _picked(attachments: Sequence[Attachment], positions: object) -> list[Attachment]:
    if not isinstance(positions, list):
        raise InvalidInput("`attachments` must be a list", "List positions among the plan's attachments.")
    check_artifact_count(len(positions))
    return [attachments[values.count(at, "attachments", 0, len(attachments) - 1)] for at in positions]


def in_dependency_order(entries: dict[str, Entry]) -> list[Entry]:
    graph = {key: [other for other in entry.depends_on if other in entries] for key, entry in entries.items()}
    try:
        return [entries[key] for key in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        cycle = error.args[1][::-1]
        path = " -> ".join(cycle if len(cycle) <= 12 else [*cycle[:8], "...", *cycle[-2:]])
        first = entries[cycle[0]]
        raise problem(
            first.line,
            f"{first.place} is in a cycle of dependencies: {path}",
            "Remove one of these dependencies.",
        ) from None

"""Checks a parsed plan and turns it into tasks, naming the place of whatever is wrong."""

from __future__ import annotations

import os
from graphlib import CycleError, TopologicalSorter
from typing import Any

from inbox._errors import InvalidInput, nearest, quoted
from inbox._input import values
from inbox._input.caller import Caller
from inbox._input.content import with_files_read
from inbox._input.plan_file import Node, problem
from inbox._input.task import Task
from inbox._model import MAX_PLAN_TASKS
from inbox._wording import for_shell, reword

_TEXT_OPTIONS = ("to", "pool", "subject", "priority")
_TEXT_CONTENT = ("summary", "body", "body_file", "payload_file", "encoding")
_LISTS = ("depends_on", "artifact", "artifact_kind")
_TASK_FIELDS = ("key", *_TEXT_OPTIONS, *_TEXT_CONTENT, *_LISTS, "max_attempts", "payload", "payload_json")
_SHAPE = "A plan is `run: NAME` and `tasks:`, a list in which each has a key, a summary, and `to` or `pool`."


class Entry:
    def __init__(self, key: str, task: Task, depends_on: list[str], place: str, line: int | None) -> None:
        self.key, self.task, self.depends_on, self.place, self.line = key, task, depends_on, place, line


def entries_of(caller: Caller, plan: Node, run: str | None, folder: str) -> tuple[str, dict[str, Entry]]:
    """The run's name and its tasks by key. Files that tasks name are relative to `folder`."""
    fields = _fields(plan, ("run", "tasks"), "the plan")
    if run is None and "run" not in fields:
        raise problem(None, "the plan has no `run`", f"Add `run: NAME` or pass --run. {_SHAPE}")
    run = (
        values.label(_text(fields["run"], "the plan", "run"), "`run`")
        if run is None
        else values.label(run, "run")
    )
    tasks = fields.get("tasks")
    if tasks is None or not isinstance(tasks.value, list) or not tasks.value:
        raise problem(tasks.line if tasks else None, "the plan has no list of `tasks`", _SHAPE)
    if len(tasks.value) > MAX_PLAN_TASKS:
        raise problem(
            tasks.line,
            f"the plan has {len(tasks.value)} tasks; the limit is {MAX_PLAN_TASKS}",
            "Split it into several files with the same `run`.",
        )
    entries: dict[str, Entry] = {}
    for number, node in enumerate(tasks.value, 1):
        entry = _entry(caller, node, number, run, folder)
        if (first := entries.setdefault(entry.key, entry)) is not entry:
            raise problem(
                entry.line, f"{entry.place} repeats the key of {first.place}", "Give each its own key."
            )
    return run, entries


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
            "Remove one of these from depends_on.",
        ) from None


def _fields(node: Node, allowed: tuple[str, ...], place: str) -> dict[str, Node]:
    if not isinstance(node.value, dict):
        raise problem(node.line, f"{place} is not a mapping of fields", _SHAPE)
    fields: dict[str, Node] = {}
    for written, value in node.value.items():
        name = written.strip().lower().replace("-", "_")
        if name not in allowed:
            guess = "".join(f"Did you mean {near}? " for near in nearest(name, allowed)[:1])
            raise problem(
                value.line,
                f"{place} has the unknown field {quoted(written)}",
                f"{guess}Known: {', '.join(allowed)}.",
            )
        if name in fields:
            raise problem(value.line, f"{place} has the field {name} twice", "Remove one of them.")
        # Where a key is expected, even the word null is one, unless JSON wrote it.
        is_key = name in ("key", "run") and value.value and value.line is not None
        if is_key or not value.is_null:
            fields[name] = value
    return fields


def _text(node: Node, place: str, name: str) -> str:
    if not isinstance(node.value, str):
        raise problem(node.line, f"{place}: {name} must be text", "Put quotes around it.")
    return node.value


def _texts(node: Node, place: str, name: str) -> list[str]:
    return [_text(item, place, name) for item in (node.value if isinstance(node.value, list) else [node])]


def _entry(caller: Caller, node: Node, number: int, run: str, folder: str) -> Entry:
    named = node.value.get("key") if isinstance(node.value, dict) else None
    place = f"task {number}" + (
        f" ({values.clipped(named.value, 80)})" if named and _is_plain(named.value) else ""
    )
    fields = _fields(node, _TASK_FIELDS, place)
    if "key" not in fields:
        raise problem(node.line, f"{place} has no key", "Give each task a short `key` of its own.")
    texts = {
        name: _text(fields[name], place, name)
        for name in ("key", *_TEXT_OPTIONS, *_TEXT_CONTENT)
        if name in fields
    }
    lists = {name: _texts(fields[name], place, name) for name in _LISTS if name in fields}
    content: Any = {name: texts[name] for name in _TEXT_CONTENT if name in texts}
    for name in {"body_file", "payload_file"} & content.keys():
        content[name] = os.path.join(folder, content[name])
    if "artifact" in lists:
        content["artifact"] = [
            path if "://" in path else os.path.join(folder, path) for path in lists["artifact"]
        ]
    content["artifact_kind"] = lists.get("artifact_kind")
    for name in {"payload", "payload_json"} & fields.keys():
        value = fields[name].typed()
        is_source = name == "payload_json" and isinstance(value, str)
        content["payload_json" if is_source else "payload"] = value
    options: dict[str, Any] = {name: texts[name] for name in _TEXT_OPTIONS if name in texts}
    if "max_attempts" in fields:
        attempts = _text(fields["max_attempts"], place, "max_attempts").strip().removesuffix(".0")
        options["max_attempts"] = int(attempts) if attempts.isdecimal() and len(attempts) < 20 else attempts
    try:
        key = values.label(texts["key"], "key")
        if "," in key:
            raise InvalidInput("a key cannot hold a comma", "Commas separate the keys in depends_on.")
        depends_on = values.labels(lists.get("depends_on"), "depends_on")
        return Entry(
            key, Task(with_files_read(caller, content), run=run, **options), depends_on, place, node.line
        )
    except InvalidInput as error:
        raise problem(
            node.line, f"{place}: {_in_plan_words(error.message)}", _in_plan_words(error.hint)
        ) from None


def _is_plain(value: object) -> bool:
    return isinstance(value, str) and value.isprintable()


def _in_plan_words(text: str) -> str:
    """`--max-attempts` is spelled `max_attempts` in a plan."""
    return reword(text, lambda part: f"`{part['option']}`" if "option" in part else for_shell(part))

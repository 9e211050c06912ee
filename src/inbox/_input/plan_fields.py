"""Turns a plan's tasks into plain data on the caller's side: fills in defaults and reads the files named."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from inbox._input import files, plan_values, values
from inbox._input.caller import Caller
from inbox._input.content import with_files_read
from inbox._input.plan_tasks import COUNT_OPTIONS, TEXT_OPTIONS
from inbox._input.plan_values import SHAPE, as_text, is_null, line_of, problem
from inbox._model import Notice

_TEXTS = (*TEXT_OPTIONS, "summary", "body", "body_file", "payload_file", "encoding")
_LISTS = ("paths", "artifact", "artifact_kind")
DEFAULT_FIELDS = (*_TEXTS, *_LISTS, *COUNT_OPTIONS, "payload", "payload_json")
_TASK_FIELDS = ("key", "depends_on", "context", *DEFAULT_FIELDS)
_LONG = ("body", "payload", "payload_json", "check", "context")
# A task that gives one field of a group takes no default for the others.
_GROUPS = (
    {"to", "pool"},
    {"reviewer", "review_pool"},
    {"body", "body_file"},
    {"payload", "payload_json", "payload_file"},
)


def fields_of(
    mapping: object, allowed: tuple[str, ...], place: str, line: int | None = None
) -> dict[str, Any]:
    """The mapping's fields by their usual names, with None for an empty one."""
    if not isinstance(mapping, Mapping):
        raise problem(line, f"{place} is not a mapping of fields", SHAPE)
    plan_values.refuse_repeated(mapping, place)
    fields: dict[str, Any] = {}
    for written, value in mapping.items():
        name = plan_values.field_name(written)
        if name not in allowed:
            raise plan_values.unknown_field(line_of(mapping, written), place, written, allowed)
        if fields.get(name) is not None:
            raise problem(line_of(mapping, written), f"{place} has the field {name} twice", "Remove one.")
        # Where a key is expected, even the word null is one.
        fields[name] = None if is_null(value) and not (name in ("key", "run") and value) else value
    return fields


def with_defaults(fields: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """The fields with the rule's types, over such `defaults`. An empty field turns its default off."""
    given = {name for name, value in fields.items() if value is not None or name not in ("to", "pool")}
    taken = given.union(*(group for group in _GROUPS if not group.isdisjoint(given)))
    if fields.get("artifact", defaults.get("artifact")) is None:
        taken.add("artifact_kind")
    return {**{name: value for name, value in defaults.items() if name not in taken}, **_typed(fields)}


class TaskReader:
    """Reads the tasks of one plan. Files are relative to `folder`, and each is read once."""

    def __init__(self, caller: Caller, folder: str, warnings: list[Notice]) -> None:
        self.attachments: list[files.Attachment] = []
        self._caller, self._folder, self._warnings = caller, folder, warnings
        self._spool = files.Spool()
        self._positions: dict[tuple[object, str], int] = {}
        self._texts: dict[tuple[str, str, str | None], dict[str, str]] = {}
        self._links = self._characters = 0

    def task(
        self, mapping: object, number: int | None, defaults: dict[str, Any], line: int | None
    ) -> dict[str, Any]:
        line = line_of(mapping) or line
        place = plan_values.task_place(number, mapping.get("key") if isinstance(mapping, Mapping) else None)
        fields = fields_of(mapping, _TASK_FIELDS, place, line)
        with plan_values.naming_place(line, place):
            task = self._with_files_read(with_defaults(fields, defaults))
        self._links += len(task.get("depends_on", ()))
        plan_values.check_link_count(self._links, line)
        self._characters += sum(len(str(task.get(name, ""))) for name in _LONG)
        if self._characters > plan_values.MAX_CHARACTERS:
            raise plan_values.too_large(line)
        return {**task, "line": line}

    def _with_files_read(self, task: dict[str, Any]) -> dict[str, Any]:
        values.at_most_one({name: task.get(name) for name in ("body", "body_file")})
        values.at_most_one({name: task.get(name) for name in ("payload", "payload_json", "payload_file")})
        encoding = task.pop("encoding", None)
        for name in ("body_file", "payload_file"):
            if name in task:
                task.update(self._text(name, os.path.join(self._folder, task.pop(name)), encoding))
        paths = [
            path if "://" in path else os.path.join(self._folder, path) for path in task.pop("artifact", [])
        ]
        if artifacts := files.with_kinds(paths, task.pop("artifact_kind", None)):
            task["attachments"] = [self._position(*each) for each in artifacts]
        return task

    def _text(self, name: str, path: str, encoding: str | None) -> dict[str, str]:
        if (name, path, encoding) not in self._texts:
            read = with_files_read(self._caller, {name: path, "encoding": encoding})
            if name == "body_file" and not read["body"].strip():
                self._warnings.append(warning := files.empty_body_warning(path))
                warning.message = plan_values.in_plan_words(warning.message)
            self._texts[name, path, encoding] = read
        return self._texts[name, path, encoding]

    def _position(self, path: Any, kind: str) -> int:
        if (path, kind) not in self._positions:
            self._positions[path, kind] = len(self.attachments)
            self.attachments.append(files.read_attachment(self._caller, path, kind, self._spool))
        return self._positions[path, kind]


def _typed(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that are not empty, each with the type that the rule takes."""
    plain: dict[str, Any] = {}
    for name, value in fields.items():
        if value is None:
            continue
        if name in ("payload", "payload_json"):
            value = plan_values.as_json(value)
            plain["payload_json" if name == "payload_json" and isinstance(value, str) else "payload"] = value
        elif name in ("depends_on", *_LISTS):
            plain[name] = [
                as_text(each, name) for each in (value if isinstance(value, list | tuple) else [value])
            ]
        elif name in COUNT_OPTIONS:
            digits = as_text(value, name).strip().removesuffix(".0")
            plain[name] = int(digits) if digits.isdecimal() and len(digits) < 20 else digits
        else:
            plain[name] = as_text(value, name)
    return plain

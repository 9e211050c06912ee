"""Reads a plan from the caller's file or mapping, with the files that its tasks name."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from inbox._errors import InvalidInput
from inbox._input import files, plan_file
from inbox._input.caller import Caller
from inbox._input.plan_tasks import Entry, entries_of
from inbox._wording import template

if TYPE_CHECKING:
    from inbox._input.content import File

_MOST_FILE_BYTES = 64 << 20


@dataclass
class Plan:
    file_name: str
    run: str
    entries: dict[str, Entry]


def read_plan(
    caller: Caller, source: File | Mapping[str, Any], run: str | None, encoding: str | None
) -> Plan:
    if isinstance(source, Mapping):
        name, text = "", None
    else:
        name = files.display_name(source)
        text = files.read_text(caller, source, "the plan", _MOST_FILE_BYTES, encoding)
    with naming_file(name):
        is_json = name.lower().endswith(".json")
        tree = plan_file.from_value(source) if text is None else plan_file.parse(text, is_json)
        return Plan(name, *entries_of(caller, tree, run, os.path.dirname(name)))


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        where = f"{name}: " if name not in ("", "-") else ""
        raise InvalidInput(
            where + template(error.message), f"{template(error.hint)} Nothing was written.", error.details
        ) from None

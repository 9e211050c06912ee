"""The values of a parsed plan, their limits, and errors that name their place.

Unquoted text and numbers stay text, so a key such as `no` or `1.10` means what it says.
Only a payload gets JSON's types.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from inbox._errors import InvalidInput, nearest, quoted
from inbox._input import values
from inbox._model import MAX_PAYLOAD_DEPTH, MAX_PLAN_TASKS
from inbox._wording import for_shell, reword, size_text, template

MAX_DEPTH = MAX_PAYLOAD_DEPTH + 8
MAX_LINKS = 100_000
# These two count a plan with its aliases, its defaults and its body files written out.
MAX_VALUES = 2_000_000
MAX_CHARACTERS = 256 << 20
SPLIT_IT = "Split it into several files with the same `run`."
SHAPE = "A plan is `run: NAME` and `tasks:`, a list in which each has a key, a summary, and `to` or `pool`."

PLANNER = "have an agent make tasks of it: inbox run --goal FILE"

_NULLS = ("", "~", "null", "Null", "NULL")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


class NoTasks(InvalidInput):
    """The file is plain text that holds no tasks, so its `text` may be a goal."""

    text = ""


class Bare(str):
    """Text or a number that was written without quotes."""

    __slots__ = ()


class Fields(dict[str, Any]):
    """A mapping with what its file says about it: its line, its fields' lines and any repeated field."""

    line: int | None = None
    lines: Mapping[str, int] = {}
    repeated: str | None = None


def plain_words(text: str) -> str:
    """Without layout or ticks: an agent that ticks off its own steps has not changed its task."""
    return " ".join(re.sub(r"\[[xX ]\]", "[ ]", text).split())


def line_of(mapping: object, field: str | None = None) -> int | None:
    return mapping.lines.get(field or "", mapping.line) if isinstance(mapping, Fields) else None


def field_name(written: object) -> str:
    return str(written).strip().lower().replace("-", "_")


def is_null(value: object) -> bool:
    return value is None or (isinstance(value, Bare) and value in _NULLS)


def as_text(value: object, name: str) -> str:
    if isinstance(value, Mapping | list | tuple):
        raise InvalidInput(f"{name} must be text", "Put quotes around it.")
    return json.dumps(value) if value is None or isinstance(value, bool | int | float) else str(value)


def as_json(value: Any, depth: int = 0) -> Any:
    """The value with JSON's types in place of unquoted text."""
    if depth > MAX_DEPTH:
        raise too_deep(None)
    if isinstance(value, Mapping):
        refuse_repeated(value, "the payload")
        return {str(name): as_json(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item, depth + 1) for item in value]
    if is_null(value):
        return None
    text = as_text(value, "")
    if isinstance(value, Bare | bool | int | float):
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        if len(text) < 1000 and _NUMBER.fullmatch(text):
            return json.loads(text)
    return text


def refuse_repeated(mapping: object, place: str) -> None:
    if isinstance(mapping, Fields) and mapping.repeated is not None:
        raise InvalidInput(f"{place} has the field {quoted(mapping.repeated)} twice", "Remove one of them.")


def problem(line: int | None, message: str, hint: str) -> InvalidInput:
    return InvalidInput(f"line {line}: {message}" if line else message, hint, {"line": line} if line else {})


def unclear(line: int | None, message: str, mend: str) -> InvalidInput:
    return problem(line, f"it is unclear what the tasks are: {message}", f"{mend} Or {PLANNER}.")


def unknown_field(line: int | None, place: str, written: object, known: tuple[str, ...]) -> InvalidInput:
    guess = "".join(f"Did you mean {near}? " for near in nearest(field_name(written), known)[:1])
    return problem(
        line, f"{place} has the unknown field {quoted(written)}", f"{guess}Known: {', '.join(known)}."
    )


def too_deep(line: int | None) -> InvalidInput:
    return problem(
        line, "the plan is nested too deeply", "Flatten it: a plan is `run` and a list of `tasks`."
    )


def too_large(line: int | None, what: str = "the plan") -> InvalidInput:
    limit = f"{MAX_LINKS:,} dependencies, {MAX_VALUES:,} values and {size_text(MAX_CHARACTERS)} of text"
    return problem(line, f"{what} is too large; the limits are {limit}", SPLIT_IT)


def check_task_count(count: int, line: int | None = None) -> None:
    if count > MAX_PLAN_TASKS:
        raise problem(line, f"the plan has {count} tasks; the limit is {MAX_PLAN_TASKS}", SPLIT_IT)


def check_link_count(count: int, line: int | None = None) -> None:
    if count > MAX_LINKS:
        raise problem(
            line,
            f"the plan has more than {MAX_LINKS:,} dependencies, which is the limit",
            "Name only direct ones. Between two large groups, put one task that the second group waits for.",
        )


def task_place(number: int | None, key: object) -> str:
    shown = values.clipped(key, 80) if isinstance(key, str) and key.isprintable() else ""
    if number is None:
        return f"task {shown}".rstrip()
    return f"task {number} ({shown})" if shown else f"task {number}"


def listed(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def in_plan_words(text: str) -> str:
    """The text with each option as a plan spells it: `max_attempts` for `--max-attempts`."""
    return reword(text, lambda part: f"`{part['option']}`" if "option" in part else for_shell(part))


@contextmanager
def naming_place(line: int | None, place: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise problem(line, f"{place}: {in_plan_words(error.message)}", in_plan_words(error.hint)) from None


def in_file(name: str, message: str) -> str:
    return message if name in ("", "-") else f"{name}: {message}"


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        named = type(error)(
            in_file(name, template(error.message)),
            f"{template(error.hint)} Nothing was written.",
            error.details,
        )
        if isinstance(named, NoTasks) and isinstance(error, NoTasks):
            named.text = error.text
        raise named from None

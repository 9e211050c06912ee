"""The types of an export's fields: how each is checked, and how it maps to a column."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from inbox._core.rows import landing_pool, timestamp
from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._model import SYSTEM

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LAST_MOMENT = (datetime(9999, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND


class Type(NamedTuple):
    """`load` checks a field's value, given its name, and returns the column's. `dump` goes the other way."""

    load: Callable[[Any, str], Any]
    dump: Callable[[Any], Any] | None = None
    may_be_null: bool = False
    # The column's value where the field is absent, as in an older export. `...` if the field is required.
    if_absent: Any = ...


class Shape:
    """A record. A field is `name=Type`, or `name=(Type, column)` where the column is called otherwise.

    `key` orders the table. `zeroed` are the derived columns, which an import starts from 0.
    """

    def __init__(
        self, table: str = "", key: str = "", zeroed: str = "", /, **fields: Type | tuple[Type, str]
    ) -> None:
        self.table, self.key, self.zeroed = table, key.split(), zeroed.split()
        self.fields = [
            (name, name, kind) if isinstance(kind, Type) else (name, kind[1], kind[0])
            for name, kind in fields.items()
        ]
        self.columns = [column for _, column, _ in self.fields]

    def dump(self, row: dict[str, Any]) -> dict[str, Any]:
        return {
            name: row[column] if kind.dump is None or row[column] is None else kind.dump(row[column])
            for name, column, kind in self.fields
        }

    def load(self, record: dict[str, Any]) -> list[Any]:
        """Returns the values of `columns`."""
        row = []
        for name, _, kind in self.fields:
            value = record.get(name, ...)
            if value is ...:
                if kind.if_absent is ...:
                    raise InvalidInput(f"the field {name} is missing")
                row.append(kind.if_absent)
            else:
                row.append(None if value is None and kind.may_be_null else kind.load(value, name))
        return row


def _bad(name: str, value: object, wanted: str) -> InvalidInput:
    return InvalidInput(f"{name} must be {wanted}, not {quoted(value)}")


def nullable(kind: Type) -> Type:
    return kind._replace(may_be_null=True)


def added(kind: Type, if_absent: object = None) -> Type:
    """Returns the type of a field that older exports lack. Without `if_absent` it may also be null."""
    return kind._replace(may_be_null=if_absent is None, if_absent=if_absent)


def matching(pattern: str, wanted: str) -> Type:
    matches = re.compile(pattern, re.ASCII).fullmatch

    def load(value: object, name: str) -> str:
        if not isinstance(value, str) or not matches(value):
            raise _bad(name, value, wanted)
        return value

    return Type(load)


def id_of(prefix: str) -> Type:
    return matching(rf"{prefix}_\w{{1,64}}", f"an id that starts with {prefix}_")


def word(allowed: tuple[str, ...]) -> Type:
    return matching("|".join(allowed), "one of " + ", ".join(allowed))


def whole(least: int, most: int) -> Type:
    def load(value: object, name: str) -> int:
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # JSON has one kind of number, and some tools write 7.0
        if type(value) is not int or not least <= value <= most:
            raise _bad(name, value, f"a whole number from {least} to {most}")
        return value

    return Type(load)


def list_of(kind: Type) -> Type:
    def load(value: object, name: str) -> list[Any]:
        if not isinstance(value, list):
            raise _bad(name, value, "a list")
        return [kind.load(each, name) for each in value]

    return Type(load)


def joined(kind: Type, separator: str) -> Type:
    """Returns the type of a list that its column holds as one text."""
    items = list_of(kind)

    def load(value: object, name: str) -> str:
        loaded = items.load(value, name)
        if any(not each or separator in each for each in loaded):
            raise _bad(name, value, f"a list of texts that are not empty and hold no {separator!r}")
        return separator.join(loaded)

    return Type(load, lambda text: text.split(separator) if text else [])


def nested(shape: Shape) -> Type:
    """Returns the type of an object that its column holds as JSON."""

    def load(value: object, name: str) -> str:
        if not isinstance(value, dict):
            raise _bad(name, value, "an object")
        fields = zip(shape.columns, shape.load(value), strict=True)
        return json.dumps({field: each for field, each in fields if field in value}, separators=(",", ":"))

    return Type(load, json.loads)


def _flag(value: object, name: str) -> int:
    if not isinstance(value, bool):
        raise _bad(name, value, "true or false")
    return int(value)


def _amount(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise _bad(name, value, "a number that is not negative")
    return value


def _moment(value: Any, name: str) -> int:
    try:
        microseconds = (datetime.fromisoformat(value) - _EPOCH) // _MICROSECOND
    except (TypeError, ValueError):
        microseconds = -1
    if not 0 <= microseconds <= _LAST_MOMENT:
        raise _bad(name, value, "a time with its zone, like 2026-01-31T09:00:00.000000Z")
    return microseconds


@lru_cache(1024)
def _is_name(value: str) -> bool:
    try:
        return value == SYSTEM or values.name("@" + value, "") == value
    except InvalidInput:
        return False


def _name(value: object, name: str) -> str:
    if not isinstance(value, str) or len(value) > 64 or not _is_name(value):
        raise _bad(name, value, "a lower-case name of up to 64 characters, without spaces or commas")
    return value


def _pool(value: object, name: str) -> str:
    prefix = landing_pool("")
    if isinstance(value, str) and value.startswith(prefix):
        return landing_pool(values.branch(value.removeprefix(prefix), name))
    return _name(value, name)


def _queue(value: object, name: str) -> str:
    kind, _, who = value.partition(":") if isinstance(value, str) else ("", "", "")
    if kind not in ("agent", "pool"):
        raise _bad(name, value, "agent:NAME or pool:NAME")
    return f"{kind}:{_name(who, name)}"


def _lease_length(value: object, name: str) -> int:
    try:
        return values.lease_length(value)
    except InvalidInput:
        raise _bad(name, value, "seconds: more than 0 and a year at most") from None


def _checked_by(check: Callable[[Any, str], Any]) -> Type:
    """Returns a type that names the value as a field, where `check` would name it as an option."""
    return Type(lambda value, name: check(value, f"the field {name}"))


NAME, NAME_OR_LANDING_POOL, QUEUE = Type(_name), Type(_pool), Type(_queue)
TEXT, LABEL, BRANCH = _checked_by(values.text), _checked_by(values.label), _checked_by(values.branch)
TIME, FLAG, AMOUNT = Type(_moment, timestamp), Type(_flag, bool), Type(_amount)
LEASE_LENGTH = Type(_lease_length, lambda length: length / 1e6)

"""Builds the records in a client's call, which are checked first: a client may send anything."""

from __future__ import annotations

import inspect
from functools import cache
from typing import Any

from inbox._api import wire
from inbox._input import values
from inbox._input.files import Attachment, Spool
from inbox._model import Record
from inbox._server.bodies import Body
from inbox._wording import from_parts

_LARGEST_NUMBER = 2**53
_LONGEST_TEXT_BYTES = 1 << 16


def parse_call(body: Body) -> Any:
    """Raises `ValueError`, `TypeError` or `LookupError` for a call that no client of this release sends."""
    spool, built = Spool(), set[int]()

    def build(tag: str, fields: dict[str, Any]) -> Any:
        if tag == "worded":
            return str(from_parts(fields["parts"]))
        if tag != "attachment":
            return _record(tag, fields)
        if (part := fields["part"]) is None:
            if not values.text(fields["path"], "artifact").lower().startswith(("http://", "https://")):
                raise ValueError("an artifact without content must be a URL")
            return Attachment(fields["kind"], fields["path"], None)
        if part in built:
            raise ValueError("a file is used twice")
        built.add(part)
        return Attachment(fields["kind"], fields["path"], body.uploads[part].file.read(), spool)

    return wire.loads(body.arguments, build)


def _record(tag: str, fields: dict[str, Any]) -> Record:
    kind = wire.class_named(tag)
    if not issubclass(kind, Record):
        raise ValueError(f"{kind.__name__} is no record")
    declared = _fields(tag)
    for name in fields.keys() | {name for name in declared if not hasattr(kind, name)}:
        if not _fits(fields[name], declared[name]):
            raise ValueError(f"{kind.__name__}.{name} must be {declared[name]}")
    record: Record = kind(**fields)
    return record


@cache
def _fields(tag: str) -> dict[str, str]:
    kind = wire.class_named(tag)
    return {
        name: each for base in reversed(kind.__mro__) for name, each in inspect.get_annotations(base).items()
    }


def _fits(value: Any, annotation: str) -> bool:
    """Whether the value has the type that a record's annotation, such as `list[str] | None`, names."""
    if value is None:
        return annotation == "Any" or annotation.endswith("None")
    annotation = annotation.removesuffix(" | None")
    if annotation.startswith("list["):
        return isinstance(value, list) and all(_fits(item, annotation[5:-1]) for item in value)
    if annotation == "str":
        return isinstance(value, str) and values.text(value, "a field", _LONGEST_TEXT_BYTES) == value
    if annotation in ("int", "float"):
        return type(value) in (int, float if annotation == "float" else int) and 0 <= value <= _LARGEST_NUMBER
    return annotation in ("Any", type(value).__name__)

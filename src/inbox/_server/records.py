"""Builds the records in a client's call, which are checked first: a client may send anything."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any, get_type_hints

from inbox._api import wire
from inbox._input import values
from inbox._input.files import Attachment, Spool
from inbox._model import Record
from inbox._server.bodies import Body
from inbox._wording import from_parts

if TYPE_CHECKING:
    from pydantic import TypeAdapter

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
    types = _types(tag)
    for name in fields.keys() | {name for name in types if not hasattr(kind, name)}:
        types[name].validate_python(fields[name])
        _require_storable(fields[name], f"{tag}.{name}")
    record: Record = kind(**fields)
    return record


@cache
def _types(tag: str) -> dict[str, TypeAdapter[Any]]:
    from pydantic import ConfigDict, TypeAdapter

    # Modules on the start-up path import these names only for the type checker.
    names = {"Any": Any, **{kind.__name__: kind for kind in wire.records()}}
    config = ConfigDict(strict=True, arbitrary_types_allowed=True, hide_input_in_errors=True)
    hints = get_type_hints(wire.class_named(tag), localns=names)
    return {name: TypeAdapter(hint, config=config) for name, hint in hints.items()}


def _require_storable(value: Any, what: str) -> None:
    if isinstance(value, list):
        for item in value:
            _require_storable(item, what)
    elif isinstance(value, str):
        values.text(value, what, _LONGEST_TEXT_BYTES)
    elif isinstance(value, int | float) and not 0 <= value <= _LARGEST_NUMBER:
        raise ValueError(f"{what} is out of range")

"""A message's JSON payload: checked so that any reader, on either database, can load it again."""

from __future__ import annotations

import json

from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._model import MAX_PAYLOAD_BYTES, MAX_PAYLOAD_DEPTH
from inbox._wording import option, size_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


_ATTACH_IT = f"Attach it with {option('artifact')} instead."


def gather_payload(given: Mapping[str, Any]) -> str:
    value, source = given.get("payload"), given.get("payload_json")
    values.at_most_one({"payload": value, "payload_json": source})
    if source is not None:
        value = _parse(values.text(source, "the payload", MAX_PAYLOAD_BYTES, "artifact"))
    _check_shape(value)
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise InvalidInput(
            f"the payload cannot be stored as JSON: {error}",
            "Use only objects, lists, text, finite numbers, true, false and null.",
        ) from None
    return values.text(encoded, "the payload", MAX_PAYLOAD_BYTES, "artifact")


def _parse(source: str) -> Any:
    try:
        return json.loads(source)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise InvalidInput(
            f"the payload {quoted(source)} is not valid JSON: {error}",
            "Check the shell's quoting: keys and text need double quotes, as in "
            + option("payload_json", """'{"question":"x"}'""")
            + f". Or use {option('payload_file', 'FILE')}, which needs no quoting.",
        ) from None


def _check_shape(value: Any) -> None:
    """Level by level, so that a value which contains itself ends as too deep or too large."""
    level, seen = [value], 0
    for _ in range(MAX_PAYLOAD_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            return
        seen += sum(map(len, containers))
        if seen > MAX_PAYLOAD_BYTES:
            raise InvalidInput(f"the payload is over {size_text(MAX_PAYLOAD_BYTES)}", _ATTACH_IT)
        level = []
        for item in containers:
            if isinstance(item, dict) and not all(isinstance(key, str) for key in item):
                raise InvalidInput("the payload has a key that is not text", "JSON keys must be strings.")
            level.extend(item.values() if isinstance(item, dict) else item)
    raise _too_deep()


def _too_deep() -> InvalidInput:
    return InvalidInput(f"the payload is nested more than {MAX_PAYLOAD_DEPTH} levels deep", _ATTACH_IT)

"""How calls and their outcomes travel between a client and a server.

They travel as JSON. What JSON has no type for becomes an object whose key `$` says what it is. A record's
or an error's tag is the name of its class, wherever that class is defined.
"""

from __future__ import annotations

import json

from inbox import _errors
from inbox._errors import InboxError, InvalidInput, quoted
from inbox._model import Record
from inbox._wording import Worded, from_parts, option, size_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from inbox._input.files import Attachment

CALL_PATH = "/v1/call/"
# On every call and on every answer, which also tells a server's answer from a proxy's.
VERSION_HEADER = "inbox-version"
# Raise it in a release that changes a call's arguments, a record's fields or a tag.
VERSION = "2"
# On an answer that is a file's bytes: the rest of that answer.
RESULT_HEADER = "inbox-result"
# A waiting server sends an empty line this often, for proxies and so that a client notices a dead one.
HEARTBEAT_SECONDS = 15.0
# Of a call's JSON. Escapes can make a body six times as long.
MAX_CALL_BYTES = 32 << 20
MAX_PLAN_BYTES = 128 << 20

_PLAIN = frozenset((str, int, float, bool, type(None)))


def most_bytes(name: str) -> int:
    return MAX_PLAN_BYTES if name == "plan" else MAX_CALL_BYTES


def arguments_of(name: str, keywords: dict[str, Any], attachments: list[Attachment]) -> bytes:
    if len(arguments := dumps(keywords, attachments)) > most_bytes(name):
        raise InvalidInput(
            f"the call is over the server's limit of {size_text(most_bytes(name))}",
            f"Split it, or attach long text with {option('artifact')}.",
        )
    return arguments


def dumps(value: Any, attachments: list[Attachment] | None = None) -> bytes:
    """One line of JSON. Attachments' bytes travel apart, so the attachments are added to `attachments`."""
    text = json.dumps(_tagged(value, attachments), ensure_ascii=False, separators=(",", ":"))
    # A lone surrogate becomes JSON's own escape, and the rule that gets it says what is wrong with it.
    return text.encode(errors="backslashreplace")


def _tagged(value: Any, attachments: list[Attachment] | None) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if isinstance(value, Record | InboxError):
        fields = {
            name: field if type(field) in _PLAIN else _tagged(field, attachments)
            for name, field in vars(value).items()
        }
        # An error of a private class, such as a store's, travels as its base.
        while issubclass(kind, InboxError) and kind.__module__ != InboxError.__module__:
            kind = kind.__mro__[1]
        fields["$"] = kind.__name__
        return fields
    if isinstance(value, dict):
        items = {key: _tagged(item, attachments) for key, item in value.items()}
        return {"$": "mapping", "items": list(items.items())} if "$" in items else items
    if isinstance(value, Worded):
        return {"$": "worded", "parts": value.parts}
    if isinstance(value, str | int | float):
        return value
    if hasattr(value, "__iter__") and not isinstance(value, bytes):
        return [_tagged(item, attachments) for item in value]
    from inbox._input.files import Attachment

    if attachments is None or not isinstance(value, Attachment):
        raise InvalidInput(f"{quoted(value)} cannot be sent to a server", "Pass text, a number or a list.")
    part = None
    if value.sha256 is not None:
        part = len(attachments)
        attachments.append(value)
    return {"$": "attachment", "kind": value.kind, "path": value.path, "part": part}


def loads(line: str | bytes, build: Callable[[str, dict[str, Any]], Any] | None = None) -> Any:
    """The value that `dumps` wrote. `build` makes the records, for a reader that must check them."""

    def untagged(fields: dict[str, Any]) -> Any:
        if "$" not in fields:
            return fields
        tag = fields.pop("$")
        return dict(fields["items"]) if tag == "mapping" else (build or _built)(tag, fields)

    return json.loads(line, object_hook=untagged)


def _built(tag: str, fields: dict[str, Any]) -> Any:
    if tag == "worded":
        return from_parts(fields["parts"])
    kind = class_named(tag)
    value = kind.__new__(kind)
    vars(value).update(fields)
    if isinstance(value, InboxError):
        value.args = (value.message,)
    return value


def class_named(tag: str) -> Any:
    """The class of a record or an error. A caller has imported the rule, and with it the rule's records."""
    if tag not in _classes:
        _classes.update({each.__name__: each for each in records()})
    if tag not in _classes and tag not in vars(_errors):
        __import__("inbox._results")
        _classes.update({each.__name__: each for each in records()})
    kind = _classes.get(tag) or vars(_errors).get(tag)
    if not (isinstance(kind, type) and issubclass(kind, Record | InboxError)):
        raise ValueError(f"{quoted(tag)} is no kind of record")
    return kind


def records(base: type[Record] = Record) -> list[type[Record]]:
    """Every kind of record that has been imported."""
    return [kind for each in base.__subclasses__() for kind in (each, *records(each))]


def version_mismatch(client: str, server: str) -> InvalidInput:
    older = "this client" if (len(client), client) < (len(server), server) else "the server"
    return InvalidInput(
        f"this client speaks version {client[:20]} of inbox's protocol, and the server {server[:20]}",
        f"Upgrade inbox on {older}, so that both run the same release. Nothing was changed.",
    )


_classes: dict[str, Any] = {}

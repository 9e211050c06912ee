"""Reads a call that a command has left for its runner. The file may hold anything."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, BinaryIO

from inbox._api import wire
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.caller import Caller
from inbox._input.files import Attachment, Spool, check_artifact_count
from inbox._input.hiding import hidden
from inbox._model import MAX_ARTIFACT_BYTES
from inbox._wording import from_parts

_MOST_HEAD_BYTES = 1 << 14
# In a call or its plan. The rest are names and commands, which would no longer work.
_PROSE = ("summary", "subject", "body", "payload", "payload_json", "criteria", "context", "goal")


def read_request(file: BinaryIO, hide: Mapping[str, str]) -> tuple[str, Caller, dict[str, Any]]:
    """Returns the call's name, what the caller says of itself, and the keywords.

    `hide` has secrets, and what takes their place in its prose and its artifacts.
    """
    try:
        return _read(file, hide)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        hint = "Use the inbox command, of the same release as the runner."
        raise InvalidInput("the runner cannot read this call", hint) from None


def _line(file: BinaryIO, most: int) -> bytes:
    if not (line := file.readline(most + 1)).endswith(b"\n"):
        raise ValueError("cut short, or too long")
    return line


def _withheld(value: Any, hide: Mapping[str, str], is_prose: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _withheld(each, hide, is_prose or key in _PROSE) for key, each in value.items()}
    if isinstance(value, list):
        return [_withheld(each, hide, is_prose) for each in value]
    return hidden(value, hide) if is_prose and isinstance(value, str) else value


def _read(file: BinaryIO, hide: Mapping[str, str]) -> tuple[str, Caller, dict[str, Any]]:
    head = json.loads(_line(file, _MOST_HEAD_BYTES))
    if head["version"] != wire.VERSION:
        raise wire.version_mismatch(str(head["version"]), wire.VERSION)
    about, sizes = head["about"], dict(enumerate(head["sizes"]))
    check_artifact_count(len(sizes))
    arguments, spool = _line(file, wire.MAX_CALL_BYTES), Spool()

    def build(tag: str, fields: dict[str, Any]) -> Any:
        if tag == "worded":
            return str(from_parts(fields["parts"]))
        if tag != "attachment":
            raise ValueError("a command sends no records")
        if fields["part"] is None and fields["path"].lower().startswith(("http://", "https://")):
            return Attachment(fields["kind"], fields["path"], None)
        size = values.count(sizes.pop(fields["part"]), "an artifact's size", 0, MAX_ARTIFACT_BYTES)
        if len(content := file.read(size)) < size:
            raise ValueError("cut short")
        for secret, instead in hide.items():
            content = content.replace(os.fsencode(secret), instead.encode())
        return Attachment(fields["kind"], fields["path"], content, spool)

    keywords = {**wire.loads(arguments, build)}
    attachments = keywords.get("attachments", [])
    check_artifact_count(len(attachments))
    if "checkout" in keywords or not all(isinstance(each, Attachment) for each in attachments):
        raise TypeError("neither content nor an artifact")
    budget = None if about.get("budget") is None else values.count(about["budget"], "the budget")
    caller = Caller(values.optional_name(about.get("agent"), "agent"), budget=budget)
    return values.label(head["name"], "the call"), caller, _withheld(keywords, hide)

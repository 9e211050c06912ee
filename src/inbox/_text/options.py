"""The answers that a question offers."""

from __future__ import annotations

import json
from typing import Any

from inbox._model import Message
from inbox._text.safe import line

MOST_OPTIONS = 200


def options(question: Message) -> list[tuple[str, str]]:
    """Each label in the payload's `options`, with its description if it has one. Both are safe to show."""
    payload = question.payload_json
    given = payload.get("options") if isinstance(payload, dict) else None
    if not isinstance(given, list):
        return []
    return [offer for offer in map(_option, given[:MOST_OPTIONS]) if offer[0].strip()]


def _option(given: Any) -> tuple[str, str]:
    if isinstance(given, dict) and isinstance(label := given.get("label"), str):
        return line(label), line(str(given.get("description") or ""))
    return line(given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)), ""

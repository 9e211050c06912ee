"""Records in the words and units that a person reads."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from inbox._model import Message
from inbox._text.records import counted, own_body
from inbox._text.safe import block, line
from inbox._text.status import age

# What moves comes first.
STATUS_ORDER = ("blocked", "in_progress", "claimed", "pending", "failed", "done", "cancelled")
# Characters of a body or payload on a page; the whole is a link away.
LONGEST_TEXT = 20_000
_MOST_OPTIONS = 20
_HUES = 8
_EVENTS = {
    "sent": "sent",
    "progress": "reported on",
    "blocked": "asked about",
    "replied": "answered",
    "message": "wrote on",
    "broadcast": "wrote on",
    "done": "finished",
    "retry": "will retry",
    "released": "handed back",
    "expired": "Lease lapsed:",
    "ready": "Ready:",
    "cannot_start": "Cannot start:",
    "dismissed": "",
}
# By the event that ended an attempt: its words, and the status whose sign it gets.
_OUTCOMES = {
    None: ("under way", "in_progress"),
    "done": ("done", "done"),
    "failed": ("failed", "failed"),
    "retry": ("failed, then retried", "failed"),
    "expired": ("lease lapsed", "lapsed"),
    "released": ("handed back", "cancelled"),
}


def ago(timestamp: str) -> str:
    since = age(timestamp)
    return "just now" if since.endswith("s") else f"{since} ago"


def time_left(timestamp: str) -> str:
    seconds = max((datetime.fromisoformat(timestamp) - datetime.now(UTC)).total_seconds(), 0)
    return duration(seconds if seconds < 60 else round(seconds / 60) * 60)


def local_time(timestamp: str, layout: str = "%a %d %b %Y, %H:%M:%S %Z") -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime(layout)


def initials(name: str) -> str:
    """Of the first and last word, since a team's names often differ only at the end."""
    words: list[str] = re.findall(r"[^\W_]+", name)
    first, *others = words or [name]
    last = others[-1] if others else ""
    return (first[0] + (last[-2:] if last.isdecimal() else last[:1])).upper()


def duration(seconds: float) -> str:
    """In its two largest units."""
    if 0 < seconds < 1:
        return "<1s"
    whole = round(seconds)
    parts = [(whole // 86400, "d"), (whole // 3600 % 24, "h"), (whole // 60 % 60, "m"), (whole % 60, "s")]
    first = next((at for at, (amount, _) in enumerate(parts) if amount), 3)
    return " ".join(f"{amount}{unit}" for amount, unit in parts[first : first + 2] if amount) or "0s"


def sentence(text: str) -> str:
    """An error's message, which may begin with an id, or with a flag that means nothing in a form."""
    text = re.sub(r"^--[a-z-]+ (?=['\"])", "", text)
    start = text[:1].upper() if text.split(" ")[0].isalpha() else text[:1]
    return line(start + text[1:].removesuffix(".") + ".")


def options(question: Message) -> list[tuple[str, str]]:
    """The answers that a question offers, each with its description if it has one."""
    payload = question.payload_json
    given = payload.get("options") if isinstance(payload, dict) else None
    if not isinstance(given, list):
        return []
    return [offer for offer in map(_option, given[:_MOST_OPTIONS]) if offer[0].strip()]


def _option(given: Any) -> tuple[str, str]:
    if isinstance(given, dict) and isinstance(label := given.get("label"), str):
        return line(label), line(str(given.get("description") or ""))
    return line(given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)), ""


def payload_text(message: Message) -> str:
    if message.payload_json == {}:
        return ""
    return block(json.dumps(message.payload_json, ensure_ascii=False, indent=2), indent="")


def summary_and_body(message: Message) -> tuple[str, str]:
    """Without saying anything twice: a summary is often just the body's first line."""
    body = own_body({"body": message.body, "summary": message.summary})
    first_line = body.lstrip().partition("\n")[0].rstrip()
    is_clipped = message.summary.endswith("…") and first_line.startswith(message.summary[:-1])
    is_derived = is_clipped or first_line == message.summary
    return "" if is_derived else message.summary, body


FILTERS: dict[str, Callable[..., object]] = {
    "age": age,
    "ago": ago,
    "counted": counted,
    "duration": duration,
    "event_words": lambda event_type: _EVENTS.get(event_type, event_type),
    "hue": lambda name: zlib.crc32(name.encode()) % _HUES,
    "initials": initials,
    "local_time": local_time,
    "number": "{:,}".format,
    "options": options,
    "outcome_status": lambda outcome: _OUTCOMES.get(outcome, ("", "cancelled"))[1],
    "outcome_words": lambda outcome: _OUTCOMES.get(outcome, (outcome, ""))[0],
    "payload_text": payload_text,
    "sentence": sentence,
    "status_words": lambda status: status.replace("_", " ").capitalize(),
    "summary_and_body": summary_and_body,
    "time_left": time_left,
}

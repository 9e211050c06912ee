"""What the crew tells of its progress. A front end decides how that looks, and parses no sentence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol


class Tone(StrEnum):
    NOTE = "note"
    GOOD = "good"
    BAD = "bad"
    WARNING = "warning"


class Named(Protocol):
    @property
    def thread_id(self) -> str: ...
    @property
    def key(self) -> str | None: ...


class Label(NamedTuple):
    thread_id: str
    key: str | None


@dataclass(frozen=True)
class News:
    """One line, which follows the name of the thread that it is `about`, and any `output` below it.

    The text may be anyone's, so the front end makes it safe to print.
    """

    text: str
    tone: Tone = Tone.NOTE
    about: Named | None = None
    output: str = ""


class Wait(NamedTuple):
    """`what` completes "waiting for". `id` tells a new wait from one that was already announced."""

    id: str
    what: str
    remedy: str = ""
    # The thread, if it is a question or a review that a person can settle in place.
    asks_on: str | None = None


# It may be called from any thread, and must not block.
Tell = Callable[[News], None]

"""Processes that write flat out."""

from __future__ import annotations

import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from benchmarks.children import Child, together
from benchmarks.measuring import TEXT
from inbox import Inbox, InboxError


class Sender:
    def __init__(self, db: str, name: str) -> None:
        self._inbox = Inbox(db, name)

    def write(self) -> None:
        self._inbox.send(pool="backlog", summary=TEXT)


class Tally(NamedTuple):
    writes: int
    errors: int
    slowest_seconds: float
    ended: float


class Writer:
    def __init__(self, make: Callable[..., Any], *arguments: object) -> None:
        self.write = make(*arguments).write

    def flat_out(self, start: float, end: float) -> Tally:
        time.sleep(max(0, start - time.monotonic()))
        writes, errors, slowest = 0, 0, 0.0
        while (began := time.monotonic()) < end:
            try:
                self.write()
                writes += 1
            except (InboxError, sqlite3.Error) as error:
                if not errors:
                    print(f"a write failed: {error}", file=sys.stderr)
                errors += 1
            slowest = max(slowest, time.monotonic() - began)
        return Tally(writes, errors, slowest, time.monotonic())


class Burst:
    """All the writers, started at one instant."""

    def __init__(self, writers: Sequence[Child], seconds: float) -> None:
        start = time.monotonic() + 0.05
        self.tallies: list[Tally] = together(writers, "flat_out", start, start + seconds)
        self.writes = sum(each.writes for each in self.tallies)
        self.errors = sum(each.errors for each in self.tallies)
        self.rate = self.writes / (max(each.ended for each in self.tallies) - start)

"""The second seam: what `doctor`, `export`, `import` and `prune` need that only a back end can do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from inbox._model import Record
from inbox._store import Transaction

OK, WARNING, BROKEN = "ok", "warning", "broken"
REBUILD = "Move everything to a new inbox with inbox export and inbox import."
# Why a row is refused.
DANGLING = "it refers to something that no earlier line holds"
CONTRADICTORY = "its fields contradict each other"
# Told how much is done, and of how much.
Progress = Callable[[int, int], None]


class Diagnosis(Record):
    """The outcome of one of `doctor`'s checks. Unless `status` is `ok`, `remedy` says what to do."""

    check: str
    status: str
    message: str
    remedy: str | None


def finding(check: str, status: str, message: str, remedy: str | None = None) -> Diagnosis:
    return Diagnosis(check=check, status=status, message=message, remedy=remedy)


def duplicate(column: str) -> str:
    return f"another record has the same {column}"


class RowRefused(Exception):
    """A constraint of the schema refused a row. `index` is its place in the batch, if that is known."""

    def __init__(self, reason: str, index: int | None) -> None:
        self.reason, self.index = reason, index


class Upkeep:
    salvage: str  # what to do about a damaged database

    def surroundings(self) -> Iterator[Diagnosis]:
        """The checks that need no working inbox."""
        raise NotImplementedError

    def health(self) -> dict[str, Callable[[], Diagnosis]]:
        """The checks of an inbox that opens, by name. Each may raise an `InboxError`."""
        raise NotImplementedError

    def allow_long(self, tx: Transaction) -> None:
        """Lift the time limits that suit an everyday transaction."""

    def insert(self, tx: Transaction, table: str, columns: Sequence[str], rows: list[list[Any]]) -> None:
        """Add many rows quickly, or raise `RowRefused`."""
        raise NotImplementedError

    def loaded(self, tx: Transaction) -> None:
        """The tables have just been filled, and are about to be queried as a whole."""

    def make_room(self) -> None:
        """Frees what space it can if the disk is nearly full, since even deleting needs some."""

    def deleting(self, tx: Transaction) -> AbstractContextManager[None]:
        """Surrounds the deletion of a batch of threads."""
        return nullcontext()

    def reclaim(self, deleted_any: bool) -> None:
        """Give free space back, in steps that stall no writer."""
        raise NotImplementedError

    def size(self) -> int:
        """The bytes that the inbox takes on disk."""
        raise NotImplementedError

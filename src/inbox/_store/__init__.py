"""The seam between the rules and a database.

A back end supplies transactions, the clock, waking, text search and error translation. It knows no rule.
SQL passed through here uses `?` for values and must be acceptable to both SQLite and PostgreSQL.
"""

from __future__ import annotations

import os

from inbox._errors import NoInbox
from inbox._wording import phrase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence
    from typing import Any, TypeVar

    from inbox._model import Notice

    Row = dict[str, Any]
    Query = tuple[str, Sequence[Any]]
    T = TypeVar("T")

SCHEMA_VERSION = 3
LOCK_TIMEOUT_SECONDS = 15.0
BRIEF_LOCK_TIMEOUT_SECONDS = 1.0

READ = "read"
WRITE = "write"
# A write that a power cut may undo without harm: a cursor move or a heartbeat. It never adds an event.
CHEAP_WRITE = "cheap write"
# A cheap write that the caller can do without, so it raises `StorageBusy` early: marking mail read, say.
BRIEF_WRITE = "brief write"

# The topic of every change.
EVERYTHING = "*"
# Of one subscription: their codes must fit in a file name.
MOST_TOPICS = 20


def lock_timeout(mode: str) -> float:
    """Returns how many seconds a transaction waits for the write lock."""
    seconds = LOCK_TIMEOUT_SECONDS
    return min(seconds, BRIEF_LOCK_TIMEOUT_SECONDS) if mode == BRIEF_WRITE else seconds


def state_query(*more_columns: str) -> str:
    """Returns the statement with which every transaction opens."""
    next_due = "(SELECT MIN(due_at) FROM threads WHERE due_at IS NOT NULL) AS next_due"
    return f"SELECT {', '.join(['inbox_state.*', next_due, *more_columns])} FROM inbox_state"


def missing(name: str) -> NoInbox:
    return NoInbox(
        f"there is no inbox at {name}",
        f"{phrase('create_inbox')} That is safe even if a leader is about to. "
        f"To use another, {phrase('choose_inbox')}.",
        {"db": name},
    )


def topic_code(topic: str) -> str:
    """Returns a short name for a topic, safe in a file name. A collision only causes a needless wake-up."""
    return format(int.from_bytes(topic.encode()) % 4_294_967_291, "x")


class Transaction:
    """One snapshot for a read; the inbox's only writer for a write."""

    schema = "main"  # qualifies the names of its tables
    now: int  # microseconds since 1970, by the database's clock, taken once the lock is held
    state: Row  # the row of `state_query`
    topics: set[str]  # their subscribers are woken after the commit

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        """The rows of a query, which must not write."""
        raise NotImplementedError

    def one(self, sql: str, values: Sequence[Any] = ()) -> Row | None:
        rows = self.all(sql, values)
        return rows[0] if rows else None

    def prefetch(self, *queries: Query) -> None:
        """A hint: these queries will be made before the next `run`, so they can share one round trip."""

    def run(self, sql: str, values: Sequence[Any] = ()) -> None:
        """A statement without a result. It may be held back until the next query or the commit."""
        raise NotImplementedError

    def find_text(self, words: Sequence[str], limit: int) -> list[int]:
        """Event ids, newest first, of the messages whose `SEARCHED_TEXT` holds every lower-case word."""
        raise NotImplementedError

    def index_text(self, after: int, through: int) -> int:
        """Adds these events' texts to the search index. Returns the last event done, if it stops early."""
        raise NotImplementedError


# What `search` looks at, given `messages m` and `threads t`. The subject counts for the opening message.
SEARCHED_TEXT = (
    "(CASE WHEN m.event_id = t.seq THEN t.subject ELSE '' END || ' ' || m.summary || ' ' || m.body)"
)


class Subscription:
    """A waiter's interest in some topics. A wake-up is only a hint: look again after every sleep."""

    # How long a waiter may go without looking, where wake-ups are so seldom lost that it need hardly poll.
    safety_poll = 0.0

    def sleep(self, seconds: float) -> None:
        raise NotImplementedError

    def interrupt(self) -> None:
        """End the current or next sleep, from any thread."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class Store:
    """One inbox in one database. Safe to share between threads; connects on first use."""

    name: str  # safe to show: it holds no password
    target: str  # opens the same inbox from another process
    is_remote = False  # whether each query crosses a network

    def clock(self, now: int) -> int:
        """Tests replace this to control time."""
        return now

    def create(self) -> bool:
        """Make the inbox unless it exists. True if this call made it."""
        raise NotImplementedError

    def expect(self, *queries: Query) -> None:
        """A hint: this thread's next transaction will make these queries before it writes.

        Across a network they travel with its opening, which shortens the time that it holds the lock.
        """

    def transact(self, mode: str, work: Callable[[Transaction], T]) -> T:
        """Run `work` in one transaction, which any exception rolls back.

        `work` may be run again if a connection is lost before the commit is sent.
        """
        raise NotImplementedError

    def subscribe(self, topics: Collection[str]) -> Subscription:
        raise NotImplementedError

    def prepare_search(self) -> None:
        """Bring the text index up to date, as far as that is quick and allowed."""

    def owns_file(self, stat: os.stat_result) -> bool:
        """Whether the file is part of the database. Opening such a file would drop its locks."""
        return False

    def owns_path(self, path: str) -> bool:
        """Whether the database uses this name, even if no such file exists just now."""
        return False

    def owns(self, path: str) -> bool:
        """Whether the path leads to a part of the database, by its name or through a link."""
        try:
            return self.owns_path(path) or self.owns_file(os.stat(path))
        except OSError:
            return False

    def location_warnings(self) -> list[Notice]:
        return []

    def close(self) -> None:
        raise NotImplementedError

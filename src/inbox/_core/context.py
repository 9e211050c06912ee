"""Who is calling, and the transactions in which operations run."""

from __future__ import annotations

import _thread

from inbox._core.change import Change
from inbox._core.rows import View
from inbox._errors import NAME_HINT, InvalidInput, NotFound
from inbox._model import SYSTEM, Notice
from inbox._store import CHEAP_WRITE, EVERYTHING, MOST_TOPICS, READ, WRITE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import TypeVar

    from inbox._model import Result
    from inbox._store import Row, Store, Subscription, T, Transaction

    R = TypeVar("R", bound=Result)


class _Overdue(Exception):
    """A lease or a backoff has run out, and that must be applied before anything else."""


class Context:
    # The caller's working directory, if not the process's.
    folder: str | None = None
    # If set, files are read only from within it.
    file_root: str | None = None
    # If set, `read` and `claim` keep their messages within this many bytes.
    budget: int | None = None
    # If set, shown messages collect here and stay unread until `cursors.acknowledge`.
    undelivered: list[Row] | None = None
    # Set for a runner's command, which shares its name with others and must leave them their mail.
    own_thread: str | None = None
    # Told how many of the threads that `wait` waits for are done, and of how many.
    on_progress: Callable[[int, int], None] | None = None

    def __init__(self, store: Store, agent: str | None, parent: Context | None = None) -> None:
        self.store = store
        self.agent = agent
        self._parent = parent
        self._stopped = False
        self._guard: _thread.LockType = parent._guard if parent else _thread.allocate_lock()
        self._sleepers: dict[Subscription, Context] = parent._sleepers if parent else {}

    def named(self) -> str:
        if self.agent is None:
            raise InvalidInput("this needs to know who you are", NAME_HINT)
        return self.agent

    def read(self, work: Callable[[View], T]) -> T:
        def run(tx: Transaction) -> tuple[T, list[Row]]:
            view = View(tx, self.agent)
            return work(view), view.shown

        result, shown = self._settled(READ, run)
        if shown and self.undelivered is None:
            self.write(lambda change: change.shown.extend(shown), durable=False)
        elif self.undelivered is not None:
            self.undelivered += shown
        return result

    def write(self, work: Callable[[Change], T], durable: bool = True, sender: str | None = None) -> T:
        agent = sender or self.named()

        def run(tx: Transaction) -> tuple[T, Change]:
            change = Change(tx, agent)
            result = work(change)
            if change.shown and self.undelivered is None:
                from inbox._core.cursors import advance

                advance(change, change.shown)
            change.finish()
            return result, change

        result, change = self._settled(WRITE if durable else CHEAP_WRITE, run)
        if self.undelivered is not None:
            self.undelivered += change.shown
        if change.warnings:
            result.warnings.extend(change.warnings)  # type: ignore[attr-defined]  # only results are warned
        return result

    def write_creating(self, work: Callable[[Change], R], sender: str | None = None) -> R:
        """A write that makes the database if it is missing."""
        try:
            return self.write(work, sender=sender)
        except NotFound as error:
            if "db" not in error.details:
                raise
        created = self.store.create()
        result = self.write(work, sender=sender)
        if created:
            notice = Notice(code="created_database", message=f"created a new inbox at {self.store.name}")
            result.warnings[:0] = [notice, *self.store.location_warnings()]
        return result

    def _settled(self, mode: str, work: Callable[[Transaction], T]) -> T:
        """Expiries commit on their own, so they stand even if the command is then refused."""

        def unless_overdue(tx: Transaction) -> T:
            if tx.state["next_due"] is not None and tx.state["next_due"] <= tx.now:
                raise _Overdue
            return work(tx)

        while True:
            try:
                return self.store.transact(mode, unless_overdue)
            except _Overdue:
                from inbox._core.expiry import apply_due

            self.store.transact(WRITE, lambda tx: apply_due(Change(tx, SYSTEM)))

    @property
    def stopped(self) -> bool:
        return self._stopped or (self._parent is not None and self._parent.stopped)

    def stop(self) -> None:
        """End the waits of this context and of those made from it."""
        with self._guard:
            self._stopped = True
            for subscription, owner in self._sleepers.items():
                if owner.stopped:
                    subscription.interrupt()

    def subscribe(self, topics: Collection[str]) -> Subscription:
        subscription = self.store.subscribe(topics if len(topics) <= MOST_TOPICS else [EVERYTHING])
        with self._guard:
            self._sleepers[subscription] = self
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        with self._guard:
            del self._sleepers[subscription]
        subscription.close()

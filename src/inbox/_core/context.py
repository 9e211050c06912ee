"""What a rule runs in: the caller, transactions on the store, and waits that can be ended."""

from __future__ import annotations

import _thread

from inbox._core.view import View
from inbox._errors import NoInbox, NoName, StorageBusy
from inbox._input import values
from inbox._model import SYSTEM, Notice, Result
from inbox._store import BRIEF_WRITE, CHEAP_WRITE, EVERYTHING, MOST_TOPICS, READ, WRITE
from inbox._wording import phrase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any, TypeVar

    from inbox._core.change import Change
    from inbox._input.caller import Caller
    from inbox._store import Row, Store, Subscription, T, Transaction

    R = TypeVar("R", bound=Result)

# A lease that has ended leaves no token behind, but its command may still be running.
_RUNNERS_LEASE = """SELECT 1 AS found FROM threads t WHERE thread_id = ? AND CASE WHEN lease_token = ?
    THEN by_runner = 1 AND ? IN (assigned_to, lapsed_agent)
    ELSE EXISTS (SELECT 1 FROM attempts a WHERE a.thread_id = t.thread_id AND a.agent = ?) END"""


class _Overdue(Exception):
    """A lease or a backoff has run out, and that must be applied before anything else."""


def _is_id(name: object) -> bool:
    return isinstance(name, str) and len(name) == 14 and name.startswith("thr_") and name[4:].isalnum()


class Context:
    # Of a wait that goes on after a lost connection: the latest event when it began, and the seconds spent.
    resumed: tuple[int, float] | None = None
    # Seconds between a wait's unprompted looks, for a server that has many waits.
    safety_poll: float | None = None
    # False for a token that is limited to its own threads.
    sees_everything = True
    # Told how many of the threads that `wait` waits for are done, and of how many.
    on_progress: Callable[[int, int], None] | None = None

    def __init__(
        self, store: Store, caller: Caller, parent: Context | None = None, deferred: bool = False
    ) -> None:
        self.store, self.caller, self.agent = store, caller, caller.agent
        # If deferred, the messages that answers show collect here, and stay unread until `acknowledge`.
        self.undelivered: list[Row] | None = [] if deferred else None
        self._parent = parent
        self._stopped = False
        self._own_thread: str | None = None
        self._guard: _thread.LockType = parent._guard if parent else _thread.allocate_lock()
        self._sleepers: dict[Subscription, Context] = parent._sleepers if parent else {}

    def named(self) -> str:
        if self.agent is None:
            raise NoName("this needs to know who you are", phrase("give_name"))
        return self.agent

    def own_thread(self, view: View) -> str | None:
        """The thread of a runner's command, which shares its name with others and leaves them their mail."""
        if self._own_thread is None and self.caller.lease is not None:
            thread_id, token = self.caller.lease
            if view.one(_RUNNERS_LEASE, (thread_id, token, self.agent, self.agent)):
                self._own_thread = thread_id
        return self._own_thread

    def with_thread_ids(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """The keywords with an id wherever a thread is named by its key or by the start of its id."""
        for keyword in ("thread", "depends_on"):
            given = keywords.get(keyword)
            if given is None or _is_id(given):
                continue
            is_one = "," not in given if isinstance(given, str) else not hasattr(given, "__iter__")
            names = [given] if is_one else values.items(given, keyword)
            ids = [self._thread_id(name, keyword) for name in names]
            keywords = {**keywords, keyword: ids[0] if is_one else ",".join(ids)}
        return keywords

    def _thread_id(self, name: Any, keyword: str) -> Any:
        if _is_id(name) or not isinstance(name, str) or not name.strip():
            return name  # the rule refuses what is no name at all
        from inbox._core.lookup import thread_id

        label = values.label(name, keyword)
        try:
            return self.read(lambda view: thread_id(view, label))
        except NoInbox:
            return name  # the rule says so, once it has checked the rest of its input

    def read(self, work: Callable[[View], T]) -> T:
        """Runs `work` on a snapshot. Only a due expiry, or mail that `work` marks read, leads to a write."""

        def run(tx: Transaction) -> tuple[T, list[Row]]:
            view = View(tx, self.agent)
            return work(view), view.shown

        result, shown = self._settled(READ, run)
        if shown and self.undelivered is None:
            self.mark_read(shown)
        elif self.undelivered is not None:
            self.undelivered += shown
        return result

    def write(self, work: Callable[[Change], T], durable: bool = True, sender: str | None = None) -> T:
        return self._write(work, WRITE if durable else CHEAP_WRITE, sender or self.named())

    def _write(self, work: Callable[[Change], T], mode: str, agent: str) -> T:
        from inbox._core.change import Change

        def run(tx: Transaction) -> tuple[T, Change]:
            change = Change(tx, agent)
            result = work(change)
            if change.shown and self.undelivered is None:
                from inbox._core.cursors import advance

                advance(change, change.shown)
            change.finish()
            return result, change

        result, change = self._settled(mode, run)
        if self.undelivered is not None:
            self.undelivered += change.shown
        if change.warnings and isinstance(result, Result):
            result.warnings.extend(change.warnings)
        return result

    def write_creating(self, work: Callable[[Change], R], sender: str | None = None) -> R:
        """A write that makes the database if it is missing."""
        try:
            return self.write(work, sender=sender)
        except NoInbox:
            created = self.store.create()
        result = self.write(work, sender=sender)
        if created:
            notice = Notice(code="created_database", message=f"created a new inbox at {self.store.name}")
            result.warnings[:0] = [notice, *self.store.location_warnings()]
        return result

    def acknowledge(self) -> None:
        """Mark read what a front end has now delivered."""
        if self.undelivered:
            shown, self.undelivered = self.undelivered, []
            self.mark_read(shown)

    def mark_read(self, shown: list[Row], unless_taken: bool = False) -> bool:
        """Mark messages read. If the write lock is stuck they stay unread, and will be shown again.

        With `unless_taken`, returns False and marks nothing if another of that name has read one meanwhile.
        """
        from inbox._core import cursors

        queries = cursors.taken_queries(shown) if unless_taken else []

        def mark(change: Change) -> bool:
            if any(change.all(*query) for query in queries):
                return False
            cursors.advance(change, shown)
            return True

        self.store.expect(*queries)
        try:
            return self._write(mark, BRIEF_WRITE, self.named())
        except StorageBusy:
            return True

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
                from inbox._core.change import Change
                from inbox._core.expiry import apply_due

            try:
                if mode in (READ, BRIEF_WRITE):
                    self.store.transact(BRIEF_WRITE, lambda tx: None)  # is the lock to be had?
            except StorageBusy:
                # A lease that shows a little too long is better than mail that cannot be read.
                if mode == READ:
                    return self.store.transact(READ, work)
                raise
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

    def falls_asleep(self, first_event: int, seconds_left: float) -> None:
        """Called once a wait has subscribed. A server overrides it, to tell its client."""

    def unsubscribe(self, subscription: Subscription) -> None:
        with self._guard:
            del self._sleepers[subscription]
        subscription.close()

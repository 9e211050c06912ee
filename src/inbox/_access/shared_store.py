"""One store for all of a server's requests. Writes that arrive together are committed together.

Writers take turns under one lock, and most of a turn is the sync. So one request runs the writes that have
queued up meanwhile in a single transaction, and none of them is answered before that has been synced.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from inbox._errors import InboxError
from inbox._store import CHEAP_WRITE, READ, WRITE, Store, Subscription, Transaction, state_query

if TYPE_CHECKING:
    from inbox._model import Notice
    from inbox._store import Query, Row, T

# More would only add connections and memory, since Python runs one thread at a time.
_MOST_READERS = 6
_MOST_IN_BATCH = 32
_STATE = state_query()


class _Write:
    def __init__(self, mode: str, work: Callable[[Transaction], Any], expected: Sequence[Query]) -> None:
        self.mode, self.work, self.expected = mode, work, expected
        self.result: Any = None
        self.error: BaseException | None = None
        self.is_done = False
        self.turn = threading.Lock()
        self.turn.acquire()


class _Spoiled(Exception):
    """A write failed after it had changed something, so its batch cannot be committed."""


class _Watched(Transaction):
    """A write's view of its batch's transaction. It notes whether a failure would leave anything behind."""

    def __init__(self, tx: Transaction, state: Row) -> None:
        self._tx, self.state, self.now, self.schema = tx, state, tx.now, tx.schema
        self.topics = set()
        self.is_untouched = True

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        before, self.is_untouched = self.is_untouched, False
        rows = self._tx.all(sql, values)
        self.is_untouched = before
        return rows

    def prefetch(self, *queries: Query) -> None:
        before, self.is_untouched = self.is_untouched, False
        self._tx.prefetch(*queries)
        self.is_untouched = before

    def run(self, sql: str, values: Sequence[Any] = ()) -> None:
        self.is_untouched = False
        self._tx.run(sql, values)


class SharedStore(Store):
    def __init__(self, store: Store) -> None:
        self.unshared = store
        self.name, self.target, self.is_remote = store.name, store.target, store.is_remote
        self._readers = threading.Semaphore(_MOST_READERS)
        self._guard = threading.Lock()
        self._queue: list[_Write] = []
        self._this_thread = threading.local()

    def expect(self, *queries: Query) -> None:
        self._this_thread.expected = queries

    def also_expect(self, *queries: Query) -> None:
        self.expect(*getattr(self._this_thread, "expected", ()), *queries)

    def transact(self, mode: str, work: Callable[[Transaction], T]) -> T:
        expected = vars(self._this_thread).pop("expected", ())
        if mode == READ:
            with self._readers:
                self.unshared.expect(*expected)
                return self.unshared.transact(mode, work)
        write = _Write(mode, work, expected)
        with self._guard:
            self._queue.append(write)
            is_first = len(self._queue) == 1
        if not is_first:
            write.turn.acquire()
        if not write.is_done:
            self._lead()
        if write.error is not None:
            raise write.error
        result: T = write.result
        return result

    def _lead(self) -> None:
        """Commits the writes at the head of the queue, and has the next in line do the same."""
        batch = self._queue[:_MOST_IN_BATCH]
        try:
            self._commit(batch)
        finally:
            with self._guard:
                del self._queue[: len(batch)]
                following = self._queue[:1]
            for write in batch:
                write.is_done = True
            for write in following + batch[1:]:
                write.turn.release()

    def _commit(self, batch: list[_Write]) -> None:
        mode = WRITE if any(write.mode == WRITE for write in batch) else CHEAP_WRITE
        self.unshared.expect(*batch[0].expected)
        try:
            if len(batch) == 1:
                batch[0].result, batch[0].error = self.unshared.transact(mode, batch[0].work), None
            else:
                self.unshared.transact(mode, lambda tx: _run_all(tx, batch))
        except _Spoiled:
            for write in batch:
                self._commit([write])
        except BaseException as error:
            for write in batch:
                write.error = error if len(batch) == 1 else _copy(error)

    def create(self) -> bool:
        return self.unshared.create()

    def subscribe(self, topics: Collection[str]) -> Subscription:
        return self.unshared.subscribe(topics)

    def prepare_search(self) -> None:
        self.unshared.prepare_search()

    def location_warnings(self) -> list[Notice]:
        return self.unshared.location_warnings()

    def close(self) -> None:
        self.unshared.close()


def _run_all(tx: Transaction, batch: list[_Write]) -> None:
    state: Row | None = tx.state
    for at, write in enumerate(batch):
        try:
            if at:
                tx.prefetch(*([] if state else [(_STATE, ())]), *write.expected)
            watched = _Watched(tx, state or tx.all(_STATE)[0])
        except Exception as error:
            raise _Spoiled from error  # a statement that an earlier write held back has failed
        try:
            write.result, write.error = write.work(watched), None
        except Exception as error:
            if not watched.is_untouched:
                raise _Spoiled from error
            write.error = error
        tx.topics |= watched.topics
        state = watched.state if watched.is_untouched else None


def _copy(error: BaseException) -> BaseException:
    """Each request gets an error of its own, since waits add their warnings to it."""
    if not isinstance(error, InboxError):
        return error
    copy = type(error).__new__(type(error), *error.args)
    vars(copy).update(vars(error), warnings=[])
    return copy

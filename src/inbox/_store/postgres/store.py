"""The PostgreSQL back end: one schema, whose writers take turns under one lock, as they do on SQLite.

That lock is held until the commit, so event ids rise in commit order.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from inbox import _store
from inbox._errors import StorageError
from inbox._store import CHEAP_WRITE, Store, Subscription, Transaction
from inbox._store.postgres import transaction
from inbox._store.postgres.connection import Connection, Statement
from inbox._store.postgres.errors import LOCK_NOT_AVAILABLE, Fault, in_doubt, translate
from inbox._store.postgres.listener import Listener
from inbox._store.postgres.pool import Pool
from inbox._store.postgres.transaction import PostgresTransaction
from inbox._store.postgres.url import Address, parse

if TYPE_CHECKING:
    from inbox._store import T

_ATTEMPTS = 3
# No such table, column or schema, or a table that changed under a prepared statement.
_UNEXPECTED_SCHEMA = ("42P01", "42703", "3F000", "0A000")
# The server's own limit misses a client that stops in the middle of sending or receiving a statement.
_EVICT = """
    SELECT pg_terminate_backend(a.pid) AS evicted FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid
    WHERE l.relation = to_regclass(?) AND l.mode = 'ExclusiveLock' AND l.granted
        AND a.datname = current_database() AND a.state = 'active' AND a.wait_event_type = 'Client'
        AND a.query_start < clock_timestamp() - make_interval(secs => ?)"""

_shared: weakref.WeakValueDictionary[tuple[Address, int], Listener] = weakref.WeakValueDictionary()


class _UnexpectedSchema(Exception):
    """The inbox is missing, foreign, damaged or of another release."""


class PostgresStore(Store):
    def __init__(self, target: str) -> None:
        self.address = parse(target)
        self.name, self.target = self.address.name, target
        self._listener = self._join()
        self._this_thread = threading.local()

    def _join(self) -> Listener:
        listener = _shared.setdefault((self.address, os.getpid()), Listener(Pool(self.address)))
        listener.pool.users.add(self)
        return listener

    @property
    def listener(self) -> Listener:
        # A connection that came through fork() is still the parent's.
        if self._listener.pool.pid != os.getpid():
            self._listener = self._join()
        return self._listener

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """A connection outside any transaction. Its failures are `Fault`s, for `translate`."""
        listener = self.listener
        if lent := listener.lend():
            try:
                yield lent
            finally:
                listener.release()
            return
        with listener.pool:
            connection = listener.pool.take()
            try:
                yield connection
            finally:
                listener.pool.give_back(connection)

    def create(self) -> bool:
        return self._retrying(lambda: self._create_or_upgrade(may_create=True))

    def _create_or_upgrade(self, may_create: bool) -> bool:
        from inbox._store.postgres.create import create_or_upgrade

        with self.connection() as connection:
            # Statements that run once are not worth preparing.
            connection.is_direct = None
            try:
                return create_or_upgrade(connection, self.address, may_create)
            except BaseException:
                connection.close()
                raise

    def expect(self, *queries: Statement) -> None:
        self._this_thread.expected = queries

    def transact(self, mode: str, work: Callable[[Transaction], T]) -> T:
        expected = vars(self._this_thread).pop("expected", ())

        def attempt() -> T:
            try:
                return self._transact(mode, work, expected)
            except _UnexpectedSchema:
                self.listener.pool.close_idle()
            self._create_or_upgrade(may_create=False)
            try:
                return self._transact(mode, work, ())
            except _UnexpectedSchema as cause:
                hint = "Restore the schema from a backup, or import an export into a new one."
                raise StorageError(f"{self.name} is damaged: {cause}", hint, {"db": self.name}) from None

        return self._retrying(attempt)

    def _retrying(self, attempt: Callable[[], T]) -> T:
        """A `Fault` from `attempt` means that nothing was written."""
        attempts_left = _ATTEMPTS
        while True:
            try:
                return attempt()
            except Fault as fault:
                attempts_left -= 1
                if fault.is_loss:
                    self.listener.pool.close_idle()  # they are probably lost too
                was_dropped = fault.is_loss and not (fault.connecting or fault.is_silence)
                is_unblocked = fault.code == LOCK_NOT_AVAILABLE and self._evict_stalled_writer()
                if not (attempts_left and (was_dropped or is_unblocked)):
                    raise translate(fault, self.name) from fault

    def _transact(self, mode: str, work: Callable[[Transaction], T], expected: Sequence[Statement]) -> T:
        with self.connection() as connection:
            tx = PostgresTransaction(connection, self.address.schema)
            try:
                self._open(tx, mode, connection.receipt_slot, expected)
                result = work(tx)
            except BaseException:
                tx.roll_back()
                raise
            try:
                tx.commit()
                return result
            except Fault as fault:
                if tx.receipt is None:
                    raise
                failure = fault
        if self._was_committed(tx):
            return result
        raise failure

    def _open(
        self, tx: PostgresTransaction, mode: str, slot: int, expected: Sequence[Statement] = ()
    ) -> None:
        try:
            if not tx.open(mode, slot, expected):
                raise _UnexpectedSchema("the table inbox_state is empty")
        except Fault as fault:
            if fault.code in _UNEXPECTED_SCHEMA:
                raise _UnexpectedSchema(fault) from None
            raise
        tx.now = self.clock(tx.now)

    def _was_committed(self, doubted: PostgresTransaction) -> bool:
        """Read the receipt under the lock, which is free only once that transaction has ended."""
        deadline = time.monotonic() + _store.LOCK_TIMEOUT_SECONDS
        self.listener.pool.close_idle()
        while True:
            try:
                with self.connection() as connection:
                    tx = PostgresTransaction(connection, self.address.schema)
                    try:
                        self._open(tx, CHEAP_WRITE, doubted.connection.receipt_slot)
                    finally:
                        tx.roll_back()
            except (Fault, _UnexpectedSchema) as cause:
                if time.monotonic() >= deadline:
                    raise in_doubt(self.name) from cause
                time.sleep(0.1)
                continue
            if tx.earlier_receipt not in (doubted.receipt, doubted.earlier_receipt):
                raise in_doubt(self.name)  # another connection has used the slot since
            return tx.earlier_receipt == doubted.receipt

    def _evict_stalled_writer(self) -> bool:
        values = (f'"{self.address.schema}".inbox_schema', transaction.STALL_SECONDS)
        try:
            with self.connection() as connection:
                return any(row["evicted"] for row in connection.query(_EVICT, values))
        except Fault:
            return False

    def subscribe(self, topics: Collection[str]) -> Subscription:
        return self.listener.subscribe(topics)

    def close(self) -> None:
        pool = self.listener.pool
        pool.users.discard(self)
        if not pool.users:
            pool.close_idle()

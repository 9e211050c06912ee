"""The PostgreSQL back end: one schema, whose writers take turns under one lock, as they do on SQLite.

That lock is held until the commit, so event ids rise in commit order.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from inbox import _store
from inbox._errors import StorageError
from inbox._store import CHEAP_WRITE, READ, WRITE, Store, Subscription, Transaction
from inbox._store.errors import LockHolder
from inbox._store.postgres import transaction
from inbox._store.postgres.connection import CONNECT_SECONDS, Connection, Statement
from inbox._store.postgres.errors import Fault, LoginFault, busy, in_doubt, translate
from inbox._store.postgres.listener import Listener
from inbox._store.postgres.pool import Pool
from inbox._store.postgres.transaction import PostgresTransaction
from inbox._store.postgres.url import Address, parse

if TYPE_CHECKING:
    from inbox._store import Row, T

_ATTEMPTS = 3
# No such table, column or schema, or a table that changed under a prepared statement.
_UNEXPECTED_SCHEMA = ("42P01", "42703", "3F000", "0A000")
# Of another role's session, the server shows only the names.
_HOLDER = """
    SELECT a.pid, a.application_name AS name, CAST(a.usename AS TEXT) AS role, host(a.client_addr) AS host,
        a.state, a.state = 'active' AND a.wait_event_type = 'Client'
            AND a.query_start < clock_timestamp() - make_interval(secs => ?) AS is_stalled
    FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid
    WHERE l.relation = to_regclass(?) AND l.mode <> 'AccessShareLock' AND l.granted
        AND a.datname = current_database()
    ORDER BY l.mode = 'ExclusiveLock' DESC LIMIT 1"""

_shared: weakref.WeakValueDictionary[tuple[Address, int], Listener] = weakref.WeakValueDictionary()


class _UnexpectedSchema(Exception):
    """The inbox is missing, foreign, damaged or of another release."""


def _described(holder: Row | None) -> LockHolder | None:
    if holder is None:
        return None
    facts = [f"server process {holder['pid']}", f"role {holder['role']}", holder["host"], holder["state"]]
    return LockHolder(
        holder["pid"],
        f"{holder['name'] or 'a program without a name'} ({', '.join(filter(None, facts))})",
        "Let it finish, or resume it if it is stopped. To undo its write and free the lock, run on the "
        f"server: SELECT pg_terminate_backend({holder['pid']}).",
    )


class PostgresStore(Store):
    is_remote = True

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
    def connection(self, mode: str = READ) -> Iterator[Connection]:
        """Yields a connection outside any transaction. Its failures are `Fault`s, for `translate`."""
        listener = self.listener
        with listener.lent() as lent:
            if lent is not None:
                yield lent
                return
        with listener.pool.turn(mode):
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

        return self._retrying(attempt, mode)

    def _retrying(self, attempt: Callable[[], T], mode: str = WRITE) -> T:
        """Runs `attempt`, from which a `Fault` means that nothing was written."""
        attempts_left = _ATTEMPTS
        while True:
            try:
                return attempt()
            except Fault as fault:
                attempts_left -= 1
                if fault.is_busy:
                    holder = self._lock_holder()
                    if not (attempts_left and holder and self._evict_if_stalled(holder)):
                        raise busy(self.name, _store.lock_timeout(mode), _described(holder)) from fault
                    continue
                if fault.is_loss:
                    self.listener.pool.close_idle()  # they are probably lost too
                was_dropped = fault.is_loss and not (isinstance(fault, LoginFault) or fault.is_silence)
                if not (attempts_left and was_dropped):
                    raise translate(fault, self.name) from fault

    def _transact(self, mode: str, work: Callable[[Transaction], T], expected: Sequence[Statement]) -> T:
        with self.connection(mode) as connection:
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

    def _lock_holder(self) -> Row | None:
        return self._ask(_HOLDER, transaction.STALL_SECONDS, f'"{self.address.schema}".inbox_schema')

    def _evict_if_stalled(self, holder: Row) -> bool:
        """Ends a client that stopped in the middle of a statement, which the server's own limit misses."""
        end = "SELECT 1 AS ended WHERE pg_terminate_backend(CAST(? AS INTEGER))"
        return bool(holder["is_stalled"] and self._ask(end, holder["pid"]))

    def _ask(self, query: str, *values: object) -> Row | None:
        """Returns a query's first row, if any, on a connection of its own: the pool's may all be queued."""
        try:
            with closing(Connection(self.address.url)) as connection:
                return next(iter(connection.exchange([(query, values)], CONNECT_SECONDS)), None)
        except Fault:
            return None

    def prepare_search(self) -> None:
        from inbox._store.search import catch_up

        catch_up(self)

    def subscribe(self, topics: Collection[str]) -> Subscription:
        return self.listener.subscribe(topics)

    def close(self) -> None:
        pool = self.listener.pool
        pool.users.discard(self)
        if not pool.users:
            pool.close_idle()

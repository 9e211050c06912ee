"""Upkeep on SQLite. The database's files are only ever `stat`ed here: opening one would drop its locks."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from inbox import _store
from inbox._store import CHEAP_WRITE, READ, Transaction
from inbox._store.sqlite import fork
from inbox._store.sqlite import health as sqlite_health
from inbox._store.sqlite.connection import FAILURES, Connection
from inbox._store.sqlite.errors import free_bytes
from inbox._store.sqlite.store import SqliteStore
from inbox._store.upkeep import CONTRADICTORY, DANGLING, Diagnosis, RowRefused, Upkeep, duplicate

_VACUUM_STEP_PAGES = 512
# With less room than this, the log must not grow to its usual size.
_CRAMPED_BYTES = 32 << 20
_CRAMPED_STEP_PAGES = 64
_VACUUM_SECONDS = 0.025
_WRITERS_TURN_SECONDS = 0.005


def _connection(tx: Transaction) -> Connection:
    assert isinstance(tx, Connection)
    return tx


class SqliteUpkeep(Upkeep):
    salvage = sqlite_health.SALVAGE

    def __init__(self, store: SqliteStore) -> None:
        self._store = store

    def surroundings(self) -> Iterator[Diagnosis]:
        return sqlite_health.surroundings(self._store)

    def health(self) -> dict[str, Callable[[], Diagnosis]]:
        store = self._store
        return {
            "waking": lambda: sqlite_health.waking(store),
            "layout": lambda: store.transact(READ, lambda tx: sqlite_health.layout(_connection(tx))),
            "integrity": lambda: store.transact(READ, lambda tx: sqlite_health.integrity(_connection(tx))),
        }

    def insert(self, tx: Transaction, table: str, columns: Sequence[str], rows: list[list[Any]]) -> None:
        db = _connection(tx).db
        before = db.total_changes
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        try:
            db.executemany(statement, rows)
        except sqlite3.IntegrityError as error:
            reason = DANGLING if error.sqlite_errorname.endswith("FOREIGNKEY") else CONTRADICTORY
            if error.sqlite_errorname.endswith(("UNIQUE", "PRIMARYKEY", "ROWID")):
                reason = duplicate(str(error).partition(": ")[2].replace(f"{table}.", ""))
            raise RowRefused(reason, db.total_changes - before) from None

    def _is_cramped(self) -> bool:
        return free_bytes(self._store.path) < _CRAMPED_BYTES

    def make_room(self) -> None:
        # Each step's log is emptied before the next, so the log stays small while the file shrinks.
        while self._is_cramped():
            self._empty_log()
            if not self._store.transact(CHEAP_WRITE, lambda tx: _cut_pages(tx, _CRAMPED_STEP_PAGES)):
                self._empty_log()
                return

    @contextmanager
    def deleting(self, tx: Transaction) -> Iterator[None]:
        # Some builds write zeros over each freed page, by way of the log. Those pages are cut off anyway.
        tx.all("PRAGMA secure_delete = FAST")
        yield
        if not self._is_cramped():
            # Moving a page costs a search of the free list, so that is never left to grow.
            _shrink(tx)

    def reclaim(self, deleted_any: bool) -> None:
        self.make_room()
        if deleted_any:
            self._store.transact(CHEAP_WRITE, _forget_search_index)
            self.make_room()
        while self._store.transact(CHEAP_WRITE, _shrink):
            time.sleep(_WRITERS_TURN_SECONDS)
        self._empty_log()

    def _empty_log(self) -> None:
        """Runs a checkpoint, without which the file does not shrink. No write may overlap it."""

        def checkpoint() -> None:
            deadline = time.monotonic() + _store.LOCK_TIMEOUT_SECONDS
            with closing(Connection(self._store.path, "rw", deadline)) as connection:
                # A long reader would hold the checkpoint up, and every writer behind it.
                connection.run("PRAGMA busy_timeout = 25")
                connection.take_lock(deadline)
                connection.value("PRAGMA wal_checkpoint(TRUNCATE)", deadline)

        try:
            fork.postponed(checkpoint)
        except FAILURES as error:
            raise self._store.translated(error) from error

    def size(self) -> int:
        return sum(sqlite_health.file_size(self._store.path + suffix) for suffix in ("", "-wal"))


def _shrink(tx: Transaction) -> bool:
    """Cuts free pages off the file for a moment. Returns whether more can be cut."""
    deadline = time.monotonic() + _VACUUM_SECONDS
    while _cut_pages(tx, _VACUUM_STEP_PAGES):
        if time.monotonic() >= deadline:
            return True
    return False


def _cut_pages(tx: Transaction, pages: int) -> bool:
    """Returns whether more can be cut. If auto_vacuum was switched off, free pages are only used again."""
    connection = _connection(tx)
    before = connection.value("PRAGMA freelist_count")
    connection.value(f"PRAGMA incremental_vacuum({pages})")
    return bool(0 < connection.value("PRAGMA freelist_count") < before)


def _forget_search_index(tx: Transaction) -> None:
    """Empties the index, since a contentless one cannot drop single texts. Searches build it again."""
    if _connection(tx).value("SELECT indexed_through FROM search_state"):
        tx.run("INSERT INTO search_index (search_index) VALUES ('delete-all')")
        tx.run("UPDATE search_state SET indexed_through = 0")

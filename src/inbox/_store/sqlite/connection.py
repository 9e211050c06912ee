"""One connection to a SQLite inbox, with its place in the writers' queue."""

from __future__ import annotations

import os
import sys
import time

from inbox._store import Transaction
from inbox._store.sqlite import fork

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Sequence
    from typing import Any

    from inbox._store import Row
    from inbox._store.sqlite.lock import WriteLock
else:
    # The package `sqlite3` adds only adapters for dates, whose imports would take longer than a write.
    import _sqlite3 as sqlite3

APPLICATION_ID = 0x696E6278  # "inbx"
FAILURES = (sqlite3.Error, OSError)
# SQLite's own waiting cannot be interrupted, so it waits in slices and Ctrl-C works between them.
_BUSY_SLICE_SECONDS = 0.2
_URI_ESCAPES = {ord(character): f"%{ord(character):02x}" for character in "%?#"}
_MOST_STATEMENTS = 256
# Each query's column names. Interned ones make a row quicker to build and to look into.
_names: dict[str, list[str]] = {}


class LockTimeout(OSError):
    """The writers' queue did not move in time."""


def is_busy(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    busy_codes = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
    return code in busy_codes or isinstance(error, LockTimeout)


class Connection(Transaction):
    """A connection, which is also its current transaction. Use it only within `fork.postponed`."""

    def __init__(self, path: str, mode: str, deadline: float) -> None:
        fork.refuse_if_inherited(path)
        uri = path.translate(_URI_ESCAPES).replace(os.sep, "/")
        self.db = sqlite3.connect(
            f"file://{'' if uri.startswith('/') else '/'}{uri}?mode={mode}",
            uri=True,
            timeout=_BUSY_SLICE_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=_MOST_STATEMENTS,
        )
        self._path = path
        # Made for the first write, so that a command which only reads starts sooner.
        self._lock: WriteLock | None = None
        # The device and inode of the file, once that is known to be an inbox. None again after `close`.
        self.file_id: tuple[int, int] | None = None
        self._synchronous = ""
        fork.connections[self] = path
        if sys.platform == "darwin":
            try:
                # For readers too: whichever connection closes last copies the log into the file.
                self.value("PRAGMA fullfsync = ON", deadline)
            except BaseException:
                self.close()
                raise

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        cursor = self.db.execute(sql, values)
        rows = cursor.fetchall()
        if not rows:
            return rows
        names = _names.get(sql)
        if names is None or len(names) != len(rows[0]):
            if len(_names) > _MOST_STATEMENTS:
                _names.clear()
            names = _names[sql] = [sys.intern(column[0]) for column in cursor.description]
        return [dict(zip(names, row)) for row in rows]  # noqa: B905  # a keyword makes the call slower

    def run(self, sql: str, values: Sequence[Any] = ()) -> None:
        self.db.execute(sql, values)

    def find_text(self, words: Sequence[str], limit: int) -> list[int]:
        from inbox._store.sqlite.search import find_text

        return find_text(self, self.db, words, limit)

    def index_text(self, after: int, through: int) -> int:
        from inbox._store.sqlite.search import index_text

        return index_text(self.db, after, through)

    def value(self, sql: str, deadline: float = 0.0) -> Any:
        """Returns a statement's first value, waiting until `deadline` for other programs' locks."""
        while True:
            try:
                rows = self.db.execute(sql).fetchall()
            except sqlite3.OperationalError as error:
                if not is_busy(error) or time.monotonic() >= deadline:
                    raise
                time.sleep(0.005)
            else:
                return rows[0][0] if rows and rows[0] else None

    def take_lock(self, deadline: float) -> None:
        if self._lock is None:
            from inbox._store.sqlite.lock import WriteLock

            self._lock = WriteLock(self._path + "-lock")
        if not self._lock.acquire(deadline - time.monotonic()):
            raise LockTimeout

    def begin_write(self, durable: bool, deadline: float) -> None:
        if not self._synchronous:
            self.db.execute("PRAGMA foreign_keys = ON")
            # The log is folded in at about 8 MiB. The limit lies above that, since growing it slows commits.
            self.db.execute("PRAGMA wal_autocheckpoint = 4000")
            self.db.execute("PRAGMA journal_size_limit = 16777216")
        synchronous = "FULL" if durable else "NORMAL"
        if synchronous != self._synchronous:
            self.value(f"PRAGMA synchronous = {synchronous}", deadline)
            self._synchronous = synchronous
        self.take_lock(deadline)
        # Other programs do not take our lock, so SQLite's own is needed as well.
        self.value("BEGIN IMMEDIATE", deadline)

    def end(self) -> None:
        try:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")
        finally:
            if self._lock:
                self._lock.release()

    def close(self) -> None:
        self.file_id = None
        if self in fork.connections:
            self.db.close()
            if self._lock:
                self._lock.release()
                self._lock.close()
            del fork.connections[self]

    def abandon(self) -> None:
        """Leaks a connection that crossed a fork, since closing it would undo the parent's transaction."""
        import ctypes

        self.file_id = None
        if self._lock:
            self._lock.close()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.db))

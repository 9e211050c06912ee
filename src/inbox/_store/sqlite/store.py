"""The SQLite back end: one file in WAL mode, with no daemon."""

from __future__ import annotations

import os
import sys
import time

from inbox import _store
from inbox._store import READ, WRITE, Store, Subscription, Transaction, state_query
from inbox._store.sqlite import wake
from inbox._store.sqlite.lock import WriteLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Callable, Collection, Sequence
    from typing import Any

    from inbox._model import Notice
    from inbox._store import Row, T
else:
    # The package `sqlite3` adds only adapters for dates, whose imports would take longer than a write.
    import _sqlite3 as sqlite3

APPLICATION_ID = 0x696E6278  # "inbx"
_SIDE_FILES = ("", "-wal", "-shm", "-journal", "-lock")
_STATE = state_query()
# SQLite's own waiting cannot be interrupted, so it waits in slices and Ctrl-C works between them.
_BUSY_SLICE_SECONDS = 0.2
_URI_ESCAPES = {ord(character): f"%{ord(character):02x}" for character in "%?#"}


def is_busy(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)


class Connection(Transaction):
    """A connection, which is also its current transaction."""

    def __init__(self, path: str, mode: str) -> None:
        uri = path.translate(_URI_ESCAPES).replace(os.sep, "/")
        self.db = sqlite3.connect(
            f"file://{'' if uri.startswith('/') else '/'}{uri}?mode={mode}",
            uri=True,
            timeout=_BUSY_SLICE_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        self.lock = WriteLock(path + "-lock")
        self.file_id: tuple[int, int, int] | None = None
        self._synchronous = ""

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        cursor = self.db.execute(sql, values)
        rows = cursor.fetchall()
        if not rows:
            return rows
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row)) for row in rows]  # noqa: B905  # a keyword makes the call slower

    def run(self, sql: str, values: Sequence[Any] = ()) -> None:
        self.db.execute(sql, values)

    def find_text(self, words: Sequence[str], limit: int) -> list[int]:
        from inbox._store.sqlite.search import find_text

        return find_text(self, words, limit)

    def value(self, sql: str, deadline: float = 0.0) -> Any:
        """The first value that a statement returns, waiting until `deadline` for other programs' locks."""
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
        if not self.lock.acquire(deadline - time.monotonic()):
            raise TimeoutError

    def begin_write(self, durable: bool, deadline: float) -> None:
        if not self._synchronous:
            self.db.execute("PRAGMA foreign_keys = ON")
            # The log is folded in at about 8 MiB. The limit lies above that, since growing it slows commits.
            self.db.execute("PRAGMA wal_autocheckpoint = 4000")
            self.db.execute("PRAGMA journal_size_limit = 16777216")
            if sys.platform == "darwin":
                self.db.execute("PRAGMA fullfsync = ON")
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
            self.lock.release()

    def close(self) -> None:
        self.db.close()
        self.lock.close()


class SqliteStore(Store):
    def __init__(self, path: str) -> None:
        self.name = self.target = path
        self._real_path = ""
        self._idle: list[Connection] = []
        self._inherited: list[Connection] = []
        self._closed = False

    @property
    def path(self) -> str:
        """Links are resolved, so that every name for the file finds the same lock and pipes."""
        if not self._real_path:
            self._real_path = os.path.realpath(self.name)
        return self._real_path

    def create(self) -> bool:
        from inbox._store.sqlite.create import create_or_upgrade

        try:
            return create_or_upgrade(self, may_create=True)
        except (sqlite3.Error, OSError) as error:
            raise self._translated(error) from error

    def transact(self, mode: str, work: Callable[[Transaction], T]) -> T:
        deadline = time.monotonic() + _store.LOCK_TIMEOUT_SECONDS
        connection = None
        try:
            connection = self._connection(deadline)
            try:
                self._begin(connection, mode, deadline)
                result = work(connection)
                connection.db.execute("COMMIT")
            finally:
                connection.end()
            if connection.topics:
                wake.ring(self.path + "-wake", connection.topics)
            return result
        except (sqlite3.Error, OSError) as error:
            if connection is not None:
                connection.close()
                connection = None
            raise self._translated(error) from error
        finally:
            if connection is not None:
                self._idle.append(connection)
                if self._closed:
                    self.close()

    def _begin(self, connection: Connection, mode: str, deadline: float) -> None:
        while True:
            if mode == READ:
                connection.db.execute("BEGIN")
            else:
                connection.begin_write(mode == WRITE, deadline)
            # Checked every time, since a newer release may migrate the file under a running process.
            if connection.value("PRAGMA user_version", deadline) == _store.SCHEMA_VERSION:
                break
            connection.end()
            self._upgrade()
        states = connection.all(_STATE)
        if not states:
            raise sqlite3.DatabaseError("the table inbox_state is empty")
        connection.state = states[0]
        connection.now = self.clock(time.time_ns() // 1000)
        connection.topics = set()

    def _connection(self, deadline: float) -> Connection:
        try:
            found = os.stat(self.path)
        except FileNotFoundError:
            raise _store.missing(self.name) from None
        file_id = (os.getpid(), found.st_dev, found.st_ino)
        while self._idle:
            try:
                connection = self._idle.pop()
            except IndexError:
                break
            if connection.file_id == file_id:
                return connection
            if connection.file_id and connection.file_id[0] != file_id[0]:
                # SQLite forbids using, or even closing, a connection that came through fork().
                self._inherited.append(connection)
            else:
                connection.close()
        connection = Connection(self.path, "rw")
        try:
            # Before the lock file is made, so that nothing appears beside a foreign file.
            if connection.value("PRAGMA application_id", deadline) != APPLICATION_ID:
                self._upgrade()
        except BaseException:
            connection.close()
            raise
        connection.file_id = file_id
        return connection

    def _upgrade(self) -> None:
        from inbox._store.sqlite.create import create_or_upgrade

        create_or_upgrade(self, may_create=False)

    def _translated(self, error: Exception) -> Exception:
        from inbox._store.sqlite.errors import translate

        return translate(error, self.name, is_busy(error))

    def subscribe(self, topics: Collection[str]) -> Subscription:
        return wake.subscribe(self.path + "-wake", topics)

    def prepare_search(self) -> None:
        from inbox._store.sqlite.search import catch_up

        catch_up(self)

    def owns_file(self, stat: os.stat_result) -> bool:
        for suffix in _SIDE_FILES:
            try:
                if os.path.samestat(stat, os.stat(self.path + suffix)):
                    return True
            except OSError:
                pass
        return False

    def owns_path(self, path: str) -> bool:
        real, pipes_folder = os.path.realpath(path), self.path + "-wake"
        names = [self.path + suffix for suffix in _SIDE_FILES]
        return real in names or pipes_folder in (real, os.path.dirname(real))

    def location_warnings(self) -> list[Notice]:
        from inbox._store.sqlite.mounts import network_warnings

        return network_warnings(self.path)

    def close(self) -> None:
        self._closed = True
        while True:
            try:
                self._idle.pop().close()
            except IndexError:
                return

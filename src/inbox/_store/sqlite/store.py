"""The SQLite back end: one file in WAL mode, with no daemon."""

from __future__ import annotations

import os
import time

from inbox import _store
from inbox._store import READ, WRITE, Store, Subscription, Transaction, state_query
from inbox._store.sqlite import KNOWN_PATH, fork, wake
from inbox._store.sqlite.connection import APPLICATION_ID, FAILURES, Connection, is_busy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from inbox._model import Notice
    from inbox._store import T

SIDE_FILES = ("", "-wal", "-shm", "-journal", "-lock")
_STATE = state_query()


class _Pool:
    """A file's idle connections, shared by this process: a write on one empties the others' page caches."""

    def __init__(self) -> None:
        self.idle: list[Connection] = []
        self.store_ids: set[int] = set()


_pools: dict[str, _Pool] = {}


class SqliteStore(Store):
    def __init__(self, path: str) -> None:
        self.name = self.target = path
        self._real_path = ""
        self._pool: _Pool | None = None
        self._closed = False

    @property
    def path(self) -> str:
        """Returns the path with links resolved, so that every name for it finds the same lock and pipes."""
        if not self._real_path:
            path = os.path.realpath(self.name)
            if path.endswith(os.sep + KNOWN_PATH):
                from inbox._store.sqlite.early import shelter

                path = shelter(path)
            self._real_path = path
        return self._real_path

    def create(self) -> bool:
        try:
            return fork.postponed(self._create_or_upgrade, True)
        except FAILURES as error:
            raise self.translated(error) from error

    def transact(self, mode: str, work: Callable[[Transaction], T]) -> T:
        try:
            return fork.postponed(self._transact, mode, work)
        except FAILURES as error:
            raise self.translated(error, mode) from error

    def _transact(self, mode: str, work: Callable[[Transaction], T]) -> T:
        deadline = time.monotonic() + _store.lock_timeout(mode)
        if self._pool is None:
            self._pool = _pools.setdefault(self.path, _Pool())
        pool = self._pool
        pool.store_ids.add(id(self))
        connection = self._connection(pool.idle, deadline)
        try:
            try:
                self._begin(connection, mode, deadline)
                result = work(connection)
                connection.db.execute("COMMIT")
            finally:
                connection.end()
            if connection.topics:
                wake.notify(self.path, connection.topics)
            return result
        except FAILURES as error:
            if not is_busy(error):
                connection.close()
            raise
        finally:
            pool.idle.append(connection)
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
            self._create_or_upgrade(False)
        states = connection.all(_STATE)
        if not states:
            raise connection.db.DatabaseError("the table inbox_state is empty")
        connection.state = states[0]
        connection.now = self.clock(time.time_ns() // 1000)
        connection.topics = set()

    def _connection(self, idle: list[Connection], deadline: float) -> Connection:
        try:
            found = os.stat(self.path)
        except FileNotFoundError:
            raise _store.missing(self.name) from None
        file_id = (found.st_dev, found.st_ino)
        while idle:
            try:
                connection = idle.pop()
            except IndexError:
                break
            if connection.file_id == file_id:
                return connection
            connection.close()
        connection = Connection(self.path, "rw", deadline)
        try:
            # Before the lock file is made, so that nothing appears beside a foreign file.
            if connection.value("PRAGMA application_id", deadline) != APPLICATION_ID:
                self._create_or_upgrade(False)
        except BaseException:
            connection.close()
            raise
        connection.file_id = file_id
        return connection

    def _create_or_upgrade(self, may_create: bool) -> bool:
        from inbox._store.sqlite.create import create_or_upgrade

        return create_or_upgrade(self.path, self.name, may_create)

    def translated(self, error: Exception, mode: str = WRITE) -> Exception:
        from inbox._store.sqlite.errors import translate

        return translate(error, self.name, _store.lock_timeout(mode))

    def subscribe(self, topics: Collection[str]) -> Subscription:
        return wake.subscribe(self.path, topics)

    def prepare_search(self) -> None:
        from inbox._store.search import catch_up

        catch_up(self)

    def owns_file(self, stat: os.stat_result) -> bool:
        for suffix in SIDE_FILES:
            try:
                if os.path.samestat(stat, os.stat(self.path + suffix)):
                    return True
            except OSError:
                pass
        return False

    def owns_path(self, path: str) -> bool:
        real, pipes_folder = os.path.realpath(path), wake.folder_of(self.path)
        names = [self.path + suffix for suffix in SIDE_FILES]
        return real in names or pipes_folder in (real, os.path.dirname(real))

    def location_warnings(self) -> list[Notice]:
        from inbox._store.sqlite.mounts import network_warnings

        return network_warnings(self.path)

    def close(self) -> None:
        self._closed = True
        if pool := self._pool:
            pool.store_ids.discard(id(self))
            if not pool.store_ids:
                _pools.pop(self.path, None)
                fork.postponed(_close_all, pool.idle)

    __del__ = close


def _close_all(idle: list[Connection]) -> None:
    while True:
        try:
            idle.pop().close()
        except IndexError:
            return

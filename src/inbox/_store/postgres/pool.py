"""The few connections that all of a process's handles on one inbox share."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from inbox import _store
from inbox._store.postgres.connection import Connection
from inbox._store.postgres.errors import LOCK_NOT_AVAILABLE, Fault
from inbox._store.postgres.url import Address

# Writers take turns anyway, so more would only use up the server's connections.
MOST_CONNECTIONS = 8


class Pool:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.pid = os.getpid()
        # The stores that are open. Without any, no connection is kept.
        self.users: weakref.WeakSet[object] = weakref.WeakSet()
        self._idle: list[Connection] = []
        # Writers that queue behind a stuck lock must leave connections for the readers.
        self._read_turns = threading.Semaphore(MOST_CONNECTIONS // 2)
        self._write_turns = threading.Semaphore(MOST_CONNECTIONS // 2)

    @contextmanager
    def turn(self, mode: str) -> Iterator[None]:
        """Waits for a turn to use a connection."""
        turns = self._read_turns if mode == _store.READ else self._write_turns
        if not turns.acquire(timeout=_store.lock_timeout(mode)):
            raise Fault("all of this process's connections are in use", LOCK_NOT_AVAILABLE)
        try:
            yield
        finally:
            turns.release()

    def take(self) -> Connection:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        return Connection(self.address.url)

    def give_back(self, connection: Connection) -> None:
        if not connection.is_sound:
            connection.close()
            return
        self._idle.append(connection)
        if not self.users:
            self.close_idle()

    def close_idle(self) -> None:
        while True:
            try:
                self._idle.pop().close()
            except IndexError:
                return

"""The few connections that all of a process's handles on one inbox share."""

from __future__ import annotations

import os
import threading
import weakref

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
        self._turns = threading.Semaphore(MOST_CONNECTIONS)

    def __enter__(self) -> None:
        """Wait for a turn to use a connection."""
        if not self._turns.acquire(timeout=_store.LOCK_TIMEOUT_SECONDS):
            raise Fault("all of this process's connections are in use", LOCK_NOT_AVAILABLE)

    def __exit__(self, *exception: object) -> None:
        self._turns.release()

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

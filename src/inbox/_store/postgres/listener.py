"""Waking across machines: one connection in each process receives the notifications for all of its waits.

A thread watches that connection. A lone waiter borrows it for its queries, so a waiting command costs the
server only one connection.
"""

from __future__ import annotations

import selectors
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from inbox._store import Subscription
from inbox._store.postgres import channels
from inbox._store.postgres.connection import CONNECT_SECONDS, Connection, Selector
from inbox._store.postgres.errors import Fault
from inbox._store.postgres.pool import Pool

# Behind a pooler, or while the server is away, sleeps start short and grow.
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.5
# How long the thread may linger once its connection has been given up.
_LINGER_SECONDS = 5.0


class Listener:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._schema = pool.address.schema
        self._waiters: set[Waiter] = set()
        # Held by whoever uses or replaces the connection.
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        self._watcher: threading.Thread | None = None
        self._keys: set[int] = set()  # the channels that the connection listens to
        # LISTEN would stay behind on one of a pooler's shared connections, where nobody receives anything.
        self._is_pooled = False

    def subscribe(self, topics: Collection[str]) -> Waiter:
        waiter = Waiter(self, {channels.key(self._schema, each) for each in (*topics, channels.EVERYONE)})
        self._waiters.add(waiter)
        try:
            self.listens_for(waiter)
        except BaseException:
            waiter.close()
            raise
        waiter.woken.clear()  # its first look is still to come
        return waiter

    def unsubscribe(self, waiter: Waiter) -> None:
        self._waiters.discard(waiter)
        if self._waiters:
            return
        with self._lock:
            if not self._waiters and (connection := self._connection):
                self._forget_connection()
                connection.send_quietly(*channels.STOP_LISTENING)
                self.pool.give_back(connection)

    @contextmanager
    def lent(self) -> Iterator[Connection | None]:
        """Yields the connection if the calling thread is the only one that waits on it."""
        is_alone = len(self._waiters) == 1 and all(
            each.thread == threading.get_ident() for each in self._waiters.copy()
        )
        if not is_alone or not self._lock.acquire(timeout=CONNECT_SECONDS):
            yield None
            return
        try:
            yield self._connection
        finally:
            try:
                self._wake_notified()
            finally:
                self._lock.release()

    def listens_for(self, waiter: Waiter) -> bool:
        """Starts to listen on the waiter's channels. Returns False if the waiter has to poll for now."""
        if not waiter.keys <= self._keys and not self._is_pooled and self._lock.acquire(timeout=0.05):
            try:
                self._listen()
            except Fault:
                self._drop_connection()
            finally:
                self._lock.release()
        return waiter.keys <= self._keys

    def _listen(self) -> None:
        if not (connection := self._connection or self._connect()):
            return
        wanted = set[int]().union(*(waiter.keys for waiter in self._waiters.copy()))
        before, self._keys = self._keys, self._keys & wanted
        try:
            connection.exchange(channels.change(self._schema, before, wanted), CONNECT_SECONDS)
        except BaseException:
            self._drop_connection()
            raise
        self._keys = wanted
        # Earlier notifications on those channels were missed. So was any that came as one was being dropped.
        self._wake(wanted - before)
        for waiter in self._waiters.copy():
            if not waiter.keys <= wanted:
                waiter.interrupt()
        self._wake_notified()

    def _connect(self) -> Connection | None:
        connection = self.pool.take()
        try:
            if connection.is_direct is None:
                rows = connection.exchange([("SELECT pg_backend_pid() AS pid", ())], CONNECT_SECONDS)
                connection.note_server_process(rows[0]["pid"])
            self._is_pooled = not connection.is_direct
            if connection.is_direct:
                self._connection, connection.is_listening = connection, True
                self._watcher = threading.Thread(target=self._watch, args=(connection,), daemon=True)
                self._watcher.start()
        finally:
            if self._connection is None:
                self.pool.give_back(connection)
        return self._connection

    def _watch(self, connection: Connection) -> None:
        # The socket may be closed at any moment.
        with Selector() as selector, suppress(OSError):
            selector.register(connection.socket, selectors.EVENT_READ)
            while self._connection is connection and self._watcher is threading.current_thread():
                if selector.select(_LINGER_SECONDS):
                    with self._lock:
                        self._wake_notified()

    def _wake_notified(self) -> None:
        if self._connection is None:
            return
        try:
            if self._connection.is_sound:
                self._wake(channels.keys_of(self._connection.notifications()))
                return
        except Fault:
            pass
        self._drop_connection()

    def _wake(self, keys: set[int]) -> None:
        for waiter in self._waiters.copy() if keys else ():
            if not keys.isdisjoint(waiter.keys):
                waiter.interrupt()

    def _drop_connection(self) -> None:
        if connection := self._connection:
            self._forget_connection()
            connection.close()
        self.pool.close_idle()  # they are probably lost too

    def _forget_connection(self) -> None:
        """Also wakes every waiter, so that one of them connects again."""
        assert self._connection is not None
        self._connection.is_listening = False
        self._connection, self._keys = None, set()
        for waiter in self._waiters.copy():
            waiter.interrupt()


class Waiter(Subscription):
    safety_poll = channels.SAFETY_POLL_SECONDS

    def __init__(self, listener: Listener, keys: set[int]) -> None:
        self.keys = keys
        self.thread = threading.get_ident()
        self.woken = threading.Event()
        self._listener = listener
        self._pause = _FIRST_PAUSE_SECONDS

    def sleep(self, seconds: float) -> None:
        if not self._listener.listens_for(self):
            seconds = min(seconds, self._pause)
            self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
        if self.woken.wait(seconds):
            self.woken.clear()

    def interrupt(self) -> None:
        self.woken.set()

    def close(self) -> None:
        self._listener.unsubscribe(self)

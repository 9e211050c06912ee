"""Waking across machines: one connection in each process hears the rings for all of its waits.

There is no thread. One sleeper at a time watches the connection and wakes the others, and a lone waiter
looks through that same connection, so a waiting command costs the server only one.
"""

from __future__ import annotations

import selectors
import socket
import threading
import time
from collections.abc import Collection
from contextlib import suppress

from inbox._store import Subscription, topic_code
from inbox._store.postgres.connection import CONNECT_SECONDS, Connection, Selector
from inbox._store.postgres.errors import Fault
from inbox._store.postgres.pool import Pool
from inbox._store.postgres.transaction import ALL_LISTENERS, channel_prefix

# Behind a pooler, or while the server is away, sleeps start short and grow.
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.5


def waiter_name(schema: str) -> str:
    """What pg_stat_activity shows for a process that waits."""
    return f"inbox waiting on {schema}"[:63]


class Listener:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.guard = threading.RLock()
        self.bells: list[Bell] = []
        self._connection: Connection | None = None
        self._in_use = False
        self._codes: set[str] = set()  # what the connection listens to
        self._watcher: Bell | None = None
        # LISTEN would stay behind on one of a pooler's shared connections, where nobody hears it.
        self._is_pooled = False

    def subscribe(self, topics: Collection[str]) -> Bell:
        bell = Bell(self, topics)
        with self.guard:
            self.bells.append(bell)
            if self._watcher is not None:
                self._watcher.knock()  # it has the connection, so it must listen for the newcomer
        try:
            if self.acquire():
                try:
                    self._listen(bell)
                finally:
                    self.release()
        except BaseException:
            bell.close()
            raise
        return bell

    def acquire(self) -> bool:
        with self.guard:
            was_free, self._in_use = not self._in_use, True
            return was_free

    def release(self) -> None:
        with self.guard:
            self._in_use = False
            if self._connection is not None and not self._connection.is_sound:
                self._connection.close()
                self._connection = None
            self.hand_over()

    def hand_over(self) -> None:
        """Have another sleeper watch the connection, or give it up once nobody waits."""
        if self._in_use:
            return
        for bell in self.bells:
            if bell.is_asleep:
                bell.nudge()
                return
        if not self.bells and self._connection is not None:
            connection, self._connection = self._connection, None
            connection.send_quietly("UNLISTEN *", "RESET application_name")
            self.pool.give_back(connection)

    def lend(self) -> Connection | None:
        """The connection, if only the calling thread waits on it. Follow with `release`."""
        with self.guard:
            is_alone = len(self.bells) == 1 and self.bells[0].thread == threading.get_ident()
            return self._connection if is_alone and self._connection and self.acquire() else None

    def _listen(self, about_to_look: Bell | None = None) -> Connection | None:
        """The connection, listening for every bell. None while rings cannot be heard."""
        try:
            if self._connection is None and not self._is_pooled:
                self._connect()
            if self._connection is not None:
                self._tune(self._connection, about_to_look)
        except Fault:
            self._hang_up()
        return self._connection

    def _connect(self) -> None:
        connection = self.pool.take()
        try:
            if connection.is_direct is None:
                rows = connection.exchange([("SELECT pg_backend_pid() AS pid", ())], CONNECT_SECONDS)
                connection.note_server_process(rows[0]["pid"])
            self._is_pooled = not connection.is_direct
            if connection.is_direct:
                self._connection, self._codes = connection, set()
        finally:
            if self._connection is None:
                self.pool.give_back(connection)

    def _tune(self, connection: Connection, about_to_look: Bell | None) -> None:
        with self.guard:
            wanted = {ALL_LISTENERS}.union(*(bell.codes for bell in self.bells))
        if not (new := wanted - self._codes):
            return
        schema = self.pool.address.schema
        prefix = channel_prefix(schema)
        statements = [f'LISTEN "{prefix}{code}"' for code in new]
        statements += [f'UNLISTEN "{prefix}{code}"' for code in self._codes - wanted]
        if not self._codes:
            statements.append(f"SET application_name = '{waiter_name(schema)}'")
        connection.exchange([(sql, ()) for sql in statements], CONNECT_SECONDS)
        self._codes = wanted
        # Whatever rang there until now went unheard.
        self._ring(new, about_to_look)

    def _hang_up(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
        self.pool.close_idle()

    def watch(self, bell: Bell, deadline: float) -> bool:
        """Pass on rings until one is for `bell` or the time is up. False if rings cannot be heard."""
        with self.guard:
            self._watcher, doorway = bell, bell.doorway()
        try:
            while connection := self._listen():
                if channels := connection.notifications():
                    self._ring({channel.rpartition(":")[2] for channel in channels})
                if bell.has_rung or (left := deadline - time.monotonic()) <= 0:
                    return True
                with Selector() as selector:
                    selector.register(connection.socket, selectors.EVENT_READ)
                    selector.register(doorway, selectors.EVENT_READ)
                    if any(key.fd != connection.socket for key, _ in selector.select(left)):
                        doorway.recv(4096)
        except Fault:
            self._hang_up()
        finally:
            self._watcher = None
        return False

    def _ring(self, codes: set[str], but: Bell | None = None) -> None:
        with self.guard:
            for bell in self.bells:
                if bell is not but and (ALL_LISTENERS in codes or not codes.isdisjoint(bell.codes)):
                    bell.has_rung = True
                    bell.nudge()


class Bell(Subscription):
    def __init__(self, listener: Listener, topics: Collection[str]) -> None:
        self.codes = set(map(topic_code, topics))
        self.thread = threading.get_ident()
        self.has_rung = False
        self.is_asleep = False
        self._listener = listener
        self._nudged = threading.Event()
        self._sockets: tuple[socket.socket, ...] = ()
        self._pause = _FIRST_PAUSE_SECONDS

    def sleep(self, seconds: float) -> None:
        listener, deadline = self._listener, time.monotonic() + seconds
        self.is_asleep = True
        try:
            while True:
                self._nudged.clear()
                if self.has_rung or (left := deadline - time.monotonic()) <= 0:
                    return
                if not listener.acquire():
                    self._nudged.wait(left)
                    continue
                try:
                    can_hear = listener.watch(self, deadline)
                finally:
                    self.is_asleep = False
                    listener.release()
                self._nudged.clear()
                if not can_hear and not self.has_rung:
                    self._nudged.wait(min(deadline - time.monotonic(), self._pause))
                    self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
                return
        finally:
            with listener.guard:
                self.has_rung = self.is_asleep = False
                listener.hand_over()

    def doorway(self) -> socket.socket:
        """Becomes readable on `knock`. Made only for a sleeper that watches the connection."""
        with self._listener.guard:
            if not self._sockets:
                self._sockets = socket.socketpair()
                self._sockets[1].setblocking(False)
            return self._sockets[0]

    def nudge(self) -> None:
        self._nudged.set()

    def knock(self) -> None:
        if self._sockets:
            with suppress(OSError):
                self._sockets[1].send(b"\n")

    def interrupt(self) -> None:
        with self._listener.guard:
            self.has_rung = True
            self.nudge()
            self.knock()

    def close(self) -> None:
        with self._listener.guard:
            if self in self._listener.bells:
                self._listener.bells.remove(self)
            for each in self._sockets:
                each.close()
            self._listener.hand_over()

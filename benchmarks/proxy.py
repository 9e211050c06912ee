"""A loopback proxy that holds back every byte, to stand in for a network between hosts."""

from __future__ import annotations

import select
import selectors
import socket
import time
from collections import deque
from contextlib import suppress


class DelayingProxy:
    """Delays each direction by half of `round_trip_seconds`. It is meant for small messages."""

    def __init__(self, server_port: int, round_trip_seconds: float) -> None:
        self._server = ("127.0.0.1", server_port)
        self._delay = round_trip_seconds / 2
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        # The delay is constant, so the order of arrival is the order of delivery.
        self._in_flight: deque[tuple[float, socket.socket, bytes]] = deque()

    def port(self) -> int:
        return self._listener.getsockname()[1]

    def serve(self) -> None:
        while True:
            pause = max(0, self._in_flight[0][0] - time.monotonic()) if self._in_flight else None
            # epoll, and so asyncio, rounds a time-out up to whole milliseconds. select() does not.
            select.select([self._selector], [], [], pause)
            for key, _ in self._selector.select(0):
                if key.fileobj is self._listener:
                    self._accept()
                else:
                    self._receive(key.fileobj, key.data)
            while self._in_flight and self._in_flight[0][0] <= time.monotonic():
                self._deliver(*self._in_flight.popleft()[1:])

    def _accept(self) -> None:
        client, server = self._listener.accept()[0], socket.create_connection(self._server)
        for source, destination in ((client, server), (server, client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(source, selectors.EVENT_READ, destination)

    def _receive(self, source: socket.socket, destination: socket.socket) -> None:
        data = b""
        with suppress(ConnectionError):
            data = source.recv(65536)
        self._in_flight.append((time.monotonic() + self._delay, destination, data))
        if not data:
            self._drop(source)

    def _deliver(self, destination: socket.socket, data: bytes) -> None:
        if not data:
            self._drop(destination)
        with suppress(OSError):  # the other end has gone
            destination.sendall(data)

    def _drop(self, end: socket.socket) -> None:
        if end.fileno() >= 0:
            self._selector.unregister(end)
            end.close()

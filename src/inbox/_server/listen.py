"""Listening, with or without TLS, within limits on what a connection may hold on to."""

from __future__ import annotations

import asyncio
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import Any, ClassVar

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from inbox._api.inbox import Inbox
from inbox._board.server import listen_on, quiet_config
from inbox._commands.serving import USUAL_PORT
from inbox._errors import InvalidInput
from inbox._server.app import MOST_CONNECTIONS, App

# For a request's line and headers.
HEAD_SECONDS = 10.0
MOST_HEAD_BYTES = 64 << 10
# A head that begins inside a piece is charged for all of it.
_PIECE_BYTES = 16 << 10
# Longer than proxies keep an idle connection, so that they are the ones to close it.
IDLE_SECONDS = 75
_BUSY = (
    b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\nretry-after: 1\r\n\r\n"
)


class _Part(Enum):
    NONE = auto()
    HEAD = auto()
    BODY = auto()


class _Protocol(HttpToolsProtocol):
    """Adds limits that uvicorn lacks. It uses only the callbacks of asyncio and of httptools' parser."""

    _open: ClassVar[set[_Protocol]] = set()
    _clock: asyncio.TimerHandle | None = None
    _arriving = _Part.NONE
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]  # as uvicorn's
        super().connection_made(transport)
        self._peer = transport
        self._open.add(self)
        self._expect_head()
        if len(self._open) > MOST_CONNECTIONS:
            transport.write(_BUSY)
            transport.close()

    def data_received(self, data: bytes) -> None:
        self._expect_head()
        at = 0
        while at < len(data) and not self._peer.is_closing():
            # The parser gets no more of a head than fits, however it was cut into packets.
            piece = data[at : at + min(_PIECE_BYTES, MOST_HEAD_BYTES - self._head_bytes)]
            at += len(piece)
            super().data_received(piece)
            if self._arriving is _Part.HEAD:
                self._head_bytes += len(piece)
                if self._head_bytes >= MOST_HEAD_BYTES:
                    self._peer.abort()
        if self._arriving is _Part.BODY:
            # Nothing else watches the rest of a body that was refused.
            self._allow(IDLE_SECONDS)

    def on_message_begin(self) -> None:
        self._expect_head()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._arriving, self._head_bytes = _Part.BODY, 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._arriving = _Part.NONE
        self._allow(None)
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open.discard(self)
        self._allow(None)
        super().connection_lost(exc)

    def _expect_head(self) -> None:
        if self._arriving is _Part.NONE:
            self._arriving = _Part.HEAD
            self._allow(HEAD_SECONDS)

    def _allow(self, seconds: float | None) -> None:
        """Sets how long the connection may last from now."""
        if self._clock is not None:
            self._clock.cancel()
        if seconds is not None:
            self._clock = asyncio.get_running_loop().call_later(seconds, self._peer.abort)


class Server(uvicorn.Server):
    """`serve_forever` runs until a signal comes, or until `should_exit` is set."""

    def __init__(
        self,
        inbox: Inbox,
        host: str,
        port: int | None,
        certificate: str | None = None,
        key: str | None = None,
    ) -> None:
        self.app = App(inbox)
        tls: dict[str, Any] = {"ssl_certfile": certificate, "ssl_keyfile": key}
        config = quiet_config(
            self.app, http=_Protocol, timeout_keep_alive=IDLE_SECONDS, timeout_graceful_shutdown=5, **tls
        )
        try:
            config.load()
        except OSError as error:
            reason = (
                "they are not a matching pair in PEM form"
                if isinstance(error, ssl.SSLError)
                else error.strerror
            )
            raise InvalidInput(
                f"cannot load the certificate and its key: {reason}", "Check --tls-cert and --tls-key."
            ) from None
        super().__init__(config)
        # Unlike the board, it never moves to a free port by itself: its clients know where it is.
        self._listener = listen_on(host, USUAL_PORT if port is None else port)
        shown = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if certificate else 'http'}://{shown}:{self._listener.getsockname()[1]}"
        self._on_ready: Callable[[], None] = lambda: None

    def serve_forever(self, on_ready: Callable[[], None]) -> None:
        self._on_ready = on_ready
        with self._listener:
            self.run([self._listener])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.app.start()
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.app.end_waits()
        await super().shutdown(sockets)
        await self.app.finish()


def allow_many_files() -> None:
    """Each waiting agent takes a socket and, on SQLite, a pipe. The usual limit would allow only 300."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 4 * MOST_CONNECTIONS if hard == resource.RLIM_INFINITY else min(4 * MOST_CONNECTIONS, hard)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

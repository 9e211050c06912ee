"""Listening, with or without TLS, within limits on what a connection may hold on to."""

from __future__ import annotations

import asyncio
import errno
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from inbox._api.inbox import Inbox
from inbox._commands.serving import USUAL_PORT
from inbox._errors import InvalidInput, quoted
from inbox._server.app import MOST_CONNECTIONS, App

# For a request's line and headers.
HEAD_SECONDS = 10.0
MOST_HEAD_BYTES = 64 << 10
# Longer than proxies keep an idle connection, so that they are the ones to close it.
_IDLE_SECONDS = 75
_BUSY = (
    b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\nretry-after: 1\r\n\r\n"
)


class _Protocol(HttpToolsProtocol):
    """Uvicorn itself puts no limit on the size of headers, or on how long they take to arrive."""

    _timer: asyncio.TimerHandle | None = None
    _is_in_head = True
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]  # as uvicorn's
        super().connection_made(transport)
        if len(self.connections) > MOST_CONNECTIONS:
            transport.write(_BUSY)
            transport.close()
        self._timer = self.loop.call_later(HEAD_SECONDS, transport.abort)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._is_in_head:
            self._timer = self._timer or self.loop.call_later(HEAD_SECONDS, self.transport.abort)
            self._head_bytes += len(data)
            if self._head_bytes > MOST_HEAD_BYTES:
                self.transport.abort()
        elif self.cycle is not None and self.cycle.response_complete:
            # The rest of a refused body. Uvicorn has stopped its idle timer, and would wait for ever.
            self.timeout_keep_alive_task = self.loop.call_later(
                self.timeout_keep_alive, self.timeout_keep_alive_handler
            )

    def on_message_begin(self) -> None:
        self._is_in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._is_in_head = False
        self._stop_timer()
        super().on_headers_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer, self._head_bytes = None, 0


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
        config = uvicorn.Config(
            self.app,
            http=_Protocol,
            interface="asgi3",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            log_config=None,
            log_level="critical",
            access_log=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=5,
            **tls,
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
        self._listener = _listen(host, port)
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


def _listen(host: str, port: int | None) -> socket.socket:
    """Unlike the board, it never moves to a free port by itself: its clients know where it is."""
    port, hint = USUAL_PORT if port is None else port, "Pass another --port, or --port 0 for any free one."
    if not 0 <= port <= 65535:
        raise InvalidInput(f"--port cannot be {port}: ports go from 1 to 65535", hint)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InvalidInput(f"port {port} is already in use", hint, {"port": port}) from None
        raise InvalidInput(
            f"cannot listen on {quoted(host)}, port {port}: {error}",
            "Pass one of this machine's addresses as --host, or 0.0.0.0 for all, and a --port over 1023.",
        ) from None
    # Connections inherit this. asyncio sets it only on sockets of its own making.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

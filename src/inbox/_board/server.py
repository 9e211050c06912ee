"""Listening on loopback, and stopping promptly."""

from __future__ import annotations

import errno
import os
import secrets
import socket
from collections.abc import Callable

import uvicorn

from inbox._api.inbox import Inbox
from inbox._board.app import make_app
from inbox._board.guard import LoopbackGuard, with_safe_headers
from inbox._board.live import Pulse
from inbox._board.rendering import Visitor
from inbox._commands.board import USUAL_PORT
from inbox._errors import InvalidInput

_HOST = "127.0.0.1"


def serve(inbox: Inbox, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve the board until a signal stops it. `announce` gets the address once that can be opened."""
    with _listen(port) as listener:
        BoardServer(inbox, listener, announce).run([listener])


class BoardServer(uvicorn.Server):
    def __init__(self, inbox: Inbox, listener: socket.socket, announce: Callable[[str], None]) -> None:
        # Connections inherit this. asyncio sets it only on sockets of its own making.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = secrets.token_urlsafe(24)
        self._url = f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}"
        self._pulse, self._announce = Pulse(inbox), announce
        app = make_app(lambda _: Visitor(inbox), self._pulse)
        config = uvicorn.Config(
            with_safe_headers(LoopbackGuard(app, token)),
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            log_level="critical",
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._pulse.start()
        self._announce(self._url)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Event streams never end by themselves, and uvicorn would wait for them.
        self._pulse.stop()
        await super().shutdown(sockets)


def _listen(port: int | None) -> socket.socket:
    if port is None:
        try:
            return _listen(USUAL_PORT)
        except InvalidInput:
            return _listen(0)
    hint = "Pass another --port, or --port 0 for any free one."
    if not 0 <= port <= 65535:
        raise InvalidInput(f"--port cannot be {port}: ports go from 1 to 65535", hint)
    try:
        return socket.create_server((_HOST, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InvalidInput(f"port {port} is already in use", hint, {"port": port}) from None
        reason = os.strerror(error.errno or 0)
        raise InvalidInput(f"cannot listen on {_HOST}:{port}: {reason}", hint, {"port": port}) from None

"""Listening on loopback, and stopping promptly."""

from __future__ import annotations

import errno
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

import uvicorn
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from inbox._api.inbox import Inbox
from inbox._board.app import make_app
from inbox._board.guard import require_loopback, with_safe_headers
from inbox._board.live import Pulse
from inbox._board.rendering import Visitor
from inbox._board.sign_in import MOST_FORM_BYTES, SESSION_SECONDS, SignIn
from inbox._commands.board import USUAL_PORT
from inbox._errors import InvalidInput, quoted

_HOST = "127.0.0.1"
# Who was given a key.
_TERMINAL, _BROWSER = "terminal", "browser"


class Addresses(NamedTuple):
    """Each signs one browser in. Others can read a browser's command line, so its address soon expires."""

    shown: str
    for_browser: str


def serve(
    inbox: Inbox, port: int | None, announce: Callable[[Addresses], None], renewed: Callable[[str], None]
) -> None:
    """Serve the board until a signal stops it. Once the shown address is used, `renewed` gets the next."""
    with _listen(port) as listener:
        BoardServer(inbox, listener, announce, renewed).run([listener])


class _LocalSignIn(SignIn):
    """Whoever can read the board's terminal may act as its user. The keys end with the process."""

    advice = "Paste the latest address that `inbox board` printed. Each is good for one use."

    def __init__(self, pages: ASGIApp, on_shown_used: Callable[[], Awaitable[None]]) -> None:
        super().__init__(pages)
        self._keys: dict[str, tuple[str, float]] = {}
        self._on_shown_used = on_shown_used

    async def _intercept(self, request: Request) -> Response | None:
        require_loopback(request)
        return await super()._intercept(request)

    async def _keep(self, digest: str, owner: str, seconds: int) -> None:
        self._keys[digest] = owner, time.time() + seconds

    async def _owner(self, digest: str, spend: bool = False) -> str | None:
        owner, until = self._keys.get(digest, ("", 0.0))
        if spend:
            self._keys.pop(digest, None)
        if owner == _TERMINAL:
            await self._on_shown_used()
        return _BROWSER if time.time() < until else None

    async def _admit(self, request: Request, owner: str) -> None:
        pass

    async def _form(self, request: Request) -> bytes:
        length = request.headers.get("content-length", "")
        return await request.body() if length.isdecimal() and int(length) <= MOST_FORM_BYTES else b""


class BoardServer(uvicorn.Server):
    def __init__(
        self,
        inbox: Inbox,
        listener: socket.socket,
        announce: Callable[[Addresses], None],
        renewed: Callable[[str], None],
    ) -> None:
        self._origin = f"http://{_HOST}:{listener.getsockname()[1]}"
        self._pulse, self._announce, self._renewed = Pulse(inbox), announce, renewed
        self._sign_in = _LocalSignIn(make_app(lambda _: Visitor(inbox), self._pulse), self._renew)
        super().__init__(quiet_config(with_safe_headers(self._sign_in), timeout_graceful_shutdown=1))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._pulse.start()
        for_browser = self._origin + await self._sign_in.new_address(_BROWSER)
        self._announce(Addresses(await self._address_to_show(), for_browser))

    async def _address_to_show(self) -> str:
        return self._origin + await self._sign_in.new_address(_TERMINAL, SESSION_SECONDS)

    async def _renew(self) -> None:
        self._renewed(await self._address_to_show())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Event streams never end by themselves, and uvicorn would wait for them.
        self._pulse.stop()
        await super().shutdown(sockets)


def quiet_config(app: ASGIApp, **options: Any) -> uvicorn.Config:
    """Plain HTTP that logs nothing, since an address may hold a key."""
    return uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        log_config=None,
        log_level="critical",
        access_log=False,
        **options,
    )


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(InvalidInput):
            return listen_on(_HOST, USUAL_PORT)
    return listen_on(_HOST, port or 0)


def listen_on(host: str, port: int) -> socket.socket:
    hint = "Pass another --port, or --port 0 for any free one."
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
            "Pass a --port over 1023. A server's --host is one of this machine's addresses, or 0.0.0.0.",
        ) from None
    # Connections inherit this. asyncio sets it only on sockets of its own making.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

"""Every route of the server. Only the health check, the OpenAPI document and the sign-in need no token."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from inbox._access.gate import Gate
from inbox._api import wire
from inbox._api.background import BackgroundCalls
from inbox._api.inbox import Inbox
from inbox._board.guard import with_safe_headers
from inbox._board.live import Pulse
from inbox._errors import InboxError, NotFound, StorageBusy, StorageError, nearest, quoted
from inbox._server import answers, openapi
from inbox._server.board import SignedInBoard
from inbox._server.calls import CallRoute
from inbox._server.commands import CommandRoute, served_commands
from inbox._server.guard import Guard, bearer_token
from inbox._server.mcp import McpRoute

MOST_CONNECTIONS = 4000
MOST_CALLS_OF_A_TOKEN = 2000
ROUND_SECONDS = 1.0


class App:
    def __init__(self, inbox: Inbox) -> None:
        self.gate = gate = Gate(inbox)
        # A call keeps its Python thread while it waits, so there may be one for each connection.
        self._threads = ThreadPoolExecutor(MOST_CONNECTIONS + 8, "inbox-call")
        self._guard, self._calls, self._pulse = Guard(gate, self._threads), BackgroundCalls(), Pulse(inbox)
        self._call_route, self._mcp = CallRoute(gate, self._threads), McpRoute(gate, self._calls)
        self._routes: dict[str, ASGIApp] = {
            f"/v1/{command.name}": CommandRoute(command, gate, self._calls) for command in served_commands()
        }
        self._board = with_safe_headers(SignedInBoard(gate, self._guard, self._pulse))
        self._has_shown_board = False
        self._open_calls: dict[str, int] = {}
        self._rounds: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        try:
            if path.startswith("/v1/") or path == "/mcp":
                await self._for_token(path, scope, receive, send)
            elif path in ("/health", "/openapi.json") and scope["method"] not in ("GET", "HEAD"):
                raise answers.wrong_method(path, "GET")
            elif path == "/health":
                await self._health(scope, receive, send)
            elif path == "/openapi.json":
                await JSONResponse(openapi.document(), headers=answers.HEADERS)(scope, receive, send)
            else:
                if not self._has_shown_board:  # following the log costs a little for each write
                    self._has_shown_board = True
                    self._pulse.start()
                await self._board(scope, receive, send)
        except InboxError as error:
            await answers.refusal(path, error)(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _for_token(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        identity = scope["identity"] = await self._guard.identify(scope, bearer_token(scope))
        route = self._route(path)
        if scope["method"] != "POST":
            raise answers.wrong_method(path, "POST")
        count = self._open_calls.get(identity.hash, 0)
        if count >= MOST_CALLS_OF_A_TOKEN:
            raise StorageBusy(
                f"this token has {count} calls under way", "Give each agent a token of its own."
            )
        self._open_calls[identity.hash] = count + 1
        try:
            await route(scope, receive, send)
        finally:
            if left := self._open_calls.pop(identity.hash) - 1:
                self._open_calls[identity.hash] = left

    def _route(self, path: str) -> ASGIApp:
        if path.startswith(wire.CALL_PATH):
            return self._call_route
        if route := self._mcp if path == "/mcp" else self._routes.get(path):
            return route
        guess = "".join(f"Did you mean {near}? " for near in nearest(path, self._routes, 0.8)[:1])
        raise NotFound(f"there is no route {quoted(path)}", f"{guess}They are listed in /openapi.json.")

    async def _health(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._threads, self.gate.check_health)
        except InboxError:
            # Anyone may ask, so the answer does not name the database.
            raise StorageError(
                "the database does not answer", "Run `inbox doctor` beside the server."
            ) from None
        await answers.envelope("/health", {"ok": True, "data": {}}, [])(scope, receive, send)

    def start(self) -> None:
        self._rounds = asyncio.create_task(self._make_rounds())

    async def _make_rounds(self) -> None:
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            with suppress(InboxError):  # the database is away, and the next round will do it
                await asyncio.get_running_loop().run_in_executor(self._threads, self.gate.tend)

    def end_waits(self) -> None:
        """Lets every open request finish soon."""
        if self._rounds:
            self._rounds.cancel()
        self.gate.stop()
        self._pulse.stop()

    async def finish(self) -> None:
        await self._mcp.close()
        await asyncio.to_thread(self._calls.finish)
        await asyncio.to_thread(self._threads.shutdown)

"""Every route of the server. Only the health check, the OpenAPI document and the sign-in need no token."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from inbox._access.gate import Gate
from inbox._api import wire
from inbox._api.background import BackgroundCalls
from inbox._api.inbox import Inbox
from inbox._board.guard import require_own_page, with_safe_headers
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
        self._mcp = McpRoute(gate, self._calls)
        commands = [
            Route(f"/v1/{each.name}", CommandRoute(each, gate, self._calls), methods=["POST"])
            for each in served_commands()
        ]
        self._command_paths = [route.path for route in commands]
        routes = [
            Route(wire.CALL_PATH + "{name}", CallRoute(gate, self._threads), methods=["POST"]),
            Route("/mcp", self._mcp, methods=["POST"]),
            *commands,
        ]
        self._api = Router(routes, redirect_slashes=False, default=self._no_route)
        routes = [Route("/health", self._health), Route("/openapi.json", _openapi)]
        self._public = Router(routes, redirect_slashes=False, default=self._show_board)
        self._board = with_safe_headers(SignedInBoard(gate, self._guard, self._pulse))
        self._has_shown_board = False
        self._open_calls: dict[str, int] = {}
        self._rounds: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # With an `app` in the scope, a router raises its refusals and leaves the answer to us.
        path, scope["app"] = scope["path"], self
        try:
            needs_token = path.startswith("/v1/") or path == "/mcp"
            await (self._for_token if needs_token else self._public)(scope, receive, send)
        except HTTPException as refused:
            allowed = (refused.headers or {})["Allow"]
            await answers.refusal(path, answers.wrong_method(path, allowed))(scope, receive, send)
        except InboxError as error:
            await answers.refusal(path, error)(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _for_token(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "origin" in (request := Request(scope)).headers:
            require_own_page(request)
        identity = scope["identity"] = await self._guard.identify(scope, bearer_token(scope))
        count = self._open_calls.get(identity.hash, 0)
        if count >= MOST_CALLS_OF_A_TOKEN:
            raise StorageBusy(
                f"this token has {count} calls under way", "Give each agent a token of its own."
            )
        self._open_calls[identity.hash] = count + 1
        try:
            await self._api(scope, receive, send)
        finally:
            if left := self._open_calls.pop(identity.hash) - 1:
                self._open_calls[identity.hash] = left

    async def _no_route(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        guess = "".join(f"Did you mean {near}? " for near in nearest(path, self._command_paths, 0.8)[:1])
        raise NotFound(f"there is no route {quoted(path)}", f"{guess}They are listed in /openapi.json.")

    async def _show_board(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._has_shown_board:  # following the log costs a little for each write
            self._has_shown_board = True
            self._pulse.start()
        await self._board(scope, receive, send)

    async def _health(self, request: Request) -> Response:
        try:
            await asyncio.get_running_loop().run_in_executor(self._threads, self.gate.check_health)
        except InboxError:
            # Anyone may ask, so the answer does not name the database.
            raise StorageError(
                "the database does not answer", "Run `inbox doctor` beside the server."
            ) from None
        return answers.envelope("/health", {"ok": True, "data": {}}, [])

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


def _openapi(request: Request) -> Response:
    return JSONResponse(openapi.document(), headers=answers.HEADERS)

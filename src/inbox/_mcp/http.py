"""The tools over streamable HTTP, for a server that has already checked the request's token."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from inbox import __version__
from inbox._api import wire
from inbox._api.background import BackgroundCall, BackgroundCalls
from inbox._api.session import Session
from inbox._errors import InboxError
from inbox._mcp.arguments import find_tool, keywords_for
from inbox._mcp.handlers import INSTRUCTIONS, await_result, listing, tool_result
from inbox._mcp.tools import REMOTE_TOOLS


class _Exchange:
    """One HTTP request. Its tool call counts as answered once the result is written to a live connection."""

    def __init__(
        self,
        receive: Receive,
        send: Send,
        session: Callable[[str | None], Session],
        is_allowed: Callable[[str], bool],
    ) -> None:
        self._receive, self._send = receive, send
        self.session, self.is_allowed = session, is_allowed
        self.call: BackgroundCall | None = None
        self.is_offered = False

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self.abandon()
        return message

    async def send(self, message: Message) -> None:
        call = self.call if self.is_offered and b'"structuredContent"' in message.get("body", b"") else None
        if call and not call.is_abandoned:
            call.leave()
        await self._send(message)
        if call:
            call.taken()

    def abandon(self) -> None:
        if self.call:
            self.call.abandon()


class HttpTools:
    def __init__(self, calls: BackgroundCalls) -> None:
        self._calls = calls
        server: Server[Any] = Server(
            "inbox",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self._manager = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=wire.MAX_CALL_BYTES
        )
        self._ready = asyncio.Event()
        self._running = asyncio.create_task(self._run())

    @classmethod
    async def start(cls, calls: BackgroundCalls) -> Self:
        tools = cls(calls)
        await tools._ready.wait()
        return tools

    async def _run(self) -> None:
        async with self._manager.run():
            self._ready.set()
            await asyncio.Future()

    async def close(self) -> None:
        self._running.cancel()
        with suppress(asyncio.CancelledError):
            await self._running

    async def answer(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        session: Callable[[str | None], Session],
        is_allowed: Callable[[str], bool],
    ) -> None:
        """`session` makes a deferred session for a name. Only the tools that are allowed are listed."""
        exchange = scope["exchange"] = _Exchange(receive, send, session, is_allowed)
        try:
            await self._manager.handle_request(scope, exchange.receive, exchange.send)
        finally:
            exchange.abandon()

    async def _list_tools(
        self, context: ServerRequestContext[Any, Any], params: object
    ) -> types.ListToolsResult:
        is_allowed = _exchange(context).is_allowed
        return listing(tool for tool in REMOTE_TOOLS.values() if is_allowed(tool.command.method))

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        exchange = _exchange(context)
        try:
            tool = find_tool(params.name, REMOTE_TOOLS)
            keywords = keywords_for(tool, params.arguments or {})
            session = exchange.session(keywords.pop("agent", None))
        except InboxError as error:
            return tool_result(error)
        exchange.call = self._calls.start(session, partial(getattr(session, tool.command.method), **keywords))
        result = await await_result(context, exchange.call, keywords.get("timeout_seconds"))
        exchange.is_offered = True
        return result


def _exchange(context: ServerRequestContext[Any, Any]) -> _Exchange:
    assert context.request is not None
    exchange: _Exchange = context.request.scope["exchange"]
    return exchange

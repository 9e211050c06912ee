"""The tools over streamable HTTP, for a server that has already checked the request's token."""

from __future__ import annotations

import asyncio
import json
import os
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, Self

from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from inbox import __version__
from inbox._api import wire
from inbox._api.background import BackgroundCall, BackgroundCalls
from inbox._api.session import Session
from inbox._errors import InboxError
from inbox._mcp.arguments import find_tool, keywords_for
from inbox._mcp.handlers import INSTRUCTIONS, await_result, listing, tool_result
from inbox._mcp.tools import REMOTE_TOOLS

Running = dict[str, BackgroundCall]
_SESSION_HEADER = "mcp-session-id"
_MOST_NOTICE_BYTES = 4096


class Client(Protocol):
    """Whoever holds the request's token."""

    key: str

    def session(self, agent: str | None) -> Session:
        """Returns a deferred session."""

    def may(self, name: str) -> bool: ...


class _Exchange:
    """One HTTP request. Its tool call counts as answered once the result is written to a live connection.

    Older clients cancel a call in another request. The session id only tells such clients of one token apart.
    """

    def __init__(self, scope: Scope, receive: Receive, send: Send, client: Client, running: Running) -> None:
        self._receive, self._send, self.client, self._running = receive, send, client, running
        self._headers = Headers(scope=scope)
        self._call: BackgroundCall | None = None
        self._name = ""
        self.is_offered = False

    def _name_of(self, request_id: object) -> str:
        return f"{self.client.key} {self._headers.get(_SESSION_HEADER)} {request_id}"

    def began(self, request_id: object, call: BackgroundCall) -> None:
        self._name = self._name_of(request_id)
        self._call = self._running[self._name] = call

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            self.end()
        elif len(body := message.get("body", b"")) <= _MOST_NOTICE_BYTES:
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                if (notice := json.loads(body))["method"] == "notifications/cancelled":
                    self._running[self._name_of(notice["params"]["requestId"])].abandon()
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start" and "mcp-protocol-version" not in self._headers:
            MutableHeaders(scope=message)[_SESSION_HEADER] = (
                self._headers.get(_SESSION_HEADER) or os.urandom(12).hex()
            )
        call = self._call if self.is_offered and b'"structuredContent"' in message.get("body", b"") else None
        if call and not call.is_abandoned:
            call.leave()
        await self._send(message)
        if call:
            call.taken()

    def end(self) -> None:
        if self._call:
            self._running.pop(self._name, None)
            self._call.abandon()


class HttpTools:
    def __init__(self, calls: BackgroundCalls) -> None:
        self._calls = calls
        self._calls_by_name: Running = {}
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

    async def answer(self, scope: Scope, receive: Receive, send: Send, client: Client) -> None:
        exchange = scope["exchange"] = _Exchange(scope, receive, send, client, self._calls_by_name)
        try:
            await self._manager.handle_request(scope, exchange.receive, exchange.send)
        finally:
            exchange.end()

    async def _list_tools(
        self, context: ServerRequestContext[Any, Any], params: object
    ) -> types.ListToolsResult:
        client = _exchange(context).client
        return listing(tool for tool in REMOTE_TOOLS.values() if client.may(tool.command.method))

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        exchange = _exchange(context)
        try:
            tool = find_tool(params.name, REMOTE_TOOLS)
            keywords = keywords_for(tool, params.arguments or {})
            session = exchange.client.session(keywords.pop("agent", None))
        except InboxError as error:
            return tool_result(error)
        call = self._calls.start(session, partial(getattr(session, tool.command.method), **keywords))
        exchange.began(context.request_id, call)
        result = await await_result(context, call, keywords.get("timeout_seconds"))
        exchange.is_offered = True
        return result


def _exchange(context: ServerRequestContext[Any, Any]) -> _Exchange:
    assert context.request is not None
    exchange: _Exchange = context.request.scope["exchange"]
    return exchange

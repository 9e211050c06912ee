"""The server on stdin and stdout, on the official SDK."""

from __future__ import annotations

import asyncio
import os
import signal
from contextlib import suppress
from functools import partial
from typing import Any, cast

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.server.stdio import stdio_server

from inbox import __version__
from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._api.names import saved_name
from inbox._api.session import Session
from inbox._commands.environment import given_lease, run_method
from inbox._errors import InboxError
from inbox._mcp.arguments import find_tool, keywords_for
from inbox._mcp.calls import Calls
from inbox._mcp.handlers import INSTRUCTIONS, await_result, listing, tool_result
from inbox._mcp.project import project_root, refuse_files_without_project
from inbox._mcp.tools import local_tools
from inbox._mcp.wire import Wire
from inbox._model import OUTPUT_BUDGET_BYTES

# How long answers that are on their way get, once the client has gone.
_DRAIN_SECONDS = 1


def serve(inbox: Inbox) -> None:
    """Returns when the client has gone."""
    calls = Calls()
    try:
        anyio.run(_Handlers(inbox, calls).run)
    finally:
        calls.finish()


class _Handlers:
    def __init__(self, inbox: Inbox, calls: Calls) -> None:
        self.inbox, self.calls = inbox, calls
        self.folder = os.getcwd()
        self.root = project_root(self.folder)
        # On a server the name comes from the token, and the server need not be up yet.
        self.is_remote = is_server(inbox.db)
        self.name = None if self.is_remote else inbox.agent

    async def run(self) -> None:
        server: Server[Any] = Server(
            "inbox",
            version=__version__,
            instructions=INSTRUCTIONS + (f" You are {self.name}." if self.name else ""),
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
        )
        with anyio.CancelScope() as serving:

            def wind_up() -> None:
                serving.deadline = min(serving.deadline, asyncio.get_running_loop().time() + _DRAIN_SECONDS)

            wire = Wire(self.calls, wind_up)
            with suppress(NotImplementedError):  # Windows
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, wire.hang_up)
            stream = cast("anyio.AsyncFile[str]", wire)
            async with stdio_server(stream, stream) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

    async def list_tools(self, context: object, params: object) -> types.ListToolsResult:
        return listing(local_tools(bool(given_lease())).values())

    async def call_tool(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            tool = find_tool(params.name, local_tools(bool(given_lease())))
            keywords = keywords_for(tool, params.arguments or {})
            refuse_files_without_project(self.root, tool, keywords)
            session = self._session(keywords.pop("agent", None))
            work = partial(run_method, session, tool.command, keywords)
            call = self.calls.start(context.request_id, session, work)
        except InboxError as error:
            return tool_result(error)
        try:
            result = await await_result(context, call, keywords.get("timeout_seconds"))
            if call.is_abandoned:
                await anyio.sleep_forever()  # the SDK is about to cancel this too
        except BaseException:
            self.calls.cancel(context.request_id)
            raise
        self.calls.offer(context.request_id)
        return result

    def _session(self, agent: str | None) -> Session:
        return Session(
            self.inbox,
            agent=agent if agent is not None or self.is_remote else self.name or saved_name(self.folder),
            deferred=True,
            budget=OUTPUT_BUDGET_BYTES,
            folder=self.folder,
            file_root=self.root,
            lease=given_lease(),
        )

"""The server, on the official SDK."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import time
from contextlib import suppress
from functools import partial
from typing import Any, cast

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.server.stdio import stdio_server

from inbox import __version__
from inbox._api.inbox import Inbox
from inbox._api.names import saved_name
from inbox._api.session import Session
from inbox._commands.environment import runner_job
from inbox._errors import InboxError
from inbox._mcp import results
from inbox._mcp.arguments import find_tool, keywords_for
from inbox._mcp.calls import Calls, ToolCall
from inbox._mcp.project import project_root, refuse_files_without_project
from inbox._mcp.tools import TOOLS
from inbox._mcp.wire import Wire
from inbox._model import OUTPUT_BUDGET_BYTES

_PROGRESS_SECONDS = 2
# How long answers that are on their way get, once the client has gone.
_DRAIN_SECONDS = 1
_INSTRUCTIONS = (
    "Hands work between agents as threads. A worker: claim, update as it goes, ask when blocked, "
    "read between steps, then done or fail. A leader: send, then read with wait and reply until no thread "
    "is open. A result with `nothing` is no failure: follow its hint. Lost? Call status."
)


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

    async def run(self) -> None:
        server: Server[Any] = Server(
            "inbox",
            version=__version__,
            instructions=_INSTRUCTIONS + (f" You are {self.inbox.agent}." if self.inbox.agent else ""),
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
        tools = [types.Tool.model_validate(tool.definition()) for tool in TOOLS.values()]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            tool = find_tool(params.name)
            keywords = keywords_for(tool, params.arguments or {})
            refuse_files_without_project(self.root, tool, keywords)
            session = self._session(keywords.pop("agent", None))
            work = partial(getattr(session, tool.command.method), **keywords)
            call = self.calls.start(context.request_id, session, work)
        except InboxError as error:
            return _result(results.refusal(error))
        try:
            await _report_progress(context, call, keywords.get("timeout_seconds"))
            if call.is_abandoned:
                await anyio.sleep_forever()  # the SDK is about to cancel this too
            result = _result(call.answer.result())
        except BaseException:
            self.calls.cancel(context.request_id)
            raise
        call.is_offered = True
        return result

    def _session(self, agent: str | None) -> Session:
        return Session(
            self.inbox,
            agent=(self.inbox.agent or saved_name(self.folder)) if agent is None else agent,
            deferred=True,
            budget=OUTPUT_BUDGET_BYTES,
            folder=self.folder,
            file_root=self.root,
            job=runner_job(),
        )


async def _report_progress(
    context: ServerRequestContext[Any, Any], call: ToolCall, total: float | None
) -> None:
    """Until the call has its answer. Clients give up on a call that stays silent."""
    start = time.monotonic()
    while not (await asyncio.wait([call.answer], timeout=_PROGRESS_SECONDS))[0]:
        waited = round(time.monotonic() - start, 1)
        known_total = total if total is not None and waited <= total < float("inf") else None
        await context.session.report_progress(waited, known_total, "waiting")


def _result(answer: results.Data) -> types.CallToolResult:
    # Some harnesses show a model only the text, and others only the structure.
    text = json.dumps(answer, ensure_ascii=False, separators=(",", ":"))
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=answer,
        is_error=not answer["ok"],
    )

"""`/mcp`: the MCP tools over streamable HTTP. It keeps no session, so any server can take any request."""

from __future__ import annotations

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from inbox._access.gate import Gate
from inbox._access.identity import Identity
from inbox._access.line import ServedSession
from inbox._api.background import BackgroundCalls
from inbox._api.door import RULES
from inbox._input import values
from inbox._input.caller import Caller
from inbox._model import OUTPUT_BUDGET_BYTES
from inbox._server.bodies import within_limits

if TYPE_CHECKING:
    from inbox._mcp.http import HttpTools


class _Client:
    def __init__(self, gate: Gate, identity: Identity) -> None:
        self._gate, self._identity, self.key = gate, identity, identity.hash

    def session(self, agent: str | None) -> ServedSession:
        caller = Caller(values.optional_name(agent, "agent"), budget=OUTPUT_BUDGET_BYTES)
        return ServedSession(self._gate.line(self._identity, caller, deferred=True))

    def may(self, name: str) -> bool:
        return name in RULES and self._identity.role in RULES[name].right.roles


class McpRoute:
    def __init__(self, gate: Gate, calls: BackgroundCalls) -> None:
        self._gate, self._calls = gate, calls
        self._tools: HttpTools | None = None
        self._starting = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        receive = await within_limits(Request(scope, receive))
        await (await self._started()).answer(scope, receive, send, _Client(self._gate, scope["identity"]))

    async def _started(self) -> HttpTools:
        async with self._starting:
            if self._tools is None:
                # The SDK takes a second and 40 MB to load, which a server without MCP clients is spared.
                module = await asyncio.to_thread(import_module, "inbox._mcp.http")
                self._tools = await module.HttpTools.start(self._calls)
        assert self._tools is not None
        return self._tools

    async def close(self) -> None:
        if self._tools is not None:
            await self._tools.close()

"""Clients of a real `inbox mcp` process: the official one, and a bare one that can misbehave."""

import json
import os
from contextlib import ExitStack

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from support import INBOX, PATIENCE

GENERATIONS = {"2026-07-28": "auto", "2025-11-25": "legacy"}


class Official:
    """The SDK's client, for tests that are not async. `client("send", to=…)` returns `data`."""

    def __init__(self, db, folder, *words, generation="2026-07-28", env=None, token=None):
        """With `token`, `db` is a server's URL."""
        arguments = [*(["--db", db] if db else []), "mcp", *map(str, words)]
        server = StdioServerParameters(
            command=INBOX, args=arguments, cwd=folder, env={**os.environ, **(env or {})}
        )
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            if token:
                http = httpx2.AsyncClient(
                    headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=PATIENCE
                )
                stack.enter_context(self._portal.wrap_async_context_manager(http))
                server = streamable_http_client(f"{db}/mcp", http_client=http)
            client = Client(server, mode=GENERATIONS[generation])
            self.client = stack.enter_context(self._portal.wrap_async_context_manager(client))
            self.close = stack.pop_all().close
        assert self.client.protocol_version == generation

    def tools(self):
        listed = self._portal.call(self.client.list_tools).tools
        return {tool.name: tool.model_dump(by_alias=True, exclude_none=True) for tool in listed}

    def start(self, tool, /, progress=None, **arguments):
        """A future of the answer; cancelling it cancels the call."""

        async def report(*figures):
            progress.append(figures)

        async def call():
            result = await self.client.call_tool(
                tool, arguments, progress_callback=None if progress is None else report
            )
            assert json.loads(result.content[0].text) == result.structured_content
            assert result.is_error == (not result.structured_content["ok"])
            return result.structured_content

        return self._portal.start_task_soon(call)

    def answer(self, tool, /, **arguments):
        return self.start(tool, **arguments).result(PATIENCE)

    def __call__(self, tool, /, **arguments):
        answer = self.answer(tool, **arguments)
        assert "data" in answer, answer
        return answer["data"]

    def error(self, code, tool, /, **arguments):
        answer = self.answer(tool, **arguments)
        assert not answer["ok"] and answer["error"]["code"] == code, answer
        assert answer["error"]["message"] and answer["error"]["hint"]
        return answer["error"]


class Bare:
    """Writes and reads the lines itself."""

    def __init__(self, cli, *words):
        self.process = cli.start("mcp", *words, json=False)
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        self.write(id=0, method="initialize", params=hello)
        assert self.read()["result"]["serverInfo"]["name"] == "inbox"
        self.write(method="notifications/initialized")

    def write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def call(self, request_id, tool, **arguments):
        self.write(id=request_id, method="tools/call", params={"name": tool, "arguments": arguments})

    def cancel(self, request_id):
        self.write(method="notifications/cancelled", params={"requestId": request_id})

    def read(self):
        return json.loads(self.process.stdout.readline())

    def exit_code(self):
        code = self.process.wait(PATIENCE)
        assert b"Traceback" not in self.process.stderr.read()
        return code

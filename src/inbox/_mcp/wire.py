"""Stdin and stdout for the SDK's transport, which does not say whether an answer was really written."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import anyio.to_thread

from inbox._mcp.calls import Calls


class Wire:
    def __init__(self, calls: Calls, on_hang_up: Callable[[], None]) -> None:
        self._calls, self._on_hang_up = calls, on_hang_up
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._is_open = True
        self._stdout = sys.stdout.fileno()
        # A blocked read cannot be interrupted, so it gets a thread that the exit does not wait for.
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True).start()

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has ended
            with suppress(OSError), open(sys.stdin.fileno(), "rb", closefd=False) as stdin:
                for line in stdin:
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self.hang_up)

    def hang_up(self) -> None:
        """The client is gone or going: no call is answered from now on."""
        self._is_open = False
        self._calls.abandon_all()
        self._lines.put_nowait(b"")
        self._on_hang_up()

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := (await self._lines.get()).decode(errors="replace"):
            # The SDK ignores a cancellation once the answer is queued, but the client will drop that answer.
            if "cancelled" in line:
                match _parsed(line):
                    case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                        self._calls.cancel(request_id)
            yield line

    async def write(self, line: str) -> None:
        message = _parsed(line) or {}
        call = None if "method" in message else self._calls.leaving(message.get("id"))
        if call and (call.is_abandoned or not self._is_open):
            call.abandon()  # a claim goes back, so its answer must not be seen
            return
        went_out = False
        try:
            await anyio.to_thread.run_sync(self._write_all, line.encode(), abandon_on_cancel=True)
            went_out = True
        except OSError:
            self.hang_up()
        finally:
            if call and went_out and "result" in message:
                call.taken()
            elif call:
                call.abandon()

    def _write_all(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            view = view[os.write(self._stdout, view) :]

    async def flush(self) -> None:
        """Nothing is buffered."""


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None

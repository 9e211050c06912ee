"""What the server on stdio and the one on HTTP share."""

from __future__ import annotations

import asyncio
import json
import os
import time
import traceback
from collections.abc import Iterable
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext

from inbox._api.background import BackgroundCall
from inbox._errors import InboxError, InvalidState, internal_error
from inbox._mcp import results
from inbox._mcp.tools import Tool

_PROGRESS_SECONDS = 2
INSTRUCTIONS = (
    "Hands work between agents as threads. A worker: claim, update as it goes, ask when blocked, "
    "read between steps, then done or fail. A reviewer: claim, then approve or reject. A leader: send, then "
    "read with wait and reply until no thread is open. Every tool that writes a message takes send's content "
    "arguments. A result with `nothing` is no failure: follow its hint. Lost? Call status."
)


def listing(tools: Iterable[Tool]) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[types.Tool.model_validate(tool.definition()) for tool in tools])


async def await_result(
    context: ServerRequestContext[Any, Any], call: BackgroundCall, total: float | None
) -> types.CallToolResult:
    """Reports progress until the call has its answer, since clients give up on a call that stays silent."""
    start = time.monotonic()
    while not (await asyncio.wait([call.outcome], timeout=_PROGRESS_SECONDS))[0]:
        waited = round(time.monotonic() - start, 1)
        known_total = total if total is not None and waited <= total < float("inf") else None
        await context.session.report_progress(waited, known_total, "waiting")
    return tool_result(
        InvalidState("the call was cancelled", "Make it again.")
        if call.is_abandoned
        else call.outcome.result()
    )


def tool_result(outcome: Any) -> types.CallToolResult:
    if isinstance(outcome, Exception) and not isinstance(outcome, InboxError):
        if os.environ.get("INBOX_DEBUG") == "1":
            traceback.print_exception(outcome)
        outcome = internal_error(outcome)
    answer = results.refusal(outcome) if isinstance(outcome, InboxError) else results.answer(outcome)
    # Some harnesses show a model only the text, and others only the structure.
    text = json.dumps(answer, ensure_ascii=False, separators=(",", ":"))
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text)],
        structured_content=answer,
        is_error=not answer["ok"],
    )

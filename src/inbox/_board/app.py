"""The routes, and what a fault looks like."""

from __future__ import annotations

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from inbox._board import actions, downloads, needs, pages
from inbox._board.faults import as_refusal
from inbox._board.live import Pulse
from inbox._board.rendering import Visitor, inbox_of, refusal
from inbox._errors import InboxError, InvalidInput, NotFound


def make_app(visitor_of: Callable[[Request], Visitor], pulse: Pulse) -> Starlette:
    """Build the board. It lets everyone in, so put a `SignIn` in front of it."""

    async def events(request: Request) -> Response:
        inbox = inbox_of(request)

        async def check_access() -> None:
            await request.state.check_session()
            await run_in_threadpool(inbox.board_position)

        stream = pulse.stream(check_access)
        return StreamingResponse(stream, media_type="text/event-stream", headers={"x-accel-buffering": "no"})

    app = Starlette(
        routes=[
            Route("/", pages.home),
            Route("/threads", pages.threads),
            Route("/threads/{thread}", pages.thread),
            Route("/threads/{thread}/diff", pages.diff),
            Route("/threads/{thread}/log", downloads.log),
            Route("/threads/{thread}/{message}/{part}", downloads.message_part),
            Route("/runs", pages.runs),
            # A run's name may be any text, such as "..", so it cannot be part of a path.
            Route("/run", pages.run),
            Route("/landing", pages.landing),
            Route("/checks", pages.checks),
            Route("/checks/{check}", pages.check),
            Route("/checks/{check}/output", downloads.check_output),
            Route("/red", pages.red),
            Route("/agents", pages.agents),
            Route("/new", pages.new_task),
            Route("/artifacts/{artifact}", downloads.artifact),
            Route("/actions/{action}", actions.act, methods=["POST"]),
            Route("/failures", needs.set_failures_aside, methods=["POST"]),
            Route("/resume", needs.resume, methods=["POST"]),
            Route("/events", events),
        ],
        exception_handlers=dict.fromkeys((InboxError, HTTPException, Exception), _explain),
    )
    app.state.visitor_of = visitor_of
    return app


def _explain(request: Request, fault: Exception) -> Response:
    if isinstance(fault, HTTPException):
        if fault.status_code in (404, 405):
            return refusal(request, NotFound("there is no such page", "Pick one from the bar above."))
        return refusal(request, InvalidInput(fault.detail, "Shorten the text and send it again."))
    return refusal(request, as_refusal(fault))

"""What needs the person in charge. Every page carries it, for the tab's title and for notifications."""

from __future__ import annotations

import re

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from inbox._board.actions import accepted
from inbox._board.rendering import inbox_of, inbox_tag
from inbox._model import CLOSED, DEFAULT_LIMIT, Thread
from inbox._results import Need, Pause

_YEAR_SECONDS = 365 * 86400
# A cookie holds 4 KB. The oldest ranges are dropped first, so their failures show again.
_MOST_RANGES = 80


class Needs:
    def __init__(self, request: Request, limit: int = DEFAULT_LIMIT) -> None:
        aside = _ranges(request.cookies.get(_cookie(request), ""))
        # One snapshot: a count that ran ahead of its list would raise two notifications for one question.
        overview = inbox_of(request).board_overview([place for each in aside for place in each], limit)
        self.position, self.items, self.counts = overview.position, overview.items, overview.counts
        self.totals, self.pauses, self.failure_places = (
            overview.totals,
            overview.pauses,
            overview.failure_places,
        )
        self.set_aside = self.totals["failed"] - self.counts["failed"]
        self.total = sum(self.counts.values()) + len(self.pauses)

    def of(self, reason: str) -> list[Need]:
        return [item for item in self.items if item.reason == reason]

    def holding_up(self, thread: Thread) -> list[Pause]:
        return [each for each in self.pauses if _holds_up(each, thread)]

    def of_run(self, run: str, threads: list[Thread]) -> list[Pause]:
        """Return a run's own pause, and those that hold up these threads of it."""
        held = [each for thread in threads for each in self.holding_up(thread)]
        return [each for each in self.pauses if (each.scope, each.name) == ("run", run) or each in held]

    def pool_to_resume(self, pause: Pause) -> str | None:
        """Return the pool whose resuming ends this pause. One that was paused by hand has its own button."""
        if pause.scope == "pool":
            return pause.name
        by_hand = {each.name for each in self.pauses if each.scope == "pool"}
        return next(
            (each for each in _queues(pause) if pause.reason == "outage" and each not in by_hand), None
        )


def _holds_up(pause: Pause, thread: Thread) -> bool:
    if pause.scope == "branch":
        # Work goes on meanwhile, and so do the lander's tries, but none of it can end.
        return pause.name == thread.land and thread.status not in CLOSED
    if thread.status != "pending":
        return False
    if pause.scope == "run":
        return pause.name == thread.run_id
    return thread.step != "land" and (thread.pool or thread.assigned_to) in _queues(pause)


def _queues(pause: Pause) -> list[str]:
    return pause.name.split(",") if pause.scope == "runner" else [pause.name]


async def resume(request: Request) -> Response:
    pool = str((await request.form()).get("pool", ""))
    result = await run_in_threadpool(lambda: inbox_of(request).resume(pool=pool))
    return accepted(request, "Resumed." if result.changed else "That pause had already ended.", "/")


async def set_failures_aside(request: Request) -> Response:
    """Remember in this browser which failures were on the page. A form without any shows them all again."""
    shown = _ranges(str((await request.form()).get("through", "")))
    response = accepted(request, "Set aside. They are still under Threads." if shown else "", "/")
    merged: list[list[int]] = []
    for first, last in sorted(shown and shown + _ranges(request.cookies.get(_cookie(request), ""))):
        if merged and first <= merged[-1][1] + 1:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    value = ".".join(f"{first}-{last}" for first, last in merged[-_MOST_RANGES:])
    response.set_cookie(_cookie(request), value, _YEAR_SECONDS if value else 0, httponly=True)
    return response


def _cookie(request: Request) -> str:
    return f"inbox_aside_{inbox_tag(request)}"


def _ranges(text: str) -> list[tuple[int, int]]:
    found = re.findall(r"\b([0-9]{1,19})-([0-9]{1,19})\b", text)
    return [(int(first), int(last)) for first, last in found if int(first) <= int(last) < 2**63]

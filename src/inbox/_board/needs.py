"""What needs the person in charge. Every page carries it, for the tab's title and for notifications."""

from __future__ import annotations

import zlib
from datetime import UTC, datetime, timedelta

from starlette.requests import Request
from starlette.responses import Response

from inbox._board.actions import accepted
from inbox._board.rendering import inbox_of
from inbox._model import DEFAULT_LIMIT, Attention

_YEAR_SECONDS = 365 * 86400


class Needs:
    def __init__(self, request: Request, limit: int = DEFAULT_LIMIT) -> None:
        inbox = inbox_of(request)
        # Read first, so that a change made while the page is drawn leads to another update.
        self.position = inbox.latest_event_id()
        self.status = inbox.status(limit=limit)
        aside_through = _microseconds(request.cookies.get(_cookie(request), ""))
        self.counts = inbox.attention_counts(aside_through)
        self.total = sum(self.counts.values())
        self.set_aside = max(self.status.counts["failed"] - self.counts["failed"], 0)
        self.items = [
            item
            for item in self.status.attention
            if item.reason != "failed" or _microseconds(item.since) > aside_through
        ]

    def of(self, reason: str) -> list[Attention]:
        return [item for item in self.items if item.reason == reason]


async def set_failures_aside(request: Request) -> Response:
    """A failed thread stays failed, so this browser remembers up to when its user has seen them."""
    through = str((await request.form()).get("through", ""))
    response = accepted(request, "Set aside. They are still under Threads." if through else "", "/")
    remembered = _YEAR_SECONDS if _microseconds(through) else 0
    response.set_cookie(_cookie(request), through if remembered else "", remembered, httponly=True)
    return response


def _cookie(request: Request) -> str:
    return f"inbox_seen_{zlib.crc32(inbox_of(request).db.encode(errors='replace')):x}"


def _microseconds(timestamp: str) -> int:
    try:
        return (datetime.fromisoformat(timestamp) - datetime.fromtimestamp(0, UTC)) // timedelta(
            microseconds=1
        )
    except (TypeError, ValueError):
        return 0

"""What needs the person in charge. Every page carries it, for the tab's title and for notifications."""

from __future__ import annotations

import re

from starlette.requests import Request
from starlette.responses import Response

from inbox._board.actions import accepted
from inbox._board.rendering import inbox_of, inbox_tag
from inbox._model import DEFAULT_LIMIT, Attention

_YEAR_SECONDS = 365 * 86400
# A cookie holds 4 KB. The oldest ranges are dropped first, so their failures show again.
_MOST_RANGES = 80


class Needs:
    def __init__(self, request: Request, limit: int = DEFAULT_LIMIT) -> None:
        inbox = inbox_of(request)
        # Read first, so that a change made while the page is drawn leads to another update.
        self.position = inbox.board_position()
        self.status = inbox.status(limit=limit)
        aside = _ranges(request.cookies.get(_cookie(request), ""))
        self.failures = inbox.board_failures([place for each in aside for place in each], limit)
        self.set_aside = max(self.status.counts["failed"] - self.failures.count, 0)
        self.items = [item for item in self.status.attention if item.reason != "failed"] + self.failures.items
        counted = {**inbox.board_attention_counts(), "failed": self.failures.count}
        # A list that is whole is its own count. `counted` was read later, and a count that ran ahead of
        # its list would raise two notifications for one question.
        listed = {reason: len(self.of(reason)) for reason in counted}
        self.counts = {
            reason: count if count < limit else max(count, counted[reason])
            for reason, count in listed.items()
        }
        self.total = sum(self.counts.values())

    def of(self, reason: str) -> list[Attention]:
        return [item for item in self.items if item.reason == reason]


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

"""Each attempt at a thread, as the event log tells it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from inbox._core.rows import from_json, timestamp
from inbox._core.view import View
from inbox._model import HELD, SYSTEM, Record

if TYPE_CHECKING:
    from inbox._store import Row

_EVENTS = """
    SELECT e.thread_id, e.type, e.agent, e.status, e.created_at, m.kind, m.to_agent,
        CASE WHEN e.agent = 'inbox' THEN m.payload END AS payload
    FROM events e LEFT JOIN messages m ON m.event_id = e.event_id
    WHERE e.thread_id IN ({}) ORDER BY e.event_id"""


class Span(Record):
    """A stretch of an attempt, in microseconds since 1970.

    `state` is `working`, `waiting` (for an answer) or `silent` (from the last sign of life to a lapse).
    """

    state: str
    start: int
    end: int


class Tenure(Record):
    """`outcome` is the type of the event that ended it, or None while it lasts."""

    thread_id: str
    agent: str
    started_at: str
    spans: list[Span]
    outcome: str | None

    def seconds(self, state: str) -> float:
        return sum(span.end - span.start for span in self.spans if span.state == state) / 1e6


def attempts(view: View, thread_ids: Sequence[str]) -> dict[str, list[Tenure]]:
    """Return the attempts at each thread, the oldest first."""
    found: dict[str, list[Tenure]] = {thread_id: [] for thread_id in thread_ids}
    last_acted: dict[str, int] = {}  # the holder, by thread
    for event in view.all_in(_EVENTS, thread_ids):
        thread_id, at = event["thread_id"], event["created_at"]
        so_far = found[thread_id]
        if event["type"] == "claimed":
            spans = [Span(state="working", start=at, end=max(at, view.now))]
            so_far.append(
                Tenure(
                    thread_id=thread_id,
                    agent=event["agent"],
                    started_at=timestamp(at),
                    spans=spans,
                    outcome=None,
                )
            )
        elif so_far:
            _apply(so_far[-1], event, view.now, last_acted[thread_id])
        if so_far and event["agent"] == so_far[-1].agent:
            last_acted[thread_id] = at
    return found


def _apply(attempt: Tenure, event: Row, now: int, last_acted: int) -> None:
    at, span = event["created_at"], attempt.spans[-1]
    if attempt.outcome is not None:
        is_late_result = event["agent"] == attempt.agent and event["type"] in ("done", "handed_in")
        if attempt.outcome == "expired" and is_late_result:
            attempt.outcome, span.end = event["type"], at
            span.state = "working" if span.state == "silent" else span.state
    elif event["status"] not in HELD:
        attempt.outcome, span.end = event["type"], at
        if event["agent"] == SYSTEM and event["type"] in ("expired", "failed"):
            attempt.outcome = "expired"
            if span.state == "working":
                span.end = min(max(span.start, last_acted, _silent_since(event)), at)
                attempt.spans.append(Span(state="silent", start=span.end, end=at))
    elif (state := _state_after(event, attempt.agent, span.state)) != span.state:
        span.end = at
        attempt.spans.append(Span(state=state, start=at, end=max(at, now)))


def _silent_since(lapse: Row) -> int:
    """Return when the lease was last renewed, or 0: a lander's lapse, or an old one, does not say."""
    since = from_json(lapse["payload"] or "{}").get("silent_since")
    return round(datetime.fromisoformat(since).timestamp() * 1e6) if since else 0


def _state_after(event: Row, holder: str, before: str) -> str:
    # The wait is over once the answer is there, however late the holder picks it up.
    answered = event["kind"] == "answer" and event["to_agent"] == holder
    waits_on = before == "waiting" and event["status"] == "blocked" and not answered
    return "waiting" if event["type"] == "blocked" or waits_on else "working"

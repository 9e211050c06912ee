"""What has happened on a thread: its conversation, and each attempt at it as the event log tells it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from inbox._core.rows import View, timestamp
from inbox._input import values
from inbox._model import HELD, Message, Thread

if TYPE_CHECKING:
    from inbox._store import Row

_MOST_RELATED = 50


@dataclass
class Span:
    """A stretch of an attempt, in microseconds since 1970."""

    waiting: bool  # for an answer
    start: int
    end: int


@dataclass
class Attempt:
    agent: str
    started_at: str
    spans: list[Span] = field(default_factory=list)
    # The type of the event that ended it, or None while it lasts.
    outcome: str | None = None

    def seconds(self, waiting: bool) -> float:
        return sum(span.end - span.start for span in self.spans if span.waiting == waiting) / 1e6


@dataclass
class Conversation:
    thread: Thread
    messages: list[Message]  # the opening task, then the latest ones
    left_out: int
    open_questions: list[Message]
    cannot_start: bool


@dataclass
class Relations:
    dependencies: list[Thread]
    dependents: list[Thread]
    dependent_count: int


def conversation(view: View, thread_id: str, last: int, cut_after: int) -> Conversation:
    """Bodies come with at most one character more than `cut_after`."""
    thread = view.thread(values.label(thread_id, "the thread's id"))
    rows = view.all(
        "SELECT event_id, awaited FROM messages WHERE thread_id = ? ORDER BY event_id", (thread.thread_id,)
    )
    shown = [row["event_id"] for row in rows[:1] + rows[1:][-last:]]
    asked = [row["event_id"] for row in rows if row["awaited"]]
    return Conversation(
        view.record(thread),
        view.messages_at(shown, cut_after),
        len(rows) - len(shown),
        view.messages_at(asked, cut_after),
        thread.stage == "stuck",
    )


def relations(view: View, thread: Thread) -> Relations:
    """The first few on either side."""
    rows = view.all("SELECT thread_id FROM dependencies WHERE depends_on = ?", (thread.thread_id,))
    dependents = view.threads_by_id([row["thread_id"] for row in rows[:_MOST_RELATED]])
    return Relations(
        view.records(view.threads_by_id(thread.depends_on[:_MOST_RELATED])),
        view.records(sorted(dependents, key=lambda each: each.seq)),
        len(rows),
    )


def attempts(view: View, thread_ids: Sequence[str]) -> dict[str, list[Attempt]]:
    found: dict[str, list[Attempt]] = {thread_id: [] for thread_id in thread_ids}
    for event in view.all_in(
        "SELECT e.thread_id, e.type, e.agent, e.status, e.created_at, m.kind, m.to_agent FROM events e "
        "LEFT JOIN messages m ON m.event_id = e.event_id WHERE e.thread_id IN ({}) ORDER BY e.event_id",
        thread_ids,
    ):
        _apply(found[event["thread_id"]], event, view.now)
    return found


def _apply(so_far: list[Attempt], event: Row, now: int) -> None:
    at = event["created_at"]
    if event["type"] == "claimed":
        so_far.append(Attempt(event["agent"], timestamp(at), [Span(False, at, max(at, now))]))
        return
    if not so_far:
        return
    attempt = so_far[-1]
    span = attempt.spans[-1]
    if attempt.outcome is not None:
        if (attempt.outcome, event["type"]) == ("expired", "done"):  # handed in late
            attempt.outcome, span.end = "done", at
    elif event["status"] not in HELD:
        attempt.outcome, span.end = event["type"], at
    elif (waiting := _waits_after(event, attempt.agent, span.waiting)) != span.waiting:
        span.end = at
        attempt.spans.append(Span(waiting, at, max(at, now)))


def _waits_after(event: Row, holder: str, waited: bool) -> bool:
    # The wait is over once the answer is there, however late the holder picks it up.
    answered = event["kind"] == "answer" and event["to_agent"] == holder
    return event["type"] == "blocked" or (waited and event["status"] == "blocked" and not answered)

"""The event log, put into words."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import NamedTuple

from inbox._model import Event, Thread
from inbox._text.safe import line


class Beat(NamedTuple):
    """One line of the story. `type` is the event's, or `started` or `killed`."""

    seconds: float
    agent: str
    type: str
    key: str
    text: str


_WORDING = {
    "progress": "reports: {summary}",
    "blocked": "asks, and sleeps: {summary}",
    "resumed": "is woken by the answer",
    "done": "is done: {summary}",
    "ready": "finds it ready: all that it waited on is done",
    "expired": "requeues it: {summary}",
    "handed_in": "hands in: {summary}",
    "review_wanted": "asks the leader: {summary}",
    "approved": "approves: {summary}",
    "rejected": "rejects: {summary}",
    **dict.fromkeys(("landed", "met", "unmet"), "says: {summary}"),
}
# What a run's runner is called, by the start of its thread's key.
_ROLES = {"plan": "planner", "verify": "verifier"}


class Narrator:
    def __init__(self) -> None:
        self._began = datetime.now(UTC)
        self._answered_at: dict[str, datetime] = {}
        self._lapsed: set[str] = set()

    def seconds(self, moment: datetime | None = None) -> float:
        return round(((moment or datetime.now(UTC)) - self._began).total_seconds(), 3)

    def aside(self, agent: str, type: str, text: str, key: str = "") -> Beat:
        """Something that the demo did to a process, of which the inbox knows nothing."""
        return Beat(self.seconds(), agent, type, key, text)

    def tell(self, event: Event, thread: Thread, kind: str | None, keys: dict[str, str]) -> Beat | None:
        """`kind` is that of the event's message."""
        agent, key = event.agent, keys[thread.thread_id]
        if agent.startswith("runner-"):
            agent = _ROLES.get(key.partition("-")[0], "coder")
        elif agent.startswith("lander-"):
            agent = "lander"
        # Its hand-in has said what was done, and a lander's own steps need not be followed.
        if (event.type == "done" and thread.author) or (agent == "lander" and event.type != "landed"):
            return None
        moment, summary = datetime.fromisoformat(event.created_at), line(event.summary, 200)
        text = _WORDING.get(event.type, f"{event.type}: {{summary}}").format(summary=summary)
        if kind == "task":
            whom = f"the pool {thread.pool}" if thread.pool else thread.assigned_to
            after = " and ".join(keys.get(other, other) for other in thread.depends_on)
            text = f"sends {whom}: {summary}" + (f" (after {after})" if after else "")
        elif kind == "answer":
            text = f"answers: {summary}"
            self._answered_at[thread.thread_id] = moment
        elif event.type == "resumed" and thread.thread_id in self._answered_at:
            delay = moment - self._answered_at[thread.thread_id]
            text += f", {delay.total_seconds() * 1000:.0f} ms after it was sent"
        elif event.type == "expired":
            self._lapsed.add(thread.thread_id)
        elif event.type == "claimed":
            text = "takes it over" if thread.thread_id in self._lapsed else "claims it"
        return Beat(self.seconds(moment), agent, kind if kind == "answer" else event.type, key, text)

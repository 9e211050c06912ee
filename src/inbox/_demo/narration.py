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
}
_CODE_WORDING = {
    "sent": "plans: {summary}",
    "handed_in": "hands in: {summary}",
    "retry": "will try again: {summary}",
    "approved": "approves: {summary}",
    "rejected": "rejects: {summary}",
    "conflict": "sends it back: {summary}",
    "check_failed": "sends it back: {summary}",
    "landed": "lands it on main as {commit}",
}
_STARTS = {"runner": "starts", "reviewer": "starts the review"}
_UNTOLD_OF_CODE = ("ready", "resumed", "released", "landing", "done")
_ROLES = {"runner": "coder"}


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
        return Beat(
            self.seconds(moment),
            event.agent,
            kind if kind == "answer" else event.type,
            keys[thread.thread_id],
            text,
        )


class CodeNarrator(Narrator):
    """Calls a run's members by their roles, and leaves out what a person need not follow."""

    def tell(self, event: Event, thread: Thread, kind: str | None, keys: dict[str, str]) -> Beat | None:
        beat, role = super().tell(event, thread, kind, keys), event.agent.partition("-")[0]
        if beat is None or event.type in _UNTOLD_OF_CODE or (event.type, role) == ("claimed", "lander"):
            return None
        text = _CODE_WORDING.get(event.type) or (_STARTS.get(role) if event.type == "claimed" else None)
        facts = {"summary": line(event.summary, 200), "commit": (thread.landed_commit or "")[:12]}
        return beat._replace(agent=_ROLES.get(role, role), text=text.format(**facts) if text else beat.text)

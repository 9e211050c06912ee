"""What both demos do: start real processes, and tell what the event log shows of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

from inbox._demo.narration import Beat, Narrator
from inbox._demo.stage import Stage
from inbox._errors import NoMatchingWork, WorkFailed
from inbox._model import Event, Message, Thread

_CHECK_SECONDS = 0.2


class Outcome(NamedTuple):
    """What the work came to. `headline` and `details` are safe to print, and `facts` go into the JSON."""

    headline: str
    details: str
    facts: dict[str, Any]


class Play(ABC):
    """`pause` is the seconds between a worker's steps. With `on_board`, the user is the leader."""

    # What is about to happen, a remark on that, and the command to try next.
    title: str
    subtitle: str
    sequel: str

    def __init__(self, stage: Stage, pause: float, on_board: bool) -> None:
        self._stage, self._inbox, self._pause, self._on_board = stage, stage.inbox, pause, on_board
        self._narrator = Narrator()
        self._keys: dict[str, str] = {}
        self._cursor = 0
        self._events: list[Event] = []
        self.on_beat: Callable[[Beat], None] = lambda beat: None

    @abstractmethod
    def begin(self) -> None:
        """Starts the processes."""

    @abstractmethod
    def _react(self, event: Event, thread: Thread, message: Message | None) -> Outcome | None:
        """Plays the demo's own part in an event. Returns the outcome if that was the last."""

    def until_end(self) -> tuple[Outcome, dict[str, Any]]:
        """Returns the outcome and the JSON. On the board a failure is no end: the user can reopen it."""
        while not (outcome := self._follow()):
            pass
        return outcome, {
            **outcome.facts,
            "seconds": self._narrator.seconds(),
            "threads": self._inbox.list().to_dict()["threads"][::-1],
            "events": [event.to_dict() for event in self._events],
        }

    def _follow(self) -> Outcome | None:
        try:
            batch = self._inbox.watch(after_event=self._cursor, limit=1, timeout_seconds=_CHECK_SECONDS)
        except NoMatchingWork:
            self._stage.check()
            return None
        self._cursor, event = batch.next_event_id, batch.events[0]
        if event.thread_id is None:
            return None
        self._events.append(event)
        shown = self._inbox.show(event.thread_id, message=event.message_id)
        key = self._keys[event.thread_id] = shown.thread.key or event.thread_id
        message = shown.messages[0] if event.message_id else None
        if beat := self._narrator.tell(event, shown.thread, message.kind if message else None, self._keys):
            self.on_beat(beat)
        if event.status in ("failed", "cancelled") and not self._on_board:
            raise WorkFailed(f"the demo's task {key} is {event.status}: {event.summary}", "Run it again.")
        return self._react(event, shown.thread, message)

"""Starts the team, kills one of it at the right moment, and tells what the event log shows."""

from __future__ import annotations

import email
import os
import time
from collections.abc import Callable
from typing import Any

from inbox._demo.leader import LEADER, VICTIM, WORKERS
from inbox._demo.narration import Beat, Narrator
from inbox._demo.stage import Stage
from inbox._demo.worker import SHORT_LEASE_SECONDS
from inbox._errors import InvalidInput, NoMatchingWork, WorkFailed, quoted
from inbox._model import Event, Message

_CHECK_SECONDS = 0.2


def checked_folder(given: str | None) -> str:
    if given is None:
        return os.path.dirname(email.__file__)
    try:
        os.scandir(given).close()
        return os.path.abspath(given)
    except OSError as error:
        raise InvalidInput(
            f"cannot read the folder {quoted(given)}: {error.strerror}",
            "Name a folder that you may read, or none for part of Python's standard library.",
        ) from None


class Play:
    def __init__(self, stage: Stage, folder: str, on_beat: Callable[[Beat], None]) -> None:
        self._stage, self._inbox, self._folder, self._on_beat = stage, stage.inbox, folder, on_beat
        self._narrator = Narrator()
        self._keys: dict[str, str] = {}
        self._cursor = 0
        self._has_killed = False
        self.events: list[Event] = []

    def begin(self, pause: float, user_answers: bool) -> None:
        for name in (*WORKERS, LEADER):
            while name == LEADER and len(self._inbox.status().agents) < len(WORKERS):
                self._stage.check()
                time.sleep(0.02)
            process = self._stage.start_member(name, self._folder, pause, "user" if user_answers else LEADER)
            self._on_beat(self._narrator.aside(name, "started", f"starts as process {process}"))

    def until_report(self, may_fail: bool) -> Message:
        """With `may_fail`, a failed or cancelled thread is no end: the user can reopen it."""
        while True:
            for event in self._next_events():
                assert event.thread_id is not None
                key = self._keys[event.thread_id]
                if event.type == "done" and key == "report":
                    return self._inbox.show(event.thread_id, message=event.message_id).messages[0]
                if event.status in ("failed", "cancelled") and not may_fail:
                    raise WorkFailed(
                        f"the demo's task {key} is {event.status}: {event.summary}", "Run it again."
                    )

    def data(self, report: Message) -> dict[str, Any]:
        return {
            "folder": os.fsencode(self._folder).decode(errors="replace"),
            "seconds": self._narrator.seconds(),
            "report": report.payload_json,
            "threads": self._inbox.list().to_dict()["threads"][::-1],
            "events": [event.to_dict() for event in self.events],
        }

    def _next_events(self) -> list[Event]:
        self._stage.check()
        try:
            batch = self._inbox.watch(after_event=self._cursor, limit=1, timeout_seconds=_CHECK_SECONDS)
        except NoMatchingWork:
            return []
        self._cursor = batch.next_event_id
        events = [event for event in batch.events if event.thread_id]
        for event in events:
            self._tell(event)
        return events

    def _tell(self, event: Event) -> None:
        assert event.thread_id is not None
        self.events.append(event)
        shown = self._inbox.show(event.thread_id, message=event.message_id)
        self._keys[event.thread_id] = shown.thread.key or event.thread_id
        kind = shown.messages[0].kind if event.message_id else None
        self._on_beat(self._narrator.tell(event, shown.thread, kind, self._keys))
        if (event.type, event.agent, shown.thread.key) == (
            "progress",
            VICTIM,
            "words",
        ) and not self._has_killed:
            self._has_killed, process = True, self._stage.kill(VICTIM)
            text = (
                f"is killed in mid-task (process {process}), with {SHORT_LEASE_SECONDS} s of its lease left"
            )
            self._on_beat(self._narrator.aside(VICTIM, "killed", text))

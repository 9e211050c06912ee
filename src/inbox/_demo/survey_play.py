"""`inbox demo`: a leader and two workers analyse a folder, and one worker is killed in mid-task."""

from __future__ import annotations

import email
import os
import time

from inbox._demo.analysis import printable
from inbox._demo.leader import LEADER, VICTIM, WORKERS
from inbox._demo.play import Outcome, Play
from inbox._demo.stage import Stage
from inbox._demo.worker import SHORT_LEASE_SECONDS
from inbox._errors import InvalidInput, quoted
from inbox._model import Event, Message, Thread
from inbox._text.safe import block, line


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


class SurveyPlay(Play):
    subtitle = "They are real processes on a scratch inbox, and this is its event log."
    sequel = "inbox demo --code"

    def __init__(self, stage: Stage, pause: float, on_board: bool, folder: str) -> None:
        super().__init__(stage, pause, on_board)
        self._folder, self._has_killed = folder, False
        self.title = f"A leader and two workers analyse {printable(folder)}"

    def begin(self) -> None:
        for name in (*WORKERS, LEADER):
            while name == LEADER and len(self._inbox.status().agents) < len(WORKERS):
                self._stage.check()
                time.sleep(0.02)
            words = [
                self._inbox.db,
                name,
                self._folder,
                str(self._pause),
                "user" if self._on_board else LEADER,
            ]
            process = self._stage.start(name, "inbox._demo", *words)
            self.on_beat(self._narrator.aside(name, "started", f"starts as process {process.pid}"))

    def _react(self, event: Event, thread: Thread, message: Message | None) -> Outcome | None:
        if (event.type, event.agent, thread.key) == ("progress", VICTIM, "words") and not self._has_killed:
            self._has_killed, process = True, self._stage.kill(VICTIM)
            text = (
                f"is killed in mid-task (process {process}), with {SHORT_LEASE_SECONDS} s of its lease left"
            )
            self.on_beat(self._narrator.aside(VICTIM, "killed", text))
        if not (message and (event.type, thread.key) == ("done", "report")):
            return None
        facts = {"folder": os.fsencode(self._folder).decode(errors="replace"), "report": message.payload_json}
        return Outcome(f"Report: {line(message.summary)}", block(message.body), facts)

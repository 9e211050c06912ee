"""How a runner or a lander waits for a database that is away, and how it is told to stop."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from inbox._errors import InboxError, StorageError
from inbox._text.safe import line

T = TypeVar("T")

# A storage error that is not known to pass, such as a commit in doubt, gets this many more tries.
_DOUBTFUL_TRIES = 3
# How long one that was told to stop still waits for its database.
_PARTING_SECONDS = 10.0


class Patience:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._away = say, False
        # Set in this order: hand the threads back; wait for nothing any more.
        self.stopping, self.hurry = threading.Event(), threading.Event()

    def call(self, call: Callable[[], T], wanted: Callable[[], bool] = lambda: True) -> T:
        """Repeat `call`, which must be safe to repeat, until the database is back or it is not `wanted`."""
        pause, doubts, give_up_at = 0.05, 0, float("inf")
        while True:
            try:
                result = call()
            except InboxError as error:
                if self.stopping.is_set():
                    give_up_at = min(give_up_at, time.monotonic() + _PARTING_SECONDS)
                doubts += not error._transient
                may_pass = error._transient or (isinstance(error, StorageError) and doubts <= _DOUBTFUL_TRIES)
                if not may_pass or not wanted() or time.monotonic() > give_up_at or self.hurry.wait(pause):
                    raise
                if not self._away:
                    self._away = True
                    self._say(f"waiting for the database: {line(error.message)}")
                pause = min(pause * 2, 1.0)
            else:
                if self._away:
                    self._away = False
                    self._say("the database is back")
                return result

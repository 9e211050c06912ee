"""What runners, landers and runs share: how one starts and stops, and waits for a database that is away."""

from __future__ import annotations

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from inbox._crew.events import News, Tell, Tone
from inbox._errors import InboxError, StorageError

T = TypeVar("T")

# A storage error that is not known to pass, such as a commit in doubt, gets this many more tries.
_DOUBTFUL_TRIES = 3
# How long one that was told to stop still waits for its database.
_PARTING_SECONDS = 10.0


class Service(ABC):
    """Works in a thread of its own, so that a program can hold several. It installs no signal handlers."""

    def __init__(self, tell: Tell) -> None:
        self.tell = tell
        # Set in this order: hand the threads back; wait for nothing any more.
        self.stopping, self.hurrying = threading.Event(), threading.Event()
        self.reason = "stopped"
        self.fault: Exception | None = None
        self._ended = threading.Event()
        self._is_away = False

    @abstractmethod
    def _serve(self) -> None:
        """Do the work, until it is over or `stopping` is set. Set `reason` unless it was stopped."""

    @abstractmethod
    def _wake(self) -> None:
        """End the waits of `_serve`, once it has been told to stop. Called from any thread."""

    def start(self, on_end: Callable[[], None] = lambda: None) -> None:
        threading.Thread(target=self._run, args=[on_end], daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        """Returns whether it has ended."""
        return self._ended.wait(seconds)

    def join(self) -> None:
        """Waits for its end. Raises the fault that ended it, if one did."""
        self.wait()
        if self.fault:
            raise self.fault

    def stop(self, fault: Exception | None = None) -> None:
        """End its commands and hand their threads back. Safe from any thread."""
        self.fault = self.fault or fault
        self.stopping.set()
        self._wake()

    def hurry(self) -> None:
        """Stop, and wait neither for commands nor for the database."""
        self.hurrying.set()
        self.stop()

    def _run(self, on_end: Callable[[], None]) -> None:
        try:
            self._serve()
        except Exception as error:
            if not (isinstance(error, InboxError) and self.stopping.is_set()):
                self.fault = self.fault or error
        finally:
            self._ended.set()
            on_end()

    def patiently(self, call: Callable[[], T], wanted: Callable[[], bool] = lambda: True) -> T:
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
                if not may_pass or not wanted() or time.monotonic() > give_up_at or self.hurrying.wait(pause):
                    raise
                if not self._is_away:
                    self._is_away = True
                    self.tell(News(f"waiting for the database: {error.message}", Tone.WARNING))
                pause = min(pause * 2, 1.0)
            else:
                if self._is_away:
                    self._is_away = False
                    self.tell(News("the database is back"))
                return result

    def until_stopped(self, call: Callable[[], T]) -> T:
        """Like `patiently`, for a call that is pointless once the service stops."""
        return self.patiently(call, lambda: not self.stopping.is_set())

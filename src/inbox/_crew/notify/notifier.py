"""Delivers notices in the background, each at least once.

Each destination has its own place and its own Python thread, so one that fails or hangs delays no other.
They poll, and hold no transaction while they send, so no writer ever waits for them.
"""

from __future__ import annotations

import hashlib
import threading
import time
from collections.abc import Sequence

from inbox._api.inbox import Inbox
from inbox._api.records import Needs
from inbox._api.session import Session
from inbox._crew.events import News, Tell, Tone
from inbox._crew.notify.destinations import Destination
from inbox._crew.notify.notices import notice_of
from inbox._crew.service import Service
from inbox._errors import InboxError
from inbox._text.safe import line

POLL_SECONDS = 1.0
# A burst is over once a look finds nothing more, or after this many looks.
_MOST_LOOKS_AT_BURST = 10
_LONGEST_RETRY_SECONDS = 300


class Notifier(Service):
    """Once it is told to stop, it tries once more to send what is new. A restart sends the rest.

    So one that is stopped before it starts makes a single attempt.
    """

    def __init__(
        self,
        inbox: Inbox,
        destinations: Sequence[Destination],
        tell: Tell,
        *,
        run: str | None = None,
    ) -> None:
        """Every destination takes its place now, and so hears of all that happens from here on."""
        super().__init__(tell)
        # How long that last attempt may take.
        self.parting_seconds = 3.0
        # What was not delivered at the end, and why.
        self.problems: list[str] = []
        self._senders = [_Sender(Session(inbox), each, run, tell, self.stopping) for each in destinations]

    @property
    def sent(self) -> int:
        return sum(sender.sent for sender in self._senders)

    def _serve(self) -> None:
        threads = [threading.Thread(target=each.serve, daemon=True) for each in self._senders]
        for thread in threads:
            thread.start()
        self.stopping.wait()
        deadline = time.monotonic() + self.parting_seconds
        for sender, thread in zip(self._senders, threads, strict=True):
            while thread.is_alive() and time.monotonic() < deadline and not self.hurrying.is_set():
                thread.join(0.05)
            if (
                problem := f"{sender.destination.name}: it is too slow"
                if thread.is_alive()
                else sender.problem
            ):
                self.problems.append(problem)

    def _wake(self) -> None:
        """Every wait is on `stopping` itself."""


class _Sender:
    def __init__(
        self,
        session: Session,
        destination: Destination,
        run: str | None,
        tell: Tell,
        stopping: threading.Event,
    ) -> None:
        self.destination = destination
        self.sent = 0
        # Why the latest attempt failed.
        self.problem: str | None = None
        self._session, self._run, self._tell, self._stopping = session, run, tell, stopping
        self._key = hashlib.sha256(repr((destination.secret, run)).encode()).hexdigest()[:32]
        # All up to this event is dealt with. The database hears of it only after a delivery.
        self._through = 0
        self._is_unsaved = False
        session.start_notifying(self._key)

    def serve(self) -> None:
        pause = POLL_SECONDS
        while True:
            is_last = self._stopping.is_set()
            try:
                self.problem = self._attempt()
            except Exception as caught:
                # Only inbox's own messages are sure to hold no secret.
                cause = caught.message if isinstance(caught, InboxError) else type(caught).__name__
                self.problem = f"{self.destination.name}: {line(cause)}"
            if is_last:
                return
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS) if self.problem else POLL_SECONDS
            if self.problem and not self._stopping.is_set():
                self._tell(News(f"cannot notify {self.problem}; trying again in {pause:g} s", Tone.WARNING))
            self._stopping.wait(pause)

    def _attempt(self) -> str | None:
        found = self._look()
        for _ in range(_MOST_LOOKS_AT_BURST):
            if not found.needs or self._stopping.wait(POLL_SECONDS):
                break
            before, found = found, self._look()
            if found.needs == before.needs:
                break
        if found.needs:
            notice = notice_of(found.needs)
            if reason := self.destination.send(notice):
                return f"{self.destination.name}: {reason}"
            self.sent += 1
            self._is_unsaved = True
            self._tell(News(f"told {self.destination.name}: {notice['title'].removeprefix('inbox: ')}"))
        self._through = found.event_id
        if self._is_unsaved:
            self._session.notified(self._key, self._through)
            self._is_unsaved = False
        return None

    def _look(self) -> Needs:
        return self._session.new_needs(self._key, run=self._run, nothing_through=self._through)

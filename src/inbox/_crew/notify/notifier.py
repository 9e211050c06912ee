"""Delivers notices in the background, each at least once.

Each destination has its own place and its own Python thread, so one that fails or hangs delays no other.
They poll, and hold no transaction while they send, so no writer ever waits for them.
"""

from __future__ import annotations

import hashlib
import threading
import time
from collections.abc import Callable, Sequence

from inbox._api.inbox import Inbox
from inbox._api.records import Needs
from inbox._api.session import Session
from inbox._crew.notify.destinations import Destination
from inbox._crew.notify.notices import notice_of
from inbox._errors import InboxError
from inbox._text.safe import line

POLL_SECONDS = 1.0
# A burst is over once a look finds nothing more, or after this many looks.
_MOST_LOOKS_AT_BURST = 10
_LONGEST_RETRY_SECONDS = 300


class Notifier:
    def __init__(
        self,
        inbox: Inbox,
        destinations: Sequence[Destination],
        say: Callable[[str], None] = lambda text: None,
        *,
        run: str | None = None,
    ) -> None:
        """`say` gets a line for each notice that was sent and each attempt that failed."""
        self._stopping = threading.Event()
        self._senders = [_Sender(Session(inbox), each, run, say, self._stopping) for each in destinations]
        self._threads = [threading.Thread(target=each.serve, daemon=True) for each in self._senders]

    @property
    def sent(self) -> int:
        return sum(sender.sent for sender in self._senders)

    def start(self, once: bool = False) -> None:
        """Returns when every destination has its place. With `once`, each makes a single attempt."""
        if once:
            self._stopping.set()
        for sender in self._senders:
            sender.take_place()
        for thread in self._threads:
            thread.start()

    def finish(self, timeout_seconds: float = 20) -> list[str]:
        """Try once more to send what is new, and stop. Returns the problems; a restart sends the rest."""
        self._stopping.set()
        deadline = time.monotonic() + timeout_seconds
        problems = []
        for sender, thread in zip(self._senders, self._threads, strict=True):
            if thread.is_alive():
                thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                problems.append(f"{sender.destination.name}: it is too slow")
            elif sender.problem:
                problems.append(sender.problem)
        return problems


class _Sender:
    def __init__(
        self,
        session: Session,
        destination: Destination,
        run: str | None,
        say: Callable[[str], None],
        stopping: threading.Event,
    ) -> None:
        self.destination = destination
        self.sent = 0
        # Why the latest attempt failed.
        self.problem: str | None = None
        self._session, self._run, self._say, self._stopping = session, run, say, stopping
        self._key = hashlib.sha256(repr((destination.secret, run)).encode()).hexdigest()[:32]
        # All up to this event is dealt with. The database hears of it only after a delivery.
        self._through = 0
        self._is_unsaved = False

    def take_place(self) -> None:
        self._session.start_notifying(self._key)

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
                self._say(f"cannot notify {self.problem}; trying again in {pause:g} s")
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
            self._say(f"told {self.destination.name}: {notice['title'].removeprefix('inbox: ')}")
        self._through = found.event_id
        if self._is_unsaved:
            self._session.notified(self._key, self._through)
            self._is_unsaved = False
        return None

    def _look(self) -> Needs:
        return self._session.new_needs(self._key, run=self._run, nothing_through=self._through)

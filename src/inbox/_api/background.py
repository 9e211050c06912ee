"""Calls that an event loop makes without blocking. Each has a Python thread, since waits would fill any pool.

An answer counts only once its caller has taken it. Until then its mail stays unread, and if the caller goes
away, a claim that the answer carries is handed back.
"""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from inbox._api.session import Session
from inbox._errors import InboxError

# A write in progress may have to wait 15 s for the lock.
_SHUTDOWN_SECONDS = 20


class BackgroundCall:
    """`outcome` gets what `work` returned or raised. Follow it with `taken` or `abandon`."""

    def __init__(self, calls: BackgroundCalls, session: Session, work: Callable[[], Any]) -> None:
        self.outcome: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.agent = session._backend.caller.agent
        self.is_abandoned = False
        self._calls, self._session = calls, session
        self._decided = threading.Event()
        earlier = [call for call in calls.leaving.copy() if call.agent == self.agent]
        self.thread = threading.Thread(target=self._run, args=(work, earlier), daemon=True)
        self.thread.start()
        calls.running.add(self)

    def leave(self) -> None:
        """The answer is on its way out. Later calls under this name wait until its mail is settled."""
        self._calls.leaving.add(self)

    def taken(self) -> None:
        if not self._decided.is_set():
            self.leave()
            self._decided.set()

    def abandon(self) -> None:
        """The caller will never see the answer. It does nothing once the answer was taken."""
        if not self._decided.is_set():
            self.is_abandoned = True
            self.leave()
            self._session.close()
            self._decided.set()

    def _run(self, work: Callable[[], Any], earlier: list[BackgroundCall]) -> None:
        while earlier:
            earlier.pop().thread.join()
        try:
            outcome = None if self.is_abandoned else work()
        except Exception as error:
            outcome = error
        with suppress(RuntimeError):  # the loop has ended
            self.outcome.get_loop().call_soon_threadsafe(self._offer, outcome)
        self._decided.wait()
        try:
            if self.is_abandoned:
                self._session.lost(outcome)
            elif isinstance(outcome, InboxError) or not isinstance(outcome, Exception):
                with suppress(InboxError):  # its messages stay unread and will be shown again
                    self._session.delivered()
        finally:
            self._calls.leaving.discard(self)
            self._calls.running.discard(self)

    def _offer(self, outcome: Any) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class BackgroundCalls:
    def __init__(self) -> None:
        self.running: set[BackgroundCall] = set()
        self.leaving: set[BackgroundCall] = set()

    def start(self, session: Session, work: Callable[[], Any]) -> BackgroundCall:
        """`session` must be deferred, and serve this call alone."""
        return BackgroundCall(self, session, work)

    def settle(self) -> None:
        """Blocks until the mail of taken answers is marked read, and abandoned claims have gone back."""
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        for call in self.leaving.copy():
            call.thread.join(max(deadline - time.monotonic(), 0))

    def finish(self) -> None:
        """Abandons every call that is still under way, and settles them all."""
        for call in self.running.copy():
            call.abandon()
        self.settle()

"""Keeps a claim's lease alive, and notices at once when anything happens to its thread."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from inbox._api.records import PRUNED, ClaimState
from inbox._api.session import Session
from inbox._crew.work.shared import Shared
from inbox._errors import InvalidState, LeaseConflict, NoMatchingWork, NotFound
from inbox._exec.process import Process
from inbox._model import ClaimResult

# Often, so that most of the lease is left to ride out an outage with.
_RENEWALS_PER_LEASE = 6
# The events by which a holder ends its own claim, each with the runner's word for it.
OUTCOMES = {
    **{each: each for each in ("done", "failed", "released", "handed_in", "approved", "rejected")},
    "retry": "retried",
}
# How a write is refused once the claim has ended.
CLAIM_ENDED = (LeaseConflict, InvalidState, NotFound)


class Lease(threading.Thread):
    def __init__(self, shared: Shared, claim: ClaimResult, on_change: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._shared, self._claim, self._on_change = shared, claim, on_change
        self._thread_id = claim.thread.thread_id
        self._session = Session(shared.inbox)
        self._renewed_at = time.monotonic()
        self._wanted = True
        self._process: Process | None = None
        self.state = ClaimState(
            ended=None,
            status="claimed",
            paused=False,
            unseen=0,
            finished=0,
            landed_commit=None,
            last_event_id=claim.event_id,
        )
        self.fault: Exception | None = None

    def by_holder(self, state: ClaimState) -> bool:
        """Whether the command or the runner ended the claim, and not someone else."""
        ended = state.ended
        return ended is not None and ended.type in OUTCOMES and ended.agent == self._claim.lease.agent

    def look(self) -> ClaimState:
        state = self._shared.session.claim_state(self._thread_id, self._claim.event_id)
        return self.state if self.state.ended and state.ended and state.ended.type == PRUNED else state

    def guard(self, process: Process) -> None:
        """From now on, the process lives only as long as the lease is known to."""
        self._process = process
        self._allow()

    def close(self) -> None:
        self._wanted = False
        self._session.close()

    def run(self) -> None:
        try:
            while self._wanted and self.state.ended is None:
                self._shared.patiently(self._step, lambda: self._wanted)
        except Exception as error:
            if self._wanted:
                self.fault = error
                self._on_change()

    def _allow(self) -> None:
        if self._process is not None:
            # A paused lease does not lapse, even while the database is away.
            since = time.monotonic() if self.state.paused else self._renewed_at
            left = since + self._shared.settings.lease_seconds - time.monotonic()
            self._process.allow(float("inf") if self.state.ended else left)

    def _step(self) -> None:
        self._allow()
        due_in = (
            self._renewed_at + self._shared.settings.lease_seconds / _RENEWALS_PER_LEASE - time.monotonic()
        )
        try:
            if due_in > 0:
                after = self.state.last_event_id
                self._session.watch(
                    thread=self._thread_id, after_event=after, limit=1, timeout_seconds=due_in
                )
            else:
                self._renew()
        except NoMatchingWork:
            return
        except CLAIM_ENDED:
            pass  # the state says why
        self.state = self.look()
        if self.state.ended:
            self._allow()
        self._on_change()

    def _renew(self) -> None:
        asked_at = time.monotonic()
        self._shared.session.renew(
            self._thread_id,
            lease_seconds=self._shared.settings.lease_seconds,
            lease_token=self._claim.lease.lease_token,
        )
        self._renewed_at = asked_at
        self._allow()

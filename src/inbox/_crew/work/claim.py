"""A runner's claim: keeps its lease alive, and notices at once when anything happens to its thread."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress

from inbox._api.records import PRUNED, ClaimState
from inbox._api.session import Session
from inbox._crew.lease import Lease
from inbox._crew.work.base import Base
from inbox._crew.work.outcome import Hold, Outcome
from inbox._errors import InvalidState, LeaseConflict, NoMatchingWork, NotFound
from inbox._model import SYSTEM, ClaimResult

# The events by which a holder ends its own claim, each with what it means if the command caused it.
OWN_ENDINGS = {
    "done": Outcome.DONE,
    "handed_in": Outcome.HANDED_IN,
    "split": Outcome.SPLIT,
    "approved": Outcome.APPROVED,
    "rejected": Outcome.REJECTED,
    "failed": Outcome.GAVE_UP,
    "retry": Outcome.GAVE_UP,
    "released": Outcome.RELEASED,
    "escalated": Outcome.RELEASED,
}
# How a write is refused once the claim has ended.
CLAIM_ENDED = (LeaseConflict, InvalidState, NotFound)


class Claim(Lease):
    """`on_change` is called, from any thread, when its state has changed."""

    def __init__(self, base: Base, taken: ClaimResult, on_change: Callable[[], None]) -> None:
        super().__init__(base.service, base.settings.lease_seconds, self._extend)
        self._base, self._on_change = base, on_change
        self.taken, self.thread, self.token = taken, taken.thread, taken.lease.lease_token
        self._watcher = Session(base.session)
        self._woken = threading.Event()
        self.state = ClaimState(
            ended=None, status="claimed", paused=False, unseen=0, finished=0, last_event_id=taken.event_id
        )

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        self._watcher.close()

    @property
    def hold(self) -> Hold:
        if (ended := self.state.ended) is None:
            return Hold.HELD
        if ended.agent == SYSTEM and ended.type in ("expired", "failed"):
            return Hold.LAPSED
        is_own = ended.type in OWN_ENDINGS and ended.agent == self.taken.lease.agent
        return Hold.ENDED if is_own else Hold.TAKEN

    def is_interrupted(self) -> bool:
        return bool(self._service.stopping.is_set() or self.fault or self.state.ended)

    def refresh(self) -> ClaimState:
        self._service.patiently(self._look)
        return self.state

    def wake(self) -> None:
        self._woken.set()

    def nap(self, seconds: float) -> None:
        """Returns early when the state changes, or `wake` is called."""
        self._woken.wait(max(seconds, 0.01))
        self._woken.clear()

    def _look(self) -> None:
        known, found = self.state, self._base.session.claim_state(self.thread.thread_id, self.taken.event_id)
        is_forgotten = known.ended and found.ended and found.ended.type == PRUNED
        # Two threads look, and the slower one must not bring back an older state.
        if not is_forgotten and found.last_event_id >= self.state.last_event_id:
            self.state = found

    def _extend(self) -> None:
        with suppress(*CLAIM_ENDED):  # the state says why
            self._base.session.renew(
                self.thread.thread_id, lease_seconds=self._seconds, lease_token=self.token
            )
        self._changed_meanwhile()

    def _rest(self, seconds: float) -> None:
        if self.state.ended:
            return super()._rest(seconds)
        with suppress(NoMatchingWork):
            with suppress(*CLAIM_ENDED):
                after = self.state.last_event_id
                self._watcher.watch(
                    thread=self.thread.thread_id, after_event=after, limit=1, timeout_seconds=seconds
                )
            self._changed_meanwhile()
        return None

    def _changed_meanwhile(self) -> None:
        self._look()
        self._changed()

    def _changed(self) -> None:
        self.wake()
        self._on_change()

    def _seconds_left(self) -> float:
        if self.state.ended:
            return float("inf")  # the job ends its command
        # A paused lease does not lapse, even while the database is away.
        return self._seconds if self.state.paused else super()._seconds_left()

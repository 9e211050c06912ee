"""What the runner needs beyond `Session`."""

from __future__ import annotations

from inbox._api.session import Session
from inbox._ops import running, values
from inbox._ops.running import PRUNED, ClaimState
from inbox._ops.values import choice, count, lease_length

__all__ = ["PRUNED", "ClaimState", "RunnerSession", "choice", "count", "lease_length", "pool_names"]


def pool_names(given: list[str] | None) -> list[str]:
    return values.names(given, "--pool")


class RunnerSession(Session):
    def check_in(self) -> None:
        running.check_in(self._opened)

    def wait_for_work(self, pools: list[str], until_idle: bool, seconds: float) -> str:
        """`ready`, `dismissed` or `idle`. Raises `NoMatchingWork` at the time limit or on closing."""
        return running.wait_for_work(self._opened, pools, until_idle, seconds).state

    def claim_state(self, thread: str, claim_event_id: int) -> ClaimState:
        return running.claim_state(self._opened, thread, claim_event_id)

    def rewind_questions(self, thread: str, lease_token: str) -> None:
        running.rewind_questions(self._opened, thread, lease_token)

    def message_events(self, thread: str) -> dict[str, str]:
        return running.message_events(self._opened, thread)

"""What the runner needs beyond `Session`."""

from __future__ import annotations

from inbox._api.session import Session
from inbox._input import values
from inbox._input.values import choice, count, lease_length
from inbox._rules import runner
from inbox._rules.runner import PRUNED, ClaimState

__all__ = ["PRUNED", "ClaimState", "RunnerSession", "choice", "count", "lease_length", "pool_names"]


def pool_names(given: list[str] | None) -> list[str]:
    return values.names(given, "--pool")


class RunnerSession(Session):
    def check_in(self) -> None:
        runner.check_in(self._opened)

    def wait_for_work(self, pools: list[str], until_idle: bool, seconds: float) -> str:
        """`ready`, `dismissed` or `idle`. Raises `NoMatchingWork` at the time limit or on closing."""
        return runner.wait_for_work(self._opened, pools, until_idle, seconds).state

    def claim_state(self, thread: str, claim_event_id: int) -> ClaimState:
        return runner.claim_state(self._opened, thread, claim_event_id)

    def rewind_questions(self, thread: str, lease_token: str) -> None:
        runner.rewind_questions(self._opened, thread, lease_token)

    def message_events(self, thread: str) -> dict[str, str]:
        return runner.message_events(self._opened, thread)

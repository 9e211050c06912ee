"""What the runner needs beyond `Session`."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules import runner
from inbox._rules.runner import PRUNED, ClaimState

__all__ = ["PRUNED", "ClaimState", "RunnerSession"]


class RunnerSession(Session):
    check_in = method(lambda: runner.check_in)
    wait_for_work = method(lambda: runner.wait_for_work)
    claim_state = method(lambda: runner.claim_state)
    rewind_questions = method(lambda: runner.rewind_questions)
    message_events = method(lambda: runner.message_events)

"""What the runner needs beyond `Session`."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules.code import attempts, pause, runner, usage
from inbox._rules.code import brief as runner_brief
from inbox._rules.code.attempts import AgentSession
from inbox._rules.code.brief import BriefEntry, Needed, Outline
from inbox._rules.code.logs import MAX_PIECE_BYTES
from inbox._rules.code.runner import PRUNED, ClaimState, Outlook
from inbox._rules.code.usage import added

__all__ = [
    "MAX_PIECE_BYTES",
    "PRUNED",
    "AgentSession",
    "BriefEntry",
    "ClaimState",
    "Needed",
    "Outline",
    "Outlook",
    "RunnerSession",
    "added",
]


class RunnerSession(Session):
    check_in = method(lambda: runner.check_in)
    wait_for_work = method(lambda: runner.wait_for_work)
    thread_to_try = method(lambda: runner.thread_to_try)
    claim_state = method(lambda: runner.claim_state)
    rewind_questions = method(lambda: runner.rewind_questions)
    brief_outline = method(lambda: runner_brief.brief_outline)
    brief_messages = method(lambda: runner_brief.brief_messages)
    work_origins = method(lambda: attempts.work_origins)
    begin_attempt = method(lambda: attempts.begin_attempt)
    record_attempt = method(lambda: attempts.record_attempt)
    release_quietly = method(lambda: attempts.release_quietly)
    give_back_attempt = method(lambda: attempts.give_back_attempt)
    pause_runner = method(lambda: pause.pause_runner)
    resume_runner = method(lambda: pause.resume_runner)
    spending = method(lambda: usage.spending)

"""How an attempt can end, and what a runner does next once a command has ended."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, StrEnum, auto


class Outcome(StrEnum):
    """An attempt's record has one of these."""

    DONE = "done"
    HANDED_IN = "handed_in"
    APPROVED = "approved"
    REJECTED = "rejected"
    # The command ended the claim itself: by `fail`, or by handing the thread back or on.
    GAVE_UP = "gave_up"
    RELEASED = "released"
    SPLIT = "split"
    # These spend the attempt.
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    NO_VERDICT = "no_verdict"
    REFUSED = "refused"
    CHECK_FAILED = "check_failed"
    # These are no fault of the thread, and spend none.
    UNAVAILABLE = "unavailable"
    OVER_BUDGET = "over_budget"
    STOPPED = "stopped"
    LAPSED = "lapsed"
    LOST = "lost"


class Exit(Enum):
    """What one start of the command came to."""

    SUCCEEDED = auto()
    FAILED = auto()
    # Exit 10, as when `inbox ask` times out.
    GOT_NO_ANSWER = auto()
    TIMED_OUT = auto()
    # A provider's error, or exit 75.
    UNAVAILABLE = auto()
    SESSION_GONE = auto()
    OVER_BUDGET = auto()


class Hold(Enum):
    """How the claim stands."""

    HELD = auto()
    # By the command or its runner.
    ENDED = auto()
    LAPSED = auto()
    TAKEN = auto()


class Step(Enum):
    LEAVE = auto()
    WAIT_OUT = auto()
    RUN_AGAIN = auto()
    AWAIT_ANSWER = auto()
    FAIL = auto()
    MISS_VERDICT = auto()
    HAND_IN = auto()


@dataclass(frozen=True)
class Facts:
    exit: Exit
    hold: Hold = Hold.HELD
    # The command has run `inbox done`, whatever it then exited with.
    said_done: bool = False
    # An instruction or an answer came that the command has not seen.
    has_news: bool = False
    is_asking: bool = False
    wants_verdict: bool = False
    is_stopping: bool = False


def next_step(facts: Facts) -> Step:
    exit = Exit.SUCCEEDED if facts.said_done else facts.exit
    if facts.hold is not Hold.HELD:
        # Finished work is accepted late, for as long as nobody else has taken the thread.
        is_finished = exit is Exit.SUCCEEDED and not (facts.wants_verdict or facts.is_asking)
        return Step.HAND_IN if is_finished and facts.hold is not Hold.ENDED else Step.LEAVE
    if facts.is_stopping and exit is not Exit.SUCCEEDED:
        return Step.LEAVE
    if exit is Exit.UNAVAILABLE:
        return Step.WAIT_OUT
    if facts.has_news or exit in (Exit.SESSION_GONE, Exit.OVER_BUDGET):
        return Step.RUN_AGAIN
    if facts.is_asking and exit in (Exit.SUCCEEDED, Exit.GOT_NO_ANSWER):
        return Step.AWAIT_ANSWER
    if exit is not Exit.SUCCEEDED:
        return Step.FAIL
    return Step.MISS_VERDICT if facts.wants_verdict else Step.HAND_IN

"""What a runner does next, for each way in which a command can end."""

import pytest

from inbox._crew.work.outcome import Exit, Facts, Hold, Step, next_step
from inbox._exec.output import with_last_line

TABLE = [
    (Facts(Exit.SUCCEEDED), Step.HAND_IN),
    (Facts(Exit.FAILED), Step.FAIL),
    (Facts(Exit.TIMED_OUT), Step.FAIL),
    (Facts(Exit.GOT_NO_ANSWER), Step.FAIL),
    (Facts(Exit.FAILED, said_done=True), Step.HAND_IN),
    (Facts(Exit.UNAVAILABLE), Step.WAIT_OUT),
    (Facts(Exit.UNAVAILABLE, has_news=True), Step.WAIT_OUT),
    (Facts(Exit.UNAVAILABLE, said_done=True), Step.HAND_IN),
    (Facts(Exit.SESSION_GONE), Step.RUN_AGAIN),
    (Facts(Exit.OVER_BUDGET), Step.RUN_AGAIN),
    (Facts(Exit.SUCCEEDED, has_news=True), Step.RUN_AGAIN),
    (Facts(Exit.FAILED, has_news=True), Step.RUN_AGAIN),
    (Facts(Exit.SUCCEEDED, is_asking=True), Step.AWAIT_ANSWER),
    (Facts(Exit.GOT_NO_ANSWER, is_asking=True), Step.AWAIT_ANSWER),
    (Facts(Exit.FAILED, is_asking=True), Step.FAIL),
    (Facts(Exit.SUCCEEDED, wants_verdict=True), Step.MISS_VERDICT),
    (Facts(Exit.FAILED, is_stopping=True), Step.LEAVE),
    (Facts(Exit.SUCCEEDED, is_stopping=True), Step.HAND_IN),
    (Facts(Exit.SUCCEEDED, Hold.ENDED), Step.LEAVE),
    (Facts(Exit.SUCCEEDED, Hold.LAPSED), Step.HAND_IN),
    (Facts(Exit.SUCCEEDED, Hold.LAPSED, wants_verdict=True), Step.LEAVE),
    (Facts(Exit.FAILED, Hold.LAPSED), Step.LEAVE),
    (Facts(Exit.FAILED, Hold.TAKEN), Step.LEAVE),
]


@pytest.mark.parametrize(("facts", "step"), TABLE)
def test_the_next_step(facts, step):
    assert next_step(facts) is step


@pytest.mark.parametrize("summary", ["2 failing", "# fail  2", "Tests:       2 failed, 3 total"])
def test_a_count_of_failed_tests_says_more_than_the_last_line(summary):
    assert with_last_line("Exit 1", f"{summary}\n-----|-----\nDuration 3 ms\n") == f"Exit 1: {summary}"

"""The wall clock jumps by a year, either way."""

import pytest

from evidence.audit import check_integrity
from evidence.observer import events_after
from inbox import LeaseConflict, NoMatchingWork
from support import PATIENCE

YEAR = 365 * 86_400
either_way = pytest.mark.parametrize("jump", [YEAR, -YEAR], ids=["forward", "back"])


@either_way
def test_a_running_wait_is_neither_ended_nor_deafened(clock, team, jump):
    thread = team.sent()
    waiter = team.waiting(team.leader.wait_reply, thread)
    clock.advance(jump)
    team.a.claim(thread)
    team.a.done(thread, summary="Finished")
    assert waiter.result(PATIENCE).message.summary == "Finished"


@either_way
def test_a_time_limit_still_runs_out(clock, team, jump):
    waiter = team.waiting(team.b.claim, timeout_seconds=0.3)
    clock.advance(jump)
    with pytest.raises(NoMatchingWork) as empty:
        waiter.result(PATIENCE)
    assert empty.value.details["reason"] == "timeout"


@either_way
def test_everything_keeps_the_order_in_which_it_was_committed(clock, team, jump):
    first = team.sent()
    clock.advance(jump)
    second = team.sent()
    assert [event.thread_id for event in events_after(team.nobody, 0, limit=1)] == [first, second]
    assert [each.thread_id for each in team.nobody.list().threads] == [second, first]
    assert [each.thread_id for each in team.a.read().messages] == [first, second]
    assert team.a.claim().thread.thread_id == first
    check_integrity(team.db)


def test_a_jump_forward_ends_a_lease_once_and_keeps_the_finished_work(clock, team, monkeypatch):
    # No write tells of a jump, so only an unprompted look finds it.
    monkeypatch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 0.1)
    monkeypatch.setattr("inbox._store.postgres.listener.Waiter.safety_poll", 0)
    thread = team.held()
    leader = team.waiting(team.leader.read)
    clock.advance(YEAR)
    assert [each.kind for each in leader.result(PATIENCE).messages] == ["control"]
    clock.advance(-YEAR)
    assert (team.thread(thread).status, team.thread(thread).attempts) == ("pending", 1)
    with pytest.raises(LeaseConflict):
        team.a.update(thread, status="in_progress", summary="Still here")
    assert team.a.done(thread).thread.status == "done"
    check_integrity(team.db)


def test_a_jump_back_makes_no_second_holder_and_a_renewed_lease_still_lapses(clock, team):
    thread = team.held(pool="crew", lease_seconds=60)
    clock.advance(-YEAR)
    with pytest.raises(LeaseConflict):
        team.b.claim(thread)
    team.a.renew(thread)
    clock.advance(61)
    assert team.b.claim(thread).thread.attempts == 2
    check_integrity(team.db)

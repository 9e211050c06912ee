"""What counts as a new need for a person."""

import pytest

from inbox._api.session import Session
from inbox._crew.notify.notices import item_of
from inbox._results import Terms


class Destination:
    def __init__(self, team, name="phone", run=None):
        self.session, self.name, self.run = Session(team.nobody), name, run
        self.session.start_notifying(name)

    def take(self):
        found = self.session.new_needs(self.name, run=self.run)
        self.session.notified(self.name, found.event_id)
        return [(item["kind"], item["summary"]) for item in map(item_of, found.needs)]


@pytest.fixture
def phone(team):
    return Destination(team)


def test_each_question_review_and_failure_is_told_once(team, phone):
    asking = team.blocked()
    team.a.done(reviewed := team.held(reviewer="ann"), summary="Look")
    team.a.fail(team.held(), summary="Broke")
    assert phone.take() == [("question", "Which?"), ("review", "Look"), ("failure", "Broke")]
    team.a.send(thread=asking, kind="progress", summary="Still here")
    assert phone.take() == []
    team["ann"].reject(reviewed, summary="No")
    team.a.claim(reviewed)
    team.a.done(reviewed, summary="Look again")
    assert phone.take() == [("review", "Look again")]


def test_what_was_settled_meanwhile_is_not_told(team, phone):
    team.leader.reply(team.blocked(), summary="This")
    team.a.done(reviewed := team.held(reviewer="ann"), summary="Look")
    team["ann"].approve(reviewed)
    team.a.fail(team.held(max_attempts=2), summary="Once", retry=True)
    assert phone.take() == []


def test_a_run_is_finished_when_nothing_in_it_can_go_on(team, phone):
    first, second = team.held(run="v2"), team.held(run="v2")
    team.sent(run="v2", depends_on=second)
    team.a.done(first, summary="Made")
    assert phone.take() == []
    team.a.fail(second, summary="Broke")
    assert phone.take() == [("failure", "Broke"), ("run_finished", "1 done, 1 failed, 1 cannot start")]
    assert phone.take() == []


def test_a_new_destination_hears_of_what_waits_but_not_of_old_runs(team, phone):
    team.a.done(team.held(run="old"), summary="Made")
    team.blocked(run="v2")
    assert len(phone.take()) == 2
    assert Destination(team, "desk").take() == [("question", "Which?")]
    assert Destination(team, "other", run="v3").take() == []


def test_a_pause_is_told_once_however_often_it_is_brought_up_to_date(team, phone):
    runner = Session(team.a)
    team.sent(pool="code")
    runner.pause_runner(["code"], "outage", "The model is down")
    runner.pause_runner(["code"], "budget", "$5 are spent")
    assert phone.take() == [("pause", "The model is down"), ("budget", "$5 are spent")]
    runner.pause_runner(["code"], "outage", "Still down")
    team.sent()
    assert phone.take() == []
    runner.resume_runner(["code"], "outage")
    runner.pause_runner(["code"], "outage", "Down again")
    assert phone.take() == [("pause", "Down again")]


def test_work_that_a_dead_worker_left_is_told_once_unless_another_took_it(team, phone, clock):
    left, taken = (team.held(lease_seconds=60, pool="code") for _ in range(2))
    assert phone.take() == []
    clock.advance(61)
    team.b.claim(taken)
    assert phone.take() == [("lapsed", "The lease of worker-a lapsed")]
    team.leader.send(thread=left, summary="Anyone?")
    assert phone.take() == []


def test_a_killed_run_is_told_once(team, phone, clock):
    Session(team.leader)._plan(run="v3", tasks=[{"key": "a", "summary": "A task"}], terms=Terms(pool="code"))
    Session(team.leader).mark_run("v3", "running", 30, "inbox run plan.yaml")
    team.a.claim("v3/a", lease_seconds=60)
    assert phone.take() == []
    clock.advance(61)
    assert phone.take()[1:] == [("pause", "The run v3 was killed, with tasks to do")]
    team.sent()
    assert phone.take() == []

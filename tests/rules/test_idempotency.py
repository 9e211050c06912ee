import pytest

from inbox import InvalidInput, NoMatchingWork


def test_a_repeated_send_writes_nothing(team):
    first, again = (team.leader.send(to="x", summary="s", idempotency_key="k") for _ in range(2))
    assert (first.replayed, again.replayed) == (False, True)
    assert (again.message, again.event_id) == (first.message, first.event_id)
    assert len(team.nobody.watch(after_event=0).events) == 1


def test_a_key_belongs_to_its_agent_and_its_content(team):
    team.sent(idempotency_key="k")
    assert not team.b.send(to="worker-a", summary="A task", idempotency_key="k").replayed
    for other in ({"body": "more"}, {"to": "worker-b"}, {"priority": "high"}):
        with pytest.raises(InvalidInput, match="already used"):
            team.sent(idempotency_key="k", **other)


def test_racing_repeats_make_one_thread(team):
    sends = [team.in_background(team.sent, idempotency_key="k") for _ in range(8)]
    assert len({send.result() for send in sends}) == len(team.nobody.list().threads) == 1


def test_replay_comes_before_the_status_and_the_lease(team):
    thread = team.held()
    first, again = (team.a.done(thread, idempotency_key="k") for _ in range(2))
    assert (again.replayed, again.message, again.thread.status) == (True, first.message, "done")


def test_a_holders_keys_last_for_its_claim(team):
    thread, other = team.held(), team.held()
    step = {"status": "in_progress", "summary": "Step 1", "idempotency_key": "k"}
    assert [team.a.update(each, **step).replayed for each in (thread, thread, other)] == [False, True, False]
    team.a.release(thread)
    team.a.claim(thread)
    assert not team.a.update(thread, **step).replayed


def test_a_repeated_claim_returns_the_same_lease_only_while_it_lasts(team, clock):
    first, second = team.sent(), team.sent()
    claim, again = (team.a.claim(idempotency_key="k") for _ in range(2))
    assert (again.replayed, again.lease, again.messages) == (True, claim.lease, claim.messages)
    team.a.done(first)
    assert team.a.claim(idempotency_key="k").thread.thread_id == second
    clock.advance(1801)
    assert team.a.claim(idempotency_key="k").thread.attempts == 2


def test_an_empty_claim_does_not_use_up_its_key(team):
    with pytest.raises(NoMatchingWork):
        team.a.claim(idempotency_key="k")
    team.sent()
    assert not team.a.claim(idempotency_key="k").replayed


def test_a_key_on_a_repeated_question_stands_for_that_question(team):
    thread = team.blocked()
    team.a.update(thread, status="in_progress", summary="Trying alone")
    for _ in range(2):
        with pytest.raises(NoMatchingWork):
            team.a.ask(thread, summary="Which?", idempotency_key="k", timeout_seconds=0)
    assert [each.kind for each in team.a.show(thread).messages] == ["task", "question", "progress"]
    assert team.leader.status().attention[0].summary == "Which?"

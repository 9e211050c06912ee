import pytest

from inbox import InvalidInput, InvalidState, LeaseConflict, NoMatchingWork
from inbox._text.answers import answer_text


def mail(member):
    try:
        return [(each.thread_id, each.kind) for each in member.read(limit=100).messages]
    except NoMatchingWork:
        return []


def test_anyone_may_cancel_and_both_parties_hear(team):
    thread = team.blocked()
    mail(team.leader)
    cancelled = team.b.cancel(thread, reason="Duplicate")
    assert (cancelled.thread.status, cancelled.thread.lease) == ("cancelled", None)
    assert mail(team.a) == mail(team.leader) == [(thread, "control")]
    assert team.nobody.status().attention == []
    for refused in (team.a.done, team.a.claim, team.leader.cancel):
        with pytest.raises(InvalidState, match="Duplicate"):
            refused(thread)


def test_reassign_ends_the_lease_and_tells_both_sides(team):
    thread = team.held(max_attempts=1)
    moved = team.leader.reassign(thread, to="worker-b", reason="Has the GPU").thread
    assert (moved.status, moved.assigned_to, moved.lease) == ("pending", "worker-b", None)
    assert mail(team.a) == mail(team.b) == [(thread, "control")]
    with pytest.raises(LeaseConflict):
        team.a.done(thread)
    assert team.b.claim().thread.attempts == 1


def test_reopen_goes_to_the_last_holder_and_warns_those_who_built_on_it(team):
    base = team.held(pool="p")
    with pytest.raises(InvalidState):
        team.leader.reopen(base)
    team.a.done(base)
    built, later = team.sent(to="worker-b", depends_on=base), team.sent(pool="q", depends_on=base)
    team.b.claim(built)
    again = team.leader.reopen(base, summary="Still broken")
    assert (again.thread.assigned_to, again.thread.attempts, again.message.kind) == ("worker-a", 0, "task")
    assert mail(team.b) == [(built, "control")]
    assert (team.thread(built).status, team.thread(later).ready) == ("claimed", False)


def test_a_thread_is_ready_when_all_it_needs_is_done(team):
    first, second = team.held(), team.held()
    last = team.sent(to="worker-b", depends_on=f"{first},{second}")
    mail(team.b)
    team.a.done(first)
    with pytest.raises(InvalidState, match=second):
        team.b.claim(last)
    assert mail(team.b) == []
    team.a.done(second)
    assert mail(team.b) == [(last, "control")]
    assert [each.thread_id for each in team.b.claim().dependencies] == [first, second]


def test_a_failure_reaches_everything_downstream_and_reopening_undoes_it(team):
    first = team.held()
    second = team.sent(depends_on=first)
    third = team.sent(depends_on=[first, second])
    team.a.fail(first)
    assert mail(team.leader) == [(first, "result"), (second, "control"), (third, "control")]
    assert [each.reason for each in team.nobody.status().attention] == [
        "failed",
        "cannot_start",
        "cannot_start",
    ]
    late = team.leader.send(to="worker-a", summary="s", depends_on=third)
    assert [each.code for each in late.warnings] == ["cannot_start"]
    team.leader.reopen(first)
    assert team.nobody.status().attention == []
    for thread in (first, second, third, late.thread.thread_id):
        team.a.done(team.a.claim().thread.thread_id)
        assert team.thread(thread).status == "done"


def test_edit_replaces_dependencies_and_refuses_cycles(team):
    first = team.sent()
    second = team.sent(depends_on=first)
    third = team.sent(depends_on=second)
    for circular in (first, third):
        with pytest.raises(InvalidInput, match="cycle"):
            team.leader.edit(first, depends_on=circular)
    edited = team.leader.edit(third, depends_on=[], priority="urgent", subject="Now").thread
    assert (edited.depends_on, edited.ready, edited.subject) == ([], True, "Now")
    assert team.a.claim().thread.thread_id == third


def test_status_is_enough_to_carry_on(team, clock):
    thread = team.sent()
    assert (team.a.status().next, team.leader.status().next) == ("inbox claim", "inbox read --wait")
    team.a.claim()
    assert team.a.status().next == f"inbox show --thread {thread}"
    team.a.update(thread, status="blocked", summary="Which?")
    assert (team.a.status().next, team.leader.status().next) == (
        f"inbox wait-reply --thread {thread}",
        "inbox read",
    )
    team.leader.read()
    status = team.leader.status()
    assert status.next.startswith(f"inbox reply --thread {thread}")
    assert [(each.reason, each.agent, each.summary) for each in status.attention] == [
        ("question", "worker-a", "Which?")
    ]
    assert {each.agent: each.holding for each in status.agents} == {"worker-a": [thread], "leader": []}
    team.leader.reply(thread, summary="This")
    clock.advance(1800)
    status = team.nobody.status()
    assert ([each.reason for each in status.attention], status.unread) == (["lapsed"], None)
    assert {name: count for name, count in status.counts.items() if count} == {"pending": 1}


def test_status_text_stays_small_with_a_thousand_threads(sqlite_team):
    team = sqlite_team
    tasks = [{"key": f"{n}-" + "键" * 60, "summary": "长" * 1000, "pool": "p"} for n in range(1000)]
    team.leader.plan({"run": "r", "tasks": tasks})
    for number in range(120):
        worker = team[f"{number % 60}" + "名" * 60]
        thread = worker.claim(pool="p").thread.thread_id
        worker.fail(thread, summary="败" * 1000) if number < 30 else worker.update(
            thread, status="blocked", summary="问" * 1000
        )
    for caller in (team.leader, worker, team.nobody):
        assert len(answer_text("status", caller.status().to_dict()).encode()) < 2000


def test_status_leads_a_pools_worker_back_to_its_work(team, clock):
    thread = team.held(pool="p;q", lease_seconds=1)
    clock.advance(2)
    assert team.a.status().next == f"inbox claim --thread {thread}"
    team.a.done(thread)
    assert team.a.status().next == "inbox claim --pool 'p;q' --wait"

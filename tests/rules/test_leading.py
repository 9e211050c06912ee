"""Naming threads, acting on a whole run, editing, taking over, and what `status` and `read` point out."""

import pytest

from inbox import InvalidInput, InvalidState, LeaseConflict, NoMatchingWork, NotFound
from inbox._api.session import Session
from inbox._text.answers import answer_text
from support.upkeep import faults


@pytest.fixture(autouse=True)
def _stays_sound(team):
    yield
    assert faults(team.db) == []


def chain(team, run="till", size=3, **fields):
    """The ids of threads with the keys t0, t1 and so on, each depending on the one before."""
    tasks = [
        {"key": f"t{n}", "summary": f"Task {n}", "pool": "p", "depends_on": [f"t{n - 1}"][:n], **fields}
        for n in range(size)
    ]
    return [each.thread_id for each in team.leader.plan({"run": run, "tasks": tasks}).threads]


def test_a_thread_is_named_by_its_key_or_the_start_of_its_id(team):
    first, second, _ = chain(team)
    for name in ("t0", "till/t0", first[:11], first[4:11].upper()):
        assert team.thread(name).thread_id == first
    assert team.thread(team.sent(depends_on="t0, t1")).depends_on == [first, second]
    other = chain(team, "scales")[0]
    with pytest.raises(InvalidInput, match="scales/t0") as caught:
        team.leader.cancel("t0")
    assert caught.value.details["candidates"] == [other, first]
    assert team.leader.cancel("scales/t0").thread.thread_id == other
    with pytest.raises(NotFound):
        team.thread(first[4:6])


def test_a_run_is_cancelled_and_reopened_as_a_whole(team):
    threads, other = chain(team), team.sent()
    cancelled = [team.leader.cancel_run("till", reason="Later", idempotency_key="k") for _ in range(2)]
    assert [[each.thread_id for each in result.threads] for result in cancelled] == [threads] * 2
    assert (team.leader.status(run="till").counts["cancelled"], team.leader.status().unread) == (3, 0)
    assert [each.thread_id for each in team.leader.list(status="open").threads] == [other]
    assert team.leader.reopen_run("till").threads == []
    assert [each.ready for each in team.leader.reopen_run("till", status="cancelled").threads] == [1, 0, 0]


def test_edit_replaces_the_text_of_a_pending_task(team):
    thread = team.sent(summary="Old", body="Details", payload=[1])
    edited = team.leader.edit(thread, summary="New", max_attempts=1).thread
    assert (edited.subject, edited.max_attempts) == ("New", 1)
    brief = team.a.claim().messages
    assert [(each.summary, each.body, each.payload_json) for each in brief] == [("New", "Details", [1])]
    assert team.a.status().unread == 0
    with pytest.raises(InvalidState, match="has begun"):
        team.leader.edit(thread, body="Too late")


def test_a_new_leader_takes_over_with_the_open_questions(team, clock):
    thread, heir = team.blocked(run="till"), team["heir"]
    team.leader.read()
    team.a.send(thread=thread, summary="An unread remark")
    with pytest.raises(NoMatchingWork) as caught:
        heir.read()
    assert "inbox adopt --from leader" in caught.value.hint
    assert heir.status().quiet_leaders is None
    clock.advance(601)
    assert (heir.status().quiet_leaders, heir.status().next) == (["leader"], "inbox adopt --from leader")
    assert [each.created_by for each in heir.adopt(from_leader="leader").threads] == ["heir"]
    assert [each.summary for each in heir.read().messages] == ["Which?", "An unread remark"]
    told = team.leader.read()
    assert ([each.from_agent for each in told.messages], told.open_threads) == (["heir"], 0)
    events = heir.watch(after_event=0, thread=thread).events
    assert [each.summary for each in events if each.type == "adopted"] == ["Adopted from leader"]
    heir.reply(thread, summary="That")
    assert team.a.ask(thread).message.summary == "That"


def test_work_that_a_runner_took_goes_back_to_its_pool(team):
    thread, runner = team.sent(pool="p"), Session(team["crew"])
    runner.begin_attempt(thread, lease_token=runner.claim(pool="p").lease.lease_token)
    runner.fail(thread)
    reopened = team.b.reopen(thread)
    assert (reopened.thread.pool, reopened.thread.assigned_to, reopened.also_told) == ("p", None, ["leader"])


def test_status_flags_ready_work_for_an_agent_who_is_not_around(team, clock):
    team.a.done(team.held())
    known, mistyped = team.sent(), team.sent(to="wroker-a")
    assert team.nobody.status().attention == []
    clock.advance(601)
    flagged = {each.thread_id: each.reason for each in team.nobody.status().attention}
    assert flagged == {known: "unclaimed", mistyped: "unclaimed"}


def test_status_shows_who_waits_on_which_pool_and_that_pool_is_known(team):
    waiting = team.waiting(team.a.claim, pool="coders")
    assert "worker-a (pool coders; waits for work;" in answer_text("status", team.nobody.status().to_dict())
    assert team.leader.send(pool="coders", summary="s").warnings == []
    team.a.done(waiting.result().thread.thread_id)
    team.leader.dismiss(pool="coders")
    worker = next(each for each in team.nobody.status().agents if each.agent == "worker-a")
    assert (worker.waiting, worker.dismissed) == (False, True)


def test_a_question_comes_first_and_once_however_much_is_before_it(team):
    thread = team.held()
    for step in range(12):
        team.a.update(thread, status="in_progress", summary=f"Step {step}")
    team.a.update(thread, status="blocked", summary="Which?")
    first = team.leader.read(limit=7, wait=True)
    assert answer_text("read", first.to_dict()).startswith(
        f"7 messages, with 1 question:\n{thread} 6 progress"
    )
    assert faults(team.db) == []
    assert len(team.leader.show(thread, unread=True).messages) == 6
    summaries = [each.summary for result in (first, team.leader.read()) for each in result.messages]
    assert summaries == [*(f"Step {n}" for n in range(6)), "Which?", *(f"Step {n}" for n in range(6, 12))]
    assert team.leader.status().unread == 0


def test_a_failure_sends_few_notices_and_reopening_takes_them_back(team):
    head, *_, last = chain(team, size=30)
    team.leader.cancel(head)
    notices = team.leader.read(peek=True).messages
    assert (len(notices), "19 more" in notices[-1].summary) == (11, True)
    with pytest.raises(InvalidState, match="/t0, which was cancelled") as caught:
        team.a.claim(last)
    assert f"inbox reopen --thread {head}" in caught.value.hint
    assert "/t0, which was cancelled" in answer_text("status", team.a.status().to_dict())
    assert team.a.status(limit=1).attention[0].summary.endswith("which cannot start")
    team.leader.reopen(head)
    assert team.leader.status().unread == 0


def test_the_results_that_a_brief_leaves_out_are_where_it_points(team):
    needed = [team.held() for _ in range(6)]
    for thread in needed:
        team.a.done(thread, summary="x" * 1000)
    thread = team.sent(depends_on=needed)
    brief = answer_text("claim", Session(team.a, budget=4000).claim(thread).to_dict())
    assert f"inbox show --thread {thread} --dependencies" in brief
    assert [each.result.thread_id for each in team.a.show(thread, dependencies=True).dependencies] == needed


def test_watch_says_how_to_see_everyones_threads(team):
    team.sent(run="till")
    with pytest.raises(NoMatchingWork) as caught:
        team["onlooker"].watch(run="till", after_event=0, timeout_seconds=0)
    assert "--all" in caught.value.hint
    assert [each.type for each in team["onlooker"].watch(run="till", after_event=0, all=True).events] == [
        "sent"
    ]


def test_the_brief_after_a_reopen_puts_the_new_task_first_and_once(team):
    thread = team.held(summary="The old task")
    team.a.done(thread)
    team.b.reopen(thread, summary="The sign is wrong")
    assert f"inbox claim --thread {thread}" in answer_text("read", team.a.read().to_dict())
    brief = answer_text("claim", team.a.claim().to_dict()).partition("\n")[2]
    assert brief.count("The sign is wrong") == 1
    assert brief.index("The sign is wrong") < brief.index("The old task")


def test_the_brief_puts_an_edited_reopening_first_and_no_notice(team):
    thread = team.held()
    team.leader.cancel(thread)
    team.leader.reopen(thread)
    team.leader.edit(thread, summary="Try again", depends_on=(needed := team.held()))
    team.a.done(needed)
    latest = answer_text("claim", team.a.claim().to_dict()).partition("\nearlier:\n")[0]
    assert [each.rpartition(": ")[2] for each in latest.splitlines()[3:]] == ["Try again"]


def test_work_on_a_text_that_was_since_replaced_is_not_handed_in_late(team, clock):
    thread = team.held(lease_seconds=60)
    clock.advance(61)
    team.leader.edit(thread, summary="Something else")
    with pytest.raises(LeaseConflict):
        team.a.done(thread)
    assert team.a.claim().messages[-1].summary == "Something else"


def test_reopening_a_run_reports_as_stuck_only_what_stays_so(team):
    needed = [team.held(run="till") for _ in range(2)]
    last = team.sent(run="till", depends_on=needed)
    team.b.cancel_run("till")
    team.b.reopen_run("till", status="cancelled")
    assert [each.summary for each in team.leader.read().messages if "Cannot start" in each.summary] == []
    team.a.fail(team.a.claim().thread.thread_id)
    team.leader.cancel_run("till")
    team.leader.read()
    team.leader.reopen_run("till", status="cancelled")
    assert [(each.thread_id, needed[0] in each.summary) for each in team.leader.read().messages] == [
        (last, True)
    ]

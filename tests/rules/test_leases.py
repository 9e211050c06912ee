import pytest

from inbox import InvalidInput, InvalidState, LeaseConflict, NoMatchingWork, NotFound, UnreadMessages
from support import eventually, git, new_repository

DAY = 86400


def progress(worker, thread, **options):
    return worker.update(thread, status="in_progress", summary="Working", **options)


def look_once(team, thread, wait="wait_reply"):
    with pytest.raises(NoMatchingWork):
        getattr(team.a, wait)(thread=thread, timeout_seconds=0)


def test_one_holder_at_a_time_even_under_one_name(team):
    thread = team.sent(pool="p")
    lease = team.a.claim(thread).lease
    for rival in (team.a, team.b):
        with pytest.raises(LeaseConflict) as conflict:
            rival.claim(thread)
        assert (conflict.value.details["holder"], conflict.value.details["expires_at"]) == (
            "worker-a",
            lease.expires_at,
        )
    assert "lease_token" not in team.thread(thread).lease.to_dict()


def test_an_addressed_thread_is_for_its_agent_alone(team):
    with pytest.raises(LeaseConflict, match="addressed to worker-a"):
        team.b.claim(team.sent())


def test_claiming_ones_own_thread_warns(team):
    assert [each.code for each in team.leader.claim(team.sent(to="leader")).warnings] == ["self_addressed"]


def test_the_next_claim_is_the_most_urgent_then_the_oldest(team):
    low, old, new = team.sent(priority="low"), team.sent(pool="p"), team.sent()
    urgent = team.sent(pool="q", priority="urgent")
    team.sent(pool="other", priority="urgent")
    assert [team.a.claim(pool="p,q").thread.thread_id for _ in range(4)] == [urgent, old, new, low]
    with pytest.raises(NoMatchingWork):
        team.a.claim(pool=["p", "q"])


def test_checks_run_in_order(team):
    thread = team.sent()
    with pytest.raises(InvalidInput):
        team.b.update("thr_none", status="done", summary="s")
    with pytest.raises(NotFound):
        progress(team.b, "thr_none")
    with pytest.raises(LeaseConflict, match="do not hold"):
        progress(team.a, thread)
    team.leader.cancel(thread)
    with pytest.raises(InvalidState):
        progress(team.b, thread)


def test_a_dead_holders_thread_comes_back_without_a_daemon(team, clock):
    thread = team.held(lease_seconds=1, pool="p")
    clock.advance(1)
    (back,) = team.b.fetch(pool="p").threads
    assert (back.status, back.assigned_to, back.lease) == ("pending", None, None)
    (notice,) = team.leader.read().messages
    assert (notice.kind, notice.from_agent) == ("control", "inbox")
    with pytest.raises(LeaseConflict, match="lapsed") as late:
        progress(team.a, thread)
    assert f"inbox claim --thread {thread}" in late.value.hint
    team.b.claim(thread)
    for too_late in (lambda: progress(team.a, thread), lambda: team.a.done(thread)):
        with pytest.raises(LeaseConflict):
            too_late()


def test_the_last_lapse_fails_the_thread(team, clock):
    thread = team.held(lease_seconds=1, max_attempts=1)
    clock.advance(2)
    with pytest.raises(InvalidState):
        team.a.done(thread)
    # The expiry stands although the command that applied it was refused.
    assert team.sql("SELECT stage FROM threads") == [{"stage": "failed"}]
    assert [each.kind for each in team.leader.read().messages] == ["result"]


def test_late_work_is_accepted_until_someone_else_has_the_thread(team, clock):
    kept, moved = team.held(lease_seconds=1, pool="p"), team.held(lease_seconds=1)
    clock.advance(5)
    with pytest.raises(LeaseConflict):
        team.a.done(kept, lease_token="lease_other")
    finished = team.a.done(kept).thread
    assert (finished.status, finished.assigned_to) == ("done", "worker-a")
    team.leader.reassign(moved, to="worker-a")
    with pytest.raises(LeaseConflict):
        team.a.done(moved)


def test_a_token_fences_off_an_earlier_claim_of_the_same_name(team, clock):
    thread = team.sent()
    old = team.a.claim(thread, lease_seconds=1).lease.lease_token
    clock.advance(2)
    new = team.a.claim(thread).lease.lease_token
    for command in (team.a.renew, team.a.done, team.a.fail, team.a.release):
        with pytest.raises(LeaseConflict):
            command(thread, lease_token=old)
    assert progress(team.a, thread, lease_token=new).thread.status == "in_progress"


def test_every_write_and_wait_of_the_holder_renews(team, clock):
    thread = team.held(lease_seconds=2)
    for act in (
        lambda: progress(team.a, thread),
        lambda: team.a.renew(thread),
        lambda: team.a.send(thread=thread, summary="FYI"),
        lambda: team.a.edit(thread, subject="Better"),
        lambda: look_once(team, thread),
        lambda: look_once(team, thread, "watch"),
        lambda: progress(team.a, thread),
    ):
        clock.advance(1.5)
        act()
    assert (team.thread(thread).lease.agent, team.thread(thread).attempts) == ("worker-a", 1)


def test_a_sleeping_holder_keeps_renewing(team, clock):
    thread = team.held(lease_seconds=0.4)
    team.waiting(team.a.wait_reply, thread)
    for _ in range(3):
        before = team.thread(thread).lease.expires_at
        clock.advance(0.3)
        eventually(lambda before=before: team.thread(thread).lease.expires_at > before)
    assert team.thread(thread).status == "claimed"


def test_renew_makes_no_event_and_can_change_the_length(team, clock):
    thread = team.held(lease_seconds=1)
    before = team.thread(thread)
    clock.advance(0.5)
    assert team.a.renew(thread, lease_seconds=100).thread.updated_at == before.updated_at
    clock.advance(99)
    assert team.thread(thread).status == "claimed"


def test_the_clock_pauses_while_blocked_and_restarts_with_the_answer(team, clock):
    thread = team.blocked(lease_seconds=2)
    clock.advance(3600)
    assert team.thread(thread).lease.expires_at is None
    assert team.leader.reply(thread, summary="This").thread.lease.expires_at is not None
    clock.advance(2)
    assert team.thread(thread).status == "pending"


def test_waiting_again_pauses_again(team, clock):
    thread = team.blocked(lease_seconds=2)
    team.leader.send(thread=thread, summary="Hold on")
    team.a.wait_reply(thread)
    look_once(team, thread)
    clock.advance(3600)
    assert (team.thread(thread).status, team.thread(thread).lease.expires_at) == ("blocked", None)


def test_a_pause_and_renewal_by_waiting_end_after_a_day(team, clock):
    blocked, waiting = team.blocked(), team.held(lease_seconds=DAY / 2)
    for _ in range(3):
        clock.advance(DAY / 3 - 1)
        look_once(team, blocked)
        look_once(team, waiting)
    clock.advance(3)
    assert [team.thread(each).status for each in (blocked, waiting)] == ["pending", "pending"]


def test_retry_backs_off_until_the_attempts_run_out(team, clock):
    thread = team.held(max_attempts=2)
    requeued = team.a.fail(thread, retry=True, summary="Flaky")
    assert (requeued.thread.status, requeued.thread.ready, requeued.message.kind) == (
        "pending",
        False,
        "control",
    )
    with pytest.raises(InvalidState, match="retried at"):
        team.a.claim(thread)
    with pytest.raises(NoMatchingWork):
        team.a.fetch()
    clock.advance(2)
    assert "Flaky" in [message.summary for message in team.a.claim().messages]
    final = team.a.fail(thread, retry=True)
    assert (final.thread.status, final.message.kind) == ("failed", "result")


def test_release_spends_no_attempt(team):
    thread = team.held(max_attempts=1, pool="p")
    released = team.a.release(thread).thread
    assert (released.status, released.attempts, released.assigned_to) == ("pending", 0, None)
    assert team.leader.read().messages[0].kind == "control"
    assert team.b.claim(pool="p").thread.thread_id == thread


def test_a_change_of_plan_refuses_done_once_and_is_shown(team):
    thread = team.held()
    note = team.leader.send(thread=thread, kind="progress", summary="FYI").message
    change = team.leader.send(thread=thread, summary="Use the other API").message
    warned = progress(team.a, thread)
    assert (warned.unread, [each.code for each in warned.warnings]) == (2, ["unread_instruction"])
    with pytest.raises(UnreadMessages) as refusal:
        team.a.done(thread)
    assert refusal.value.details["messages"] == [change.to_dict()]
    assert refusal.value.details["earlier_unread"] == [note.to_dict()]
    assert team.a.done(thread).thread.status == "done"


@pytest.mark.parametrize("goes_on", [False, True])
def test_so_does_the_answer_to_its_question(team, goes_on):
    thread = team.blocked()
    if goes_on:
        progress(team.a, thread)
    answer = team.leader.reply(thread, summary="Do not drop it").message
    with pytest.raises(UnreadMessages, match="an answer") as refusal:
        team.a.done(thread)
    assert refusal.value.details["messages"] == [answer.to_dict()]
    assert team.a.done(thread).thread.status == "done"


def test_a_mere_note_does_not_refuse_done_and_force_overrides(team):
    noted, told = team.held(), team.held()
    team.leader.send(thread=noted, kind="progress", summary="FYI")
    assert team.a.done(noted).unread == 1
    team.leader.reply(told, summary="An answer to nothing")
    assert [each.code for each in team.a.done(told, force=True).warnings] == ["unread_instruction"]


def test_a_late_done_also_sees_what_was_sent_to_the_pool(team, clock):
    thread = team.held(lease_seconds=1, pool="p")
    clock.advance(2)
    team.leader.send(thread=thread, summary="Changed")
    with pytest.raises(UnreadMessages):
        team.a.done(thread)


def test_a_result_records_the_callers_checkout(team, tmp_path, monkeypatch):
    main = new_repository(tmp_path / "main")
    git(main, "worktree", "add", "-q", "-b", "feature/x", tmp_path / "linked")
    monkeypatch.chdir(tmp_path / "linked")
    expected = {"branch": "feature/x", "commit": git(main, "rev-parse", "HEAD")}
    assert team.a.done(team.held()).message.git.to_dict() == expected
    git(main, "pack-refs", "--all")
    assert team.a.fail(team.held()).message.git.to_dict() == expected
    git(tmp_path / "linked", "checkout", "-q", "--detach")
    assert team.a.done(team.held()).message.git.to_dict() == {**expected, "branch": None}

import pytest

from inbox import Inbox, InvalidInput, LeaseConflict, NoMatchingWork, NotFound, WorkFailed
from support import eventually


@pytest.fixture(autouse=True)
def _only_rings_wake(monkeypatch):
    """Without the safety poll, a missing ring fails the test rather than slowing it."""
    monkeypatch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 3600)


def ended(future):
    return future.result(timeout=30)


def empty(call, *arguments, **keywords):
    with pytest.raises(NoMatchingWork) as nothing:
        call(*arguments, **keywords)
    return nothing.value.details


def test_an_answer_that_came_first_is_returned_once(team):
    thread = team.blocked()
    answer = team.leader.reply(thread, summary="This").message
    assert team.a.wait_reply(thread, timeout_seconds=0).message == answer
    assert empty(team.a.wait_reply, thread, timeout_seconds=0)["last_answer"] == answer.to_dict()


def test_an_unread_answer_to_an_earlier_question_does_not_wake(team):
    thread = team.blocked()
    old = team.leader.reply(thread, summary="Old").message
    team.a.update(thread, status="blocked", summary="And now?")
    wait = team.waiting(team.a.wait_reply, thread)
    new = team.leader.reply(thread, summary="New").message
    assert (ended(wait).message, ended(wait).earlier_unread) == (new, [old])


def test_ones_own_message_wakes_no_one(team):
    thread = team.blocked()
    assert (
        empty(team.a.wait_reply, thread, kinds="question", after_event=0, timeout_seconds=0)["reason"]
        == "timeout"
    )


def test_waiting_on_finished_work_ends_at_once(team):
    thread = team.held()
    team.a.done(thread)
    assert team.leader.wait_reply(thread).message.kind == "result"
    assert empty(team.leader.wait_reply, thread, timeout_seconds=float("inf"))["reason"] == "thread_closed"


def test_a_bystander_wakes_without_taking_mail(team):
    thread = team.blocked()
    wait = team.waiting(team.b.wait_reply, thread)
    team.leader.reply(thread, summary="This")
    assert ended(wait).message.to_agent == "worker-a"
    assert team.a.status().unread == 1
    assert team.sql("SELECT agent FROM thread_reads") == [{"agent": "worker-a"}]


def test_a_timed_out_cursor_resumes_with_nothing_missed(team):
    thread = team.held()
    cursor = empty(team.a.wait_reply, thread, timeout_seconds=0.01)["next_event_id"]
    sent = [team.leader.send(thread=thread, summary=text).message for text in "12"]
    team.a.read()
    for message in sent:
        woken = team.a.wait_reply(thread, after_event=cursor, timeout_seconds=0)
        assert woken.message == message
        cursor = woken.next_event_id
    assert empty(team.a.wait_reply, thread, after_event=cursor, timeout_seconds=0)["next_event_id"] == cursor


def test_cursors_from_elsewhere_are_refused(team):
    thread = team.held()
    with pytest.raises(InvalidInput, match="beyond"):
        team.a.wait_reply(thread, after_event=99)
    with pytest.raises(NotFound):
        team.a.wait_reply(thread, after_message="msg_none")


@pytest.mark.parametrize("command", ["wait_reply", "read", "ask"])
@pytest.mark.not_over_http
def test_mail_read_meanwhile_by_a_hook_still_ends_a_wait(team, monkeypatch, command):
    thread = team.held()
    subscribe = team.a._context.subscribe

    def answer_and_hook_first(topics):
        team.leader.send(thread=thread, summary="News")
        assert team.a.read().messages[0].summary == "News"
        return subscribe(topics)

    monkeypatch.setattr(team.a._context, "subscribe", answer_and_hook_first)
    arguments = {"wait_reply": {"thread": thread}, "read": {}, "ask": {"thread": thread, "summary": "?"}}[
        command
    ]
    result = getattr(team.a, command)(**arguments, timeout_seconds=30)
    assert (result.messages[0] if command == "read" else result.message).summary == "News"


def test_ask_blocks_wakes_and_resumes(team):
    thread = team.held()
    ask = team.waiting(team.a.ask, thread, summary="Which?")
    assert team.thread(thread).status == "blocked"
    team.leader.reply(thread, summary="This")
    assert (ended(ask).message.summary, ended(ask).thread.status) == ("This", "in_progress")
    assert team.a.status().unread == 0


def test_repeating_a_question_posts_nothing(team):
    thread = team.held()
    for _ in range(2):
        empty(team.a.ask, thread, summary="Which?", timeout_seconds=0)
    team.leader.reply(thread, summary="This")
    team.a.read()
    assert [team.a.ask(thread, summary="Which?").message.summary for _ in range(2)] == ["This", "This"]
    assert [each.kind for each in team.a.show(thread).messages] == ["task", "question", "answer"]


def test_ask_is_not_ended_by_an_answer_to_another_question(team):
    thread = team.held()
    first = team.a.update(thread, status="blocked", summary="First?").message
    empty(team.a.ask, thread, summary="Second?", timeout_seconds=0)
    team.leader.reply(thread, in_reply_to=first.message_id, summary="To the first")
    empty(team.a.ask, thread, summary="Second?", timeout_seconds=0)
    assert team.thread(thread).lease.agent == "worker-a"


def test_an_instruction_ends_ask_once_and_leaves_it_blocked(team):
    thread = team.held()
    ask = team.waiting(team.a.ask, thread, summary="Which?")
    team.leader.send(thread=thread, summary="Hold on")
    assert (ended(ask).message.kind, ended(ask).thread.status) == ("control", "blocked")
    empty(team.a.ask, thread, summary="Which?", timeout_seconds=0)
    assert team.thread(thread).lease.expires_at is None


def test_ask_ends_when_the_thread_is_taken_away(team):
    cancelled, moved = team.held(), team.held()
    asks = [team.waiting(team.a.ask, each, summary="Which?") for each in (cancelled, moved)]
    team.leader.cancel(cancelled, reason="Dropped")
    team.leader.reassign(moved, to="worker-b")
    assert (ended(asks[0]).message.summary, ended(asks[0]).thread.status) == ("Dropped", "cancelled")
    with pytest.raises(LeaseConflict):
        ended(asks[1])


def test_read_waits_through_progress(team):
    thread = team.held()
    team.a.update(thread, status="in_progress", summary="Working")
    assert empty(team.leader.read, timeout_seconds=0)["unread"] == 1
    wait = team.waiting(team.leader.read)
    team.a.done(thread)
    assert ([each.kind for each in ended(wait).messages], ended(wait).open_threads) == (
        ["progress", "result"],
        0,
    )


def test_a_running_wait_applies_an_expiry(team):
    team.held(lease_seconds=0.3, pool="p")
    assert ended(team.waiting(team.b.claim, pool="p")).thread.attempts == 2


def test_waiting_claimers_wake_for_new_and_for_newly_ready_work(team):
    claim = team.waiting(team.a.claim)
    first = team.sent()
    assert ended(claim).thread.thread_id == first
    pooled, named = team.sent(pool="p", depends_on=first), team.sent(to="worker-b", depends_on=first)
    claims = [team.waiting(team.a.claim, pool="p"), team.waiting(team.b.claim, named)]
    team.a.done(first, summary="The result")
    assert [ended(each).thread.thread_id for each in claims] == [pooled, named]
    assert ended(claims[0]).dependencies[0].result.summary == "The result"


def test_dismissal_ends_claims_once_nothing_is_pending(team):
    first = team.held()
    last = team.sent(pool="p", depends_on=first)
    team.leader.dismiss(pool="p")
    assert empty(team.b.claim, pool="p")["reason"] == "empty"
    claim = team.waiting(team.b.claim, pool="p")
    team.leader.cancel(last)
    assert empty(ended, claim)["reason"] == "dismissed"
    team.b.claim(team.sent(pool="p"))
    claim = team.waiting(team.b.claim, pool="p")
    team.leader.dismiss(to="worker-b")
    assert empty(ended, claim)["reason"] == "dismissed"


def test_watch_narrows_and_resumes(team):
    mine, other = team.held(run="r"), team.sent(to="worker-b")
    everything = team.nobody.watch(after_event=0)
    assert [(each.event_id, each.type) for each in everything.events] == [
        (1, "sent"),
        (2, "claimed"),
        (3, "sent"),
    ]
    assert [each.thread_id for each in team.b.watch(after_event=0).events] == [other]
    assert team.nobody.watch(after_event=0, limit=2).next_event_id == 2
    watches = [
        team.waiting(team.nobody.watch, status="done"),
        team.waiting(team.nobody.watch, run="r"),
        team.waiting(team.nobody.watch, thread=mine),
        team.waiting(team.a.watch),
    ]
    team.b.claim(other)
    finished = team.a.done(mine)
    assert [[event.event_id for event in ended(each).events] for each in watches] == [[finished.event_id]] * 4


def test_wait_returns_results_and_stops_for_questions(team):
    first, second = team.held(run="r"), team.held(run="r")
    wait = team.waiting(team.leader.wait, run="r")
    team.a.update(first, status="blocked", summary="Which?")
    assert empty(ended, wait)["reason"] == "question"
    team.leader.reply(first, summary="This")
    assert empty(team.leader.wait, run="r", timeout_seconds=0)["total"] == 2
    wait = team.waiting(team.leader.wait, [first, second])
    team.a.wait_reply(first, timeout_seconds=0)
    team.a.done(first, summary="1"), team.a.done(second, summary="2")
    assert [each.result.summary for each in ended(wait).threads] == ["1", "2"]


def test_wait_fails_as_soon_as_a_thread_can_never_start(team):
    first = team.held()
    last = team.sent(depends_on=team.sent(depends_on=first))
    wait = team.waiting(team.leader.wait, last)
    team.a.fail(first)
    with pytest.raises(WorkFailed, match="never start"):
        ended(wait)
    with pytest.raises(NotFound):
        team.leader.wait(run="typo")


def test_closing_from_another_thread_ends_waits(team):
    worker = Inbox(team.db, agent="worker-a")
    waits = [team.waiting(worker.claim), team.waiting(worker.read), team.waiting(worker.watch)]
    worker.close()
    assert [empty(ended, each)["reason"] for each in waits] == ["closed"] * 3
    with pytest.raises(InvalidInput, match="closed"):
        worker.list()


def test_a_waiting_worker_becomes_known(team):
    team.waiting(team.b.claim)
    eventually(lambda: team.nobody.status().agents)
    assert team.leader.send(to="worker-b", summary="s").warnings == []


def test_an_answer_does_not_hide_the_instruction_that_followed_it(team):
    thread = team.blocked()
    team.leader.reply(thread, summary="Yes")
    team.leader.send(thread=thread, summary="Stop, do not deploy")
    answered = team.a.ask(thread, summary="Which?")
    assert (answered.message.summary, answered.unread) == ("Yes", 1)
    assert "do not deploy" in answered.warnings[0].message


def test_a_reworded_question_points_to_the_answer_that_came(team):
    thread = team.blocked()
    team.leader.reply(thread, summary="Yes")
    with pytest.raises(NoMatchingWork) as nothing:
        team.a.ask(thread, summary="Which, again?", timeout_seconds=0)
    assert (nothing.value.details["unread"], "inbox read" in nothing.value.hint) == (1, True)


def test_a_waiter_who_lost_the_thread_is_told(team, clock):
    thread = team.held(pool="p", lease_seconds=1)
    clock.advance(2)
    team.b.claim(thread)
    with pytest.raises(NoMatchingWork) as nothing:
        team.a.wait_reply(thread, timeout_seconds=0)
    assert "do not hold" in nothing.value.hint


def test_wait_stops_for_a_question_that_holds_up_its_threads(team):
    first, _ = team.held(), team.blocked()
    wait = team.waiting(team.leader.wait, team.sent(depends_on=team.sent(depends_on=first)))
    team.a.update(first, status="blocked", summary="Which?")
    assert empty(ended, wait)["thread_id"] == first


def test_status_does_not_send_a_worker_to_wait_for_an_answer_that_it_has(team):
    thread = team.blocked()
    assert team.a.status().next == f"inbox wait-reply --thread {thread}"
    team.leader.reply(thread, summary="This")
    team.a.read()
    with pytest.raises(NoMatchingWork):
        team.a.wait_reply(thread, timeout_seconds=0)
    assert team.a.status().next == f"inbox show --thread {thread}"


def test_a_lapsed_holder_who_waits_is_told_to_claim_again(team, clock):
    thread = team.held(lease_seconds=1)
    clock.advance(2)
    with pytest.raises(NoMatchingWork) as nothing:
        team.a.wait_reply(thread, timeout_seconds=0)
    assert f"inbox claim --thread {thread}" in nothing.value.hint

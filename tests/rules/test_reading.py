import json

import pytest

from inbox import NoMatchingWork, UnreadMessages
from inbox._api.session import Session
from support.lease import runners_lease

BUDGET = 24_000


def summaries(messages):
    return [message.summary for message in messages]


def ids(result):
    return [thread.thread_id for thread in result.threads]


def size(result):
    return len(json.dumps(result.to_dict(), ensure_ascii=False, separators=(",", ":")).encode())


def test_read_gives_each_message_once_oldest_first(team):
    first, second = team.held(), team.held()
    for thread, text in ((first, "1"), (second, "2"), (first, "3")):
        team.a.update(thread, status="in_progress", summary=text)
    assert summaries(team.leader.read(peek=True).messages) == ["1", "2", "3"]
    page = team.leader.read(limit=2)
    assert (summaries(page.messages), page.more) == (["1", "2"], True)
    assert summaries(team.leader.read().messages) == ["3"]
    with pytest.raises(NoMatchingWork) as empty:
        team.leader.read()
    assert empty.value.details["open_threads"] == 2
    assert summaries(team.leader.read(last=2).messages) == ["2", "3"]


def test_readers_who_share_a_name_do_not_both_get_a_message(team):
    for number in range(16):
        team.sent(summary=str(number))
    reads = [team.in_background(team.a.read, limit=2) for _ in range(8)]
    assert sorted(int(each) for read in reads for each in summaries(read.result().messages)) == list(
        range(16)
    )


def test_looking_moves_no_cursor(team):
    thread = team.sent()
    team.a.fetch(), team.a.show(thread), team.a.list(), team.a.status(), team.a.read(last=5)
    assert team.a.status().unread == 1
    message = team.a.show(thread, mark_read=True).messages[0]
    assert team.a.status().unread == 0
    assert team.sql("SELECT last_read_message_id AS id FROM thread_reads") == [{"id": message.message_id}]


def test_what_a_cursor_passes_over_is_shown(team):
    thread = team.sent(summary="0")
    sent = [team.leader.send(thread=thread, summary=text).message for text in "123"]
    shown = team.a.show(thread, message=sent[1].message_id, mark_read=True)
    assert (summaries(shown.earlier_unread), summaries(shown.messages)) == (["0", "1"], ["2"])
    team.a.show(thread, message=sent[0].message_id, mark_read=True)
    assert summaries(team.a.show(thread, unread=True).messages) == ["3"]


def test_deferred_mail_stays_unread_until_it_is_delivered(team):
    team.sent()
    for delivered in (False, True):
        session = Session(team.a, deferred=True)
        assert len(session.read().messages) == 1
        if delivered:
            session.delivered()
    assert team.a.status().unread == 0


def test_fetch_takes_in_pools_and_leaves_out_what_is_not_ready(team):
    own, pooled = team.sent(), team.sent(pool="p")
    team.sent(depends_on=own)
    team.b.claim(team.sent(pool="p"))
    assert ids(team.a.fetch()) == [own]
    assert ids(team.a.fetch(pool="p")) == ids(team.a.fetch(pool="p", unread=True)) == [pooled, own]
    team.a.show(pooled, mark_read=True)
    assert ids(team.a.fetch(pool="p", unread=True)) == [own]
    assert ids(team.b.fetch(pool="p", unread=True)) == [pooled]


def test_fetch_unread_is_the_same_under_a_deep_backlog(team):
    tasks = [{"key": f"k{n}", "summary": "s", "to": "worker-a"} for n in range(250)]
    newest = ids(team.leader.plan({"run": "r", "tasks": tasks}))[::-1]
    team.a.show(newest[1], mark_read=True)
    assert ids(team.a.fetch(unread=True, limit=2)) == [newest[0], newest[2]]


def test_list_filters_and_pages_by_latest_change(team, clock):
    first, second, third = team.sent(run="r"), team.sent(pool="p", run="r"), team.sent(to="worker-b")
    team.a.claim(first)
    assert ids(team.nobody.list()) == [first, third, second]
    page = team.nobody.list(limit=1, offset=1)
    assert (ids(page), page.more) == ([third], True)
    assert ids(team.nobody.list(run="r", status="Pending, in-progress")) == [second]
    assert ids(team.nobody.list(assigned_to="worker-b", created_by="leader")) == [third]
    assert ids(team.nobody.list(pool=["p", "q"])) == [second]
    assert team.nobody.list(status="canceled").threads == []


def test_a_budgeted_read_stops_early_or_cuts_but_loses_nothing(team):
    for body in ("a" * 15_000, "b" * 15_000, '完"\n' * 50_000):
        team.sent(body=body, payload={"big": "x" * 20_000} if "完" in body else None)
    reads = [Session(team.a, budget=BUDGET).read() for _ in range(3)]
    assert [(len(each.messages), each.more, each.messages[0].truncated) for each in reads] == [
        (1, True, False),
        (1, True, False),
        (1, False, True),
    ]
    assert max(map(size, reads)) < BUDGET + 500
    assert len(team.a.show(reads[2].messages[0].thread_id).messages[0].body) == 150_000


def test_a_budgeted_claim_shares_its_room(team):
    needed = [team.held() for _ in range(3)]
    for each in needed:
        team.a.done(each, body="r" * 40_000)
    thread = team.sent(body="t" * 5_000, depends_on=needed)
    brief = Session(team.a, budget=BUDGET).claim(thread)
    assert size(brief) < BUDGET + 500
    assert (brief.messages[0].body, brief.more) == ("t" * 5_000, False)
    assert [each.result.truncated for each in brief.dependencies] == [True] * 3


@pytest.mark.parametrize("destination", [{}, {"pool": "p"}], ids=["agent", "pool"])
def test_instructions_left_out_of_a_brief_stay_unread(team, destination):
    thread = team.sent(**destination)
    for number in range(40):
        team.leader.send(thread=thread, summary=f"{number} " + "x" * 1000)
    brief = Session(team.a, budget=BUDGET).claim(thread)
    assert brief.more
    assert size(brief) < BUDGET + 500
    assert len(brief.messages) + brief.unread == 41
    assert len(team.a.read(peek=True, limit=50).messages) == brief.unread
    with pytest.raises(UnreadMessages):
        team.a.done(thread)


def test_search_finds_plain_words_in_any_script(team):
    texts = [
        "租约拥有者",
        "call retry_policy() in src/http/Client.py",
        'say "NEAR" OR x* 100% a\\b',
        "Größe ÉCOLE",
    ]
    threads = [team.sent(body=f"intro\n{text}") for text in texts]
    queries = {"租约": 0, "拥有者": 0, "retry_policy": 1, "http/client.py CALL": 1, '"near" OR x*': 2}
    for query, at in {**queries, "100%": 2, "a\\b": 2, "école": 3}.items():
        (found,) = team.nobody.search(query).messages
        assert found.thread_id == threads[at]
        assert texts[at] in found.snippet
    assert team.nobody.search("retry%policy").messages == team.nobody.search("租约 école").messages == []
    page = team.nobody.search("intro", limit=3)
    assert ([each.thread_id for each in page.messages], page.more) == (threads[:0:-1], True)


def test_search_follows_an_edited_subject(team):
    thread = team.sent(subject="Alpha", summary="Details")
    assert len(team.nobody.search("alpha details").messages) == 1
    team.leader.edit(thread, subject="Omega")
    assert [len(team.nobody.search(word).messages) for word in ("alpha", "omega", "details")] == [0, 1, 1]


def test_a_brief_keeps_an_old_change_of_plan_ahead_of_progress(sqlite_team):
    team, thread = sqlite_team, sqlite_team.held(pool="p")
    team.leader.send(thread=thread, summary="Use B")
    for _ in range(120):
        team.a.update(thread, status="in_progress", summary="Working")
    team.a.release(thread)
    brief = Session(team.b, budget=BUDGET).claim(thread)
    assert (brief.more, "Use B" in summaries(brief.messages)) == (True, True)


@pytest.mark.not_over_http
def test_read_counts_open_threads_as_of_the_mail_that_it_returns(team, monkeypatch):
    first, second = team.held(), team.held()
    team.a.done(first)
    mark_read = team.leader._context.mark_read

    def overtaken(*arguments, **options):
        team.a.done(second)
        return mark_read(*arguments, **options)

    monkeypatch.setattr(team.leader._context, "mark_read", overtaken)
    mail = team.leader.read()
    assert (len(mail.messages), mail.open_threads) == (1, 1)


def test_read_says_which_questions_have_an_answer(team):
    team["person"].reply(team.blocked(), summary="No")
    team.blocked()
    # It may be asked again, which posts nothing.
    team.a.update(team.blocked(), status="in_progress", summary="Guessing")
    assert [each.answered for each in team.leader.read().messages] == [True, False, False, False]


def test_old_progress_notes_never_cut_the_task(team):
    thread = team.held(body="x" * 15_000)
    for number in range(40):
        team.a.update(thread, status="in_progress", summary=f"p{number}")
    team.a.release(thread)
    brief = Session(team.a, budget=BUDGET).claim(thread)
    assert len(brief.messages[0].body) == 15_000 and brief.more and size(brief) < BUDGET + 500


def test_done_is_refused_until_every_instruction_has_fitted_an_answer(team):
    thread, seen = team.held(), []
    sent = [team.leader.send(thread=thread, summary=f"{n} " * 1000).message.message_id for n in range(30)]
    while len(seen) < len(sent):
        with pytest.raises(UnreadMessages) as refusal:
            Session(team.a, budget=BUDGET).done(thread)
        assert len(json.dumps(refusal.value.details)) < BUDGET + 500
        seen += [each["message_id"] for each in refusal.value.details["messages"]]
    assert seen == sent and team.a.done(thread).thread.status == "done"


def test_a_runners_command_leaves_a_delegated_thread_to_the_sibling_that_holds_it(team):
    mine = Session(team.a, lease=runners_lease(team.a, team.sent()))
    siblings, anothers = (mine.send(pool="p", summary="Part").thread.thread_id for _ in range(2))
    team.a.claim(siblings)
    team.leader.send(thread=siblings, summary="Stop")
    team.b.done(team.b.claim(anothers).thread.thread_id)
    assert [each.thread_id for each in mine.read().messages] == [anothers]
    with pytest.raises(UnreadMessages):
        team.a.done(siblings)


def test_a_runners_command_keeps_to_its_own_mail_after_its_lease_has_ended(team):
    lease = runners_lease(team.a, team.sent())
    team.leader.send(thread=team.held(), summary="For a sibling")
    team.leader.cancel(lease[0])
    assert [each.thread_id for each in Session(team.a, lease=lease).read().messages] == [lease[0]]


def test_a_lease_that_was_taken_by_hand_hides_no_mail(team):
    claim, other = team.a.claim(team.sent()), team.held()
    worker = Session(team.a, lease=(claim.thread.thread_id, claim.lease.lease_token))
    for end in (lambda: None, lambda: worker.done(claim.thread.thread_id)):
        end()
        team.leader.send(thread=other, summary="Change")
        assert [each.thread_id for each in worker.read().messages] == [other]


def test_a_runners_command_may_read_under_another_name(team):
    lease, thread = runners_lease(team.a, team.sent()), team.sent(to="worker-b")
    assert Session(team.b, lease=lease).read().messages[0].thread_id == thread


def test_a_refused_done_shows_an_instruction_however_much_came_before_it(team):
    thread, worker = team.held(), Session(team.a, budget=BUDGET)
    for _ in range(45):
        team.leader.send(thread=thread, kind="progress", summary="x" * 400)
    team.leader.send(thread=thread, summary="Use B")
    earlier = 0
    for _ in range(2):
        with pytest.raises(UnreadMessages) as refusal:
            worker.done(thread)
        assert [each["summary"] for each in refusal.value.details["messages"]] == ["Use B"]
        earlier += len(refusal.value.details["earlier_unread"])
    assert earlier == 45 and worker.done(thread).thread.status == "done"


def test_a_refused_done_gets_past_mail_that_cannot_be_cut_to_fit(team):
    thread, worker = team.held(), Session(team.a, budget=BUDGET)
    links = [f"https://example.invalid/{number}/{'x' * 2000}" for number in range(20)]
    team.leader.send(thread=thread, kind="progress", summary="Links", body="y" * 50_000, artifact=links)
    team.leader.send(thread=thread, summary="Use B")
    with pytest.raises(UnreadMessages) as refusal:
        worker.done(thread)
    assert [each["truncated"] for each in refusal.value.details["earlier_unread"]] == [True]
    assert worker.done(thread).thread.status == "done"


def test_a_long_count_of_unread_messages_stays_exact(team):
    thread = team.held()

    def unread_after(notes):
        for _ in range(notes):
            team.leader.reply(thread, kind="progress", summary="News")
        return team.a.update(thread, status="in_progress", summary="Busy").unread

    assert [unread_after(25), unread_after(0), unread_after(5)] == [25, 25, 30]
    team.a.read(limit=3)
    assert unread_after(1) == 28
    team.leader.reply(thread, kind="question", summary="How far along?")
    assert unread_after(0) == 29
    assert [each.kind for each in team.a.read(limit=1).messages] == ["question"]
    assert unread_after(0) == 28

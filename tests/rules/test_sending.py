import re

import pytest

from inbox import Inbox, InvalidInput, InvalidState, NotFound


def codes(result):
    return [warning.code for warning in result.warnings]


def test_a_new_thread_has_every_field_of_the_contract(team):
    sent = team.leader.send(to="worker-a", summary="Add retries", run="r", priority=" HIGH ")
    thread, message = sent.thread.to_dict(), sent.message.to_dict()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", thread["created_at"])
    assert thread == {
        **{
            "thread_id": message["thread_id"],
            "subject": "Add retries",
            "status": "pending",
            "priority": "high",
        },
        **{"created_by": "leader", "assigned_to": "worker-a", "pool": None, "run_id": "r", "key": None},
        **{"depends_on": [], "ready": True, "attempts": 0, "max_attempts": 3, "lease": None},
        **{"step": "work", "landed_commit": None},
        "latest_message_id": message["message_id"],
        **dict.fromkeys(("created_at", "updated_at"), message["created_at"]),
    }
    assert {name: message[name] for name in message if not name.endswith(("_id", "_at"))} == {
        **{"kind": "task", "from_agent": "leader", "to_agent": "worker-a", "in_reply_to": None},
        **{"summary": "Add retries", "body": "", "payload_json": {}, "artifacts": [], "git": None},
    }
    shown = team.nobody.show(sent.thread.thread_id)
    assert (shown.thread, shown.messages) == (sent.thread, [sent.message])


def test_subject_and_summary_default_to_each_other_and_then_to_the_body(team):
    assert team.leader.send(to="x", subject="Title", body="More").message.summary == "Title"
    sent = team.leader.send(to="x", body="\n First line \nsecond")
    assert (sent.thread.subject, sent.message.summary) == ("First line", "First line")
    with pytest.raises(InvalidInput):
        team.leader.send(to="x", summary="  ")


@pytest.mark.not_over_http
def test_only_send_and_plan_create_a_missing_database(db):
    with Inbox(db, agent="leader") as leader:
        for call in (leader.list, leader.claim, lambda: leader.send(to="x", summary="s", depends_on="thr_x")):
            with pytest.raises(NotFound, match="there is no inbox"):
                call()
        assert "created_database" in codes(leader.send(to="x", summary="s"))
        assert codes(leader.send(to="x", summary="s")) == []
        assert leader.init().created is False


def test_a_mistyped_recipient_warns_once_and_names_the_nearest(team):
    team.sent()
    typo = team.leader.send(to="wroker-a", summary="s")
    assert codes(typo) == ["new_agent"]
    assert "worker-a" in typo.warnings[0].message
    same = team.leader.send(to=" @Worker-A ", summary="s")
    assert (same.thread.assigned_to, codes(same)) == ("worker-a", [])


def test_names_are_normalised_in_any_script(team):
    team.sent(to="E\u0301quipe-工人")
    assert team["équipe-工人"].fetch().threads[0].assigned_to == "équipe-工人"


@pytest.mark.parametrize("name", ["", "a b", "a,b", "a\x1bb", "a\u3000b", "x" * 65, "Inbox", "a\ud800", 7])
def test_bad_names_are_refused(sqlite_team, name):
    with pytest.raises(InvalidInput):
        sqlite_team.sent(to=name)


def test_a_thread_needs_exactly_one_destination(team):
    for destination in ({}, {"to": "a", "pool": "p"}, {"pool": "p,q"}):
        with pytest.raises(InvalidInput):
            team.leader.send(summary="s", **destination)
    assert team.nobody.list().threads == []


def test_an_instruction_goes_to_the_other_party_and_changes_nothing_else(team):
    thread = team.held()
    told = team.leader.send(thread=thread, summary="Also this")
    assert (told.message.kind, told.message.to_agent, told.thread.status) == (
        "control",
        "worker-a",
        "claimed",
    )
    assert team.a.send(thread=thread, summary="Noted").message.to_agent == "leader"
    aside = team.leader.send(thread=thread, to="worker-b", summary="FYI")
    assert (aside.message.to_agent, aside.thread.assigned_to) == ("worker-b", "worker-a")
    for wrong in ({"kind": "result"}, {"priority": "high"}):
        with pytest.raises(InvalidInput):
            team.leader.send(thread=thread, summary="s", **wrong)


def test_reply_takes_the_latest_unanswered_question(team):
    thread = team.held()
    first, second = (team.a.update(thread, status="blocked", summary=text).message for text in "12")
    answers = [team.leader.reply(thread, summary="A") for _ in range(3)]
    assert [answer.question for answer in answers] == [second, first, None]
    assert [answer.message.to_agent for answer in answers] == ["worker-a"] * 3
    assert answers[0].thread.status == "blocked"


def test_reply_reaches_the_new_holder_when_the_asker_is_gone(team):
    thread = team.blocked()
    team.leader.reassign(thread, to="worker-b")
    team.b.claim(thread)
    assert team.leader.reply(thread, summary="Use X").message.to_agent == "worker-b"


def test_reply_refuses_a_closed_thread_and_a_foreign_message(team):
    thread, other = team.held(), team.leader.send(to="x", summary="s").message
    with pytest.raises(NotFound):
        team.leader.reply(thread, summary="s", in_reply_to=other.message_id)
    team.leader.cancel(thread, reason="Not needed")
    with pytest.raises(InvalidState, match="Not needed"):
        team.leader.reply(thread, summary="s")


def test_broadcast_reaches_the_holders_of_a_run_once(team):
    inside, _, _ = team.held(run="r"), team.held(), team.sent(run="r")
    for replayed in (False, True):
        result = team.leader.broadcast(run="r", summary="Rebase", idempotency_key="k")
        assert [(each.thread_id, each.kind) for each in result.messages] == [(inside, "control")]
        assert result.replayed is replayed
    assert len(team.leader.broadcast(summary="All").messages) == 2
    with pytest.raises(NotFound):
        team.leader.broadcast(run="typo", summary="s")


def test_an_answer_to_a_question_that_no_longer_waits_is_delivered_with_a_warning(team):
    thread = team.blocked()
    first = team.leader.reply(thread, summary="This")
    second = team["other"].reply(thread, summary="That", in_reply_to=first.question.message_id)
    assert ([each.code for each in first.warnings], second.warnings[0].code) == ([], "question_settled")
    assert [each.summary for each in team.a.read().messages] == ["This", "That"]


def test_an_answer_to_oneself_warns(team):
    thread = team.leader.claim(team.sent(to="leader")).thread.thread_id
    team.leader.update(thread, status="blocked", summary="Which?")
    assert [each.code for each in team.leader.reply(thread, summary="This").warnings] == ["self_addressed"]


def test_a_pool_mistaken_for_an_agent_is_pointed_out(team):
    team.sent(pool="coders")
    assert "takes --pool" in team.leader.send(to="coders", summary="s").warnings[0].message


def test_a_key_names_a_sent_thread_once_in_its_run(team):
    thread = team.sent(run="client", key="retries")
    assert [team.thread(name).thread_id for name in ("retries", "client/retries")] == [thread, thread]
    for options, cause in (({"run": "client"}, "already has"), ({}, "within its run")):
        with pytest.raises(InvalidInput, match=cause):
            team.sent(key="retries", **options)
    assert len(team.nobody.list().threads) == 1

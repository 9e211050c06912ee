"""Every call, route and tool under every role. What a role may do is written out here a second time."""

import pytest

from inbox import Forbidden, Inbox, InboxError, InternalError, NotFound, Unauthorized
from inbox._api.door import RULES
from inbox._api.session import Session
from inbox._commands import all_commands
from inbox._mcp.tools import TOOLS
from inbox._results import Check
from support.mcp import Official

SEEING = "init own_name list fetch status search watch wait wait_reply show artifact logs "
SEEING += "others_to_do own_commits names_starting closed_threads"
MAIL = "read hook_thread hook_look hook_report hook_wait confirm_delivery take_mail"
HOLDING = "update ask renew release done fail approve reject escalate split send reply"
RUNNING = (
    "claim token_for_lease check_in wait_for_work thread_to_try claim_state rewind_questions spending "
    "release_quietly close_split conclude built_on "
    "begin_attempt record_attempt give_back_attempt pause_runner resume_runner work_origins brief_outline "
    "brief_messages record_check"
)
LANDING = (
    "wait_to_land hand_ins_among take_landings renew_landings release_landings begin_landing finish_landing "
    "call_off_landing return_landing report_troubles note_finding record_check"
)
OVERSEEING = (
    "is_read_otherwise delivering report run_for run_for_goal leader_of run_progress new_needs "
    "finished_tasks has_had_agents check_output board_*"
)
LEADING = (
    "plan broadcast cancel cancel_run edit reassign reopen reopen_run dismiss adopt pause resume "
    "revert start_notifying notified"
)
RULING = "take_over mark_run pursue_goal record_request open_fix open_recheck export"
MAY = {
    "command": (SEEING, MAIL, HOLDING),
    "worker": (SEEING, MAIL, HOLDING, RUNNING),
    "lander": (SEEING, MAIL, LANDING),
    "viewer": (SEEING, OVERSEEING),
    "leader": (SEEING, MAIL, HOLDING, RUNNING, OVERSEEING, LEADING),
    "admin": (
        SEEING,
        MAIL,
        HOLDING,
        RUNNING,
        OVERSEEING,
        LEADING,
        LANDING,
        RULING,
    ),
}
# These run on the caller's machine. What they ask of the inbox, they ask through calls that have a right.
PROGRAMS = "work land diff run demo answer notify completion guide setup name hook mcp board doctor"
NEED_THE_DATABASE = [
    ("token", "--list"),
    ("prune", "--older-than", "1d"),
    ("import", "x"),
    ("serve",),
]


def may(role, name):
    return ("board_*" if name.startswith("board_") else name) in " ".join(MAY[role]).split()


@pytest.fixture
def tokens(served):
    """A token for each role. The command's is for a thread that the worker holds."""
    scopes = {"worker": {"pool": ["crew"]}, "lander": {"branch": "main"}}
    made = {role: served.token(role, role, **scopes.get(role, {})) for role in MAY if role != "command"}
    served.local.send(pool="crew", summary="A task")
    with Inbox(served.url, token=made["worker"]) as worker:
        return {
            **made,
            "command": Session(worker).command_environment(worker.claim(pool="crew"))["INBOX_TOKEN"],
        }


def refusal_of(inbox, name):
    """An argument that no call has is refused only after the role has passed, so nothing is run."""
    with pytest.raises(InboxError) as refused:
        inbox._backend.call(name, {"no_such_argument": 1})
    return refused.value.code


def test_every_call_under_every_role(served, tokens):
    for role, token in tokens.items():
        with Inbox(served.url, token=token) as inbox:
            found = {name: refusal_of(inbox, name) for name in RULES}
        assert found == {name: "invalid_input" if may(role, name) else "forbidden" for name in RULES}, role
    with Inbox(served.url, token="inbox_wrong") as stranger:
        assert {refusal_of(stranger, name) for name in list(RULES)[:10]} == {"unauthorized"}


def test_a_name_that_is_no_call_is_closed_even_to_an_admin(served):
    assert refusal_of(served.member("root", "admin"), "close") == "forbidden"


@pytest.mark.parametrize("role", ["worker", "lander"])
def test_a_check_is_recorded_only_for_the_callers_own_threads(served, role):
    own, other = (
        served.local.send(pool=name, land=name, run=name, summary="s").thread.thread_id
        for name in ("own", "other")
    )
    scope = {"pool": ["own"]} if role == "worker" else {"branch": "own"}
    session = Session(served.member("m", role, **scope))

    def record(threads, run=None, branch=None, kind="work"):
        fields = {"kind": kind, "commit": None, "command": "true", "verdict": "passed", "cause": ""}
        session.record_check(Check(check_id="chk_1", branch=branch, seconds=1.0, **fields), threads, run)

    refused = [([other],), ([own, other],), ([other, own],), ([own], "other"), ([], "other")]
    refused += [([], None, "other"), *[([own], "own", "own", "land")] * (role == "worker")]
    for arguments in refused:
        with pytest.raises(Forbidden):
            record(*arguments)
    with pytest.raises(NotFound):
        Session(served.local).check_output("chk_1")
    record([own], "own", "own")
    assert Session(served.local).check_output("chk_1").verdict == "passed"


def test_every_command_under_every_role(served, tokens):
    local = {*PROGRAMS.split(), *(words[0] for words in NEED_THE_DATABASE)}
    for command in all_commands():
        path = f"/v1/{command.name}"
        for role, token in tokens.items():
            wanted = 404 if command.name in local else 400 if may(role, command.method) else 403
            assert served.post(token, path, {"no_such_argument": 1}).status_code == wanted, (path, role)
        assert served.post(None, path, {}).json()["error"]["code"] == "unauthorized"


def test_upkeep_and_tokens_need_the_database_itself(http_db, sqlite_cli):
    sqlite_cli.db = http_db
    for running in [sqlite_cli.start(*words) for words in NEED_THE_DATABASE]:
        assert "needs the database itself" in running.answer().error(30, "invalid_input")["message"]


def test_an_admin_exports_through_the_server(served, http_db, sqlite_cli, tmp_path):
    served.local.send(to="w", summary="A task")
    _, *records = sqlite_cli.text("export").stdout.splitlines()
    sqlite_cli.db = http_db
    assert sqlite_cli("export", "--output", "copy.jsonl").data["counts"]["thread"] == 1
    assert (tmp_path / "copy.jsonl").read_text().splitlines()[1:] == records
    assert served.post(served.token("root", "admin"), "/v1/export").text.splitlines()[1:] == records


def test_every_tool_under_every_role(served, tokens, tmp_path):
    required = {"thread": "thr_0000000000", "status": "blocked"}
    for role, token in tokens.items():
        client = Official(served.url, tmp_path, token=token)
        try:
            assert set(client.tools()) == {name for name in TOOLS if may(role, name)}, role
            for name, tool in TOOLS.items():
                given = {key: value for key, value in required.items() if key in tool.options}
                code = client.answer(name, **given).get("error", {}).get("code")
                assert (code == "forbidden") != may(role, name) and code != InternalError.code, (role, name)
        finally:
            client.close()
    assert served.post(None, "/mcp", {}).status_code == 401


def test_the_name_comes_from_the_token(served):
    token = served.token("boss", "leader")
    with Inbox(served.url, token=token) as boss, Inbox(served.url, "other", token=token) as other:
        assert boss.agent == boss.send(to="w", summary="s").thread.created_by == "boss"
        for attempt in (other.status, lambda: boss.send(to="w", summary="s", from_agent="other")):
            with pytest.raises(Forbidden, match="may not act as 'other'"):
                attempt()
    assert served.post(token, "/v1/send", {"to": "w", "summary": "s", "agent": "other"}).status_code == 403
    admin = served.member("root", "admin")
    assert Session(admin, agent="other").send(to="w", summary="s").thread.created_by == "other"


def test_a_worker_takes_only_its_own_and_acts_only_on_what_it_holds(served):
    leader, worker = served.local, served.member("w", "worker", pool=["crew"])
    named, pooled, elsewhere, others = (
        leader.send(summary="s", **where).thread.thread_id
        for where in ({"to": "w"}, {"pool": "crew"}, {"pool": "ops"}, {"to": "x"})
    )
    for attempt in (
        lambda: worker.claim(pool="ops"),
        lambda: worker.claim(elsewhere),
        lambda: worker.claim(others),
        lambda: worker.done(others),
        lambda: worker.send(to="x", summary="New work"),
        lambda: worker.send(thread=pooled, summary="Not held"),
    ):
        with pytest.raises(Forbidden):
            attempt()
    worker.claim(named)
    worker.update(named, status="blocked", summary="May I?")
    for attempt in (
        lambda: worker.reply(named, summary="Yes, I may"),
        lambda: worker.send(thread=named, kind="answer", summary="Yes, I may"),
        lambda: worker.send(thread=named, to="x", summary="Do this"),
    ):
        with pytest.raises(Forbidden):
            attempt()
    leader.send(thread=named, kind="question", summary="How far?")
    assert worker.reply(named, summary="Half").question.summary == "How far?"
    assert worker.done(worker.claim(pool="crew").thread.thread_id).thread.thread_id == pooled


def test_a_reviewer_needs_its_pool_and_a_claim(served):
    thread = served.local.send(pool="crew", review_pool="eyes", summary="s").thread.thread_id
    worker, reviewer = (
        served.member("w", "worker", pool=["crew"]),
        served.member("r", "worker", pool=["eyes"]),
    )
    with pytest.raises(Forbidden):
        reviewer.claim(thread)
    worker.done(worker.claim(pool="crew").thread.thread_id)
    with pytest.raises(Forbidden):
        served.member("w2", "worker", pool=["crew"]).claim(thread)
    assert reviewer.claim(pool="eyes").thread.step == "review"
    assert reviewer.approve(thread).thread.status == "done"


def test_a_viewer_changes_nothing(served):
    thread = served.local.send(to="v", summary="s").thread.thread_id
    viewer = served.member("v", "viewer")
    with pytest.raises(Forbidden):
        viewer.show(thread, mark_read=True)
    assert viewer.wait_reply(thread, kinds="task", after_event=0).message.summary == "s"
    assert viewer.agent == "v" and served.member("v", "worker").status().unread == 1


def test_a_lander_serves_one_branch(served):
    lander = served.member("l", "lander", branch="main")
    ours, theirs = (served.local.send(to="w", summary="s", land=each).thread for each in ("main", "next"))
    assert [each.thread_id for each in lander.list().threads] == [ours.thread_id]
    with pytest.raises(Forbidden):
        lander.show(theirs.thread_id)
    with pytest.raises(Forbidden, match="may not land on next"):
        lander._backend.call("finish_landing", {"branch": "next", "lease_token": "x", "landed": {}})


def test_a_commands_token_is_bound_to_its_lease(served):
    leader, runner = served.local, served.member("runner", "leader")
    own, sibling = (leader.send(to="runner", summary=each).thread.thread_id for each in ("own", "sibling"))
    token = Session(runner).command_environment(runner.claim(own))["INBOX_TOKEN"]
    runner.claim(sibling)
    for thread in (own, sibling):
        leader.send(thread=thread, summary="News")
    with Inbox(served.url, token=token) as command:
        assert [each.thread_id for each in command.read().messages] == [own]
        assert [each.thread_id for each in command.list().threads] == [own]
        for attempt in (command.show, command.done, command.cancel):
            with pytest.raises(Forbidden):
                attempt(sibling)
        runner.release(own)
        runner.claim(own)
        with pytest.raises(Unauthorized, match="has ended"):
            command.done(own)
    assert [each.thread_id for each in runner.read().messages if each.summary == "News"] == [sibling]


def test_revoking_a_runner_ends_its_commands_under_any_name(served):
    served.local.send(to="w", summary="s")
    runner = Session(served.member("root", "admin"), agent="w")
    with Inbox(served.url, token=runner.command_environment(runner.claim())["INBOX_TOKEN"]) as command:
        assert command.agent == "w"
        served.revoke("root")
        with pytest.raises(Unauthorized):
            command.list()

"""Waits report progress, hold up nothing, and consume no mail unless their answer goes out."""

import signal

import pytest

from inbox._mcp.arguments import keywords_for
from inbox._mcp.tools import TOOLS
from support import PATIENCE, eventually, sleepers, until_asleep
from support.brisk import Brisk
from support.mcp import GENERATIONS, Bare


def unread(member):
    return [message.summary for message in member.read(peek=True).messages]


@pytest.fixture
def sqlite_cli(sqlite_db, tmp_path):
    """The SDK takes a second to load, so it is loaded once. `connect` starts the installed command."""
    with Brisk(sqlite_db, tmp_path) as cli:
        cli.packages, cli.constants = ("_mcp",), {}
        yield cli


@pytest.mark.parametrize(
    ("tool", "arguments", "seconds"),
    [
        ("ask", {"thread": "thr_x"}, 50),
        ("read", {"wait": True}, 50),
        ("claim", {"wait": True, "timeout_seconds": None}, 50),
        ("claim", {"wait": True, "timeout_seconds": 0}, 0),
        ("read", {"wait": False}, None),
    ],
)
def test_waits_default_to_50_seconds(tool, arguments, seconds):
    assert keywords_for(TOOLS[tool], arguments).get("timeout_seconds") == seconds


@pytest.mark.parametrize(
    ("db", "generation"), list(zip(("postgres", "sqlite"), GENERATIONS, strict=True)), indirect=["db"]
)
def test_a_long_wait_reports_progress_holds_up_nothing_and_can_be_cancelled(connect, team, generation):
    server, thread = connect(team.db, "--agent", "worker-a", generation=generation), team.held()
    progress = []
    asking = server.start("ask", thread=thread, summary="Which?", progress=progress)
    waited, total, _ = eventually(lambda: progress, "progress")[0]
    assert 0 < waited < total == 50
    assert server("status")["holding"][0]["status"] == "blocked" and not asking.done()

    asking.cancel()
    server("status")
    team.leader.reply(thread, summary="This")
    assert server("status")["unread"] == 1
    assert unread(team.a) == ["This"]
    assert server("ask", thread=thread, summary="Which?")["message"]["summary"] == "This"


def test_a_cancelled_claim_stops_waiting_and_takes_nothing(sqlite_team, sqlite_cli):
    server = Bare(sqlite_cli, "--agent", "worker-a")
    server.call(1, "claim", wait=True)
    until_asleep(sqlite_team.db)
    server.cancel(1)
    eventually(lambda: sleepers(sqlite_team.db) == 0, "the wait to end")
    thread = sqlite_team.sent()
    server.call(2, "show", thread=thread)
    answer = server.read()
    assert (answer["id"], answer["result"]["structuredContent"]["data"]["thread"]["attempts"]) == (2, 0)


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_more_waits_than_any_thread_pool_holds(connect, team):
    server, names = connect(team.db), [f"worker-{number}" for number in range(64)]
    waits = [server.start("claim", agent=name, wait=True) for name in names]
    eventually(lambda: set(names) <= {each["agent"] for each in server("status", limit=99)["agents"]})
    assert not any(wait.done() for wait in waits)
    sent = [server("send", agent="leader", to=name, summary="A task")["thread"] for name in names]
    claimed = [wait.result(PATIENCE)["data"]["thread"] for wait in waits]
    assert [each["thread_id"] for each in claimed] == [each["thread_id"] for each in sent]


def test_an_answer_that_cannot_be_written_leaves_the_mail_unread(sqlite_team, sqlite_cli):
    team = sqlite_team
    server, thread = Bare(sqlite_cli, "--agent", "worker-a"), team.blocked()
    server.call(1, "read", wait=True)
    until_asleep(team.db)
    server.process.stdout.close()
    team.leader.reply(thread, summary="This")
    assert server.exit_code() == 0
    assert unread(team.a) == ["This"]


def test_a_claim_whose_answer_cannot_be_written_goes_back(sqlite_team, sqlite_cli):
    team = sqlite_team
    server, thread = Bare(sqlite_cli, "--agent", "worker-a"), team.sent()
    server.process.stdout.close()
    server.call(1, "claim")
    assert server.exit_code() == 0
    assert (team.thread(thread).status, team.thread(thread).attempts) == ("pending", 0)
    assert "Handed back" in unread(team.leader)[0]


def clogged(team, cli):
    """A server that has taken a thread, but whose answer is stuck behind one that fills the pipe."""
    server, large = Bare(cli, "--agent", "worker-a"), team.sent(to="worker-b", body="x" * 2_000_000)
    server.call(1, "show", thread=large, agent="worker-b")
    server.process.stdout.peek(1)
    thread = team.sent()
    server.call(2, "claim")
    eventually(lambda: team.thread(thread).status == "claimed", "the claim")
    return server, thread


def test_a_claim_cancelled_while_its_answer_is_queued_goes_back_unanswered(sqlite_team, sqlite_cli):
    server, thread = clogged(sqlite_team, sqlite_cli)
    server.cancel(2)
    eventually(lambda: sqlite_team.thread(thread).status == "pending", "the hand-back")
    server.call(3, "status")
    assert [server.read()["id"] for _ in range(2)] == [1, 3]
    assert unread(sqlite_team.a) == ["A task"]


def test_a_client_that_leaves_without_reading_does_not_keep_the_server(sqlite_team, sqlite_cli):
    server, thread = clogged(sqlite_team, sqlite_cli)
    server.process.stdin.close()
    assert server.exit_code() == 0
    assert sqlite_team.thread(thread).status == "pending"


def test_a_cancellation_after_the_answer_changes_nothing(sqlite_team, sqlite_cli):
    server, thread = Bare(sqlite_cli, "--agent", "worker-a"), sqlite_team.sent()
    server.call(1, "claim")
    server.read()
    server.cancel(1)
    server.process.stdin.close()
    assert server.exit_code() == 0
    assert sqlite_team.thread(thread).status == "claimed"
    assert sqlite_team.a.status().unread == 0


@pytest.mark.parametrize(("how", "code"), [("stdin", 0), (signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_the_server_leaves_in_the_middle_of_an_endless_wait(sqlite_team, sqlite_cli, how, code):
    server = Bare(sqlite_cli, "--agent", "worker-a")
    server.call(1, "read", timeout_seconds=1e9)
    until_asleep(sqlite_team.db)
    if how == "stdin":
        server.process.stdin.close()
    else:
        server.process.send_signal(how)
    assert server.exit_code() == code
    assert sleepers(sqlite_team.db) == 0


def test_garbage_and_a_reused_id_do_not_stop_the_server(sqlite_team, sqlite_cli):
    server = Bare(sqlite_cli, "--agent", "worker-a")
    server.call(1, "read", wait=True)
    server.process.stdin.write(b'\xff cancelled\n\n["cancelled"]\n')
    server.write(method="notifications/cancelled", params={"requestId": [1]})
    server.call(1, "status")
    while (answer := server.read()).get("id") != 1:
        assert "error" in answer
    assert answer["result"]["isError"]
    sqlite_team.sent()
    assert server.read()["result"]["structuredContent"]["data"]["messages"][0]["summary"] == "A task"

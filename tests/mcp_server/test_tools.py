"""The tools at work, through the official client."""

import inspect
import json

import pytest
from jsonschema import Draft202012Validator

from inbox import Inbox
from inbox._commands.options import CONTENT
from inbox._store.sqlite.store import SIDE_FILES
from support import PATIENCE, Team, git, new_repository
from support.mcp import GENERATIONS, Official


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A server takes a second to start, so tests that need nothing special share one."""
    db = tmp_path_factory.mktemp("shared") / "inbox.db"
    server = Official(str(db), db.parent, "--agent", "worker-a")
    yield server, db
    server.close()


@pytest.fixture
def server(shared, team):
    return shared[0]


@pytest.fixture
def team(shared):
    """A new inbox in the last one's place."""
    db = shared[1]
    with Team(str(db)) as team:
        yield team
    for suffix in SIDE_FILES:
        db.with_name(db.name + suffix).unlink(missing_ok=True)


def test_the_definitions_are_few_small_annotated_and_named_as_the_library(server):
    tools = server.tools()
    assert len(tools) <= 14
    assert len(json.dumps(list(tools.values())).encode()) <= 10_000
    assert {"send", "claim", "update", "ask", "reply", "read", "done", "fail", "show", "status"} <= set(tools)
    for name, tool in tools.items():
        schema = tool["inputSchema"]
        Draft202012Validator.check_schema(schema)
        parameters = set(inspect.signature(getattr(Inbox, name)).parameters)
        taken = parameters | (
            {"payload", "reason", *(each.keyword for each in CONTENT)} if "content" in parameters else set()
        )
        assert set(schema["properties"]) - taken == {"agent"}
        assert not {"body_file", "payload_file", "artifact_kind", "encoding"} & set(schema["properties"])
        assert all(isinstance(each["type"], str) for each in schema["properties"].values())
        assert tool["annotations"].get("readOnlyHint", False) == (name in ("show", "list", "status"))
        assert tool["annotations"].get("destructiveHint", False) == (name == "cancel")
        assert tool["annotations"]["openWorldHint"] is False
    assert tools["update"]["inputSchema"]["required"] == ["thread", "status"]
    assert "--" not in json.dumps(tools)


@pytest.mark.parametrize(
    ("db", "generation"), list(zip(("sqlite", "postgres"), GENERATIONS, strict=True)), indirect=["db"]
)
def test_a_leader_and_a_worker_go_through_a_whole_thread(connect, shared, db, generation):
    server = connect(db, "--agent", "worker-a", generation=generation)
    assert server.tools() == shared[0].tools()
    payload = {"empty": None, "ready": True, "list": [], "created_at": "", "big": 2**70, "é": "\0"}
    sent = server.answer("send", agent="leader", to="worker-a", summary="重试", body="b\n", payload=payload)
    assert "created_database" in [warning["code"] for warning in sent["warnings"]]
    thread = sent["data"]["thread"]["thread_id"]

    (task,) = server("claim")["messages"]
    assert (task["summary"], task["body"], task["payload_json"]) == ("重试", "b\n", payload)
    assert server("update", thread=thread, status="In-Progress", summary="Begun")["unread"] == 0
    asking = server.start("ask", thread=thread, summary="Which?")
    mail = server("read", agent="leader", wait=True)["messages"]
    assert [message["kind"] for message in mail] == ["progress", "question"]
    assert server("status", agent="leader")["next"] == f'reply(thread="{thread}", summary="...")'
    assert server("reply", agent="leader", thread=thread, summary="This")["question"]["summary"] == "Which?"
    answer = asking.result(PATIENCE)["data"]
    assert (answer["message"]["summary"], answer["thread"]["status"]) == ("This", "in_progress")

    server("send", agent="leader", thread=thread, summary="Push with --force, then inbox done")
    (warning,) = server.answer("update", thread=thread, status="in_progress", summary="On")["warnings"]
    assert warning["message"].endswith("Push with --force, then inbox done (read it with: read())")
    refusal = server.error("unread_messages", "done", thread=thread)
    assert refusal["details"]["messages"][0]["summary"] == "Push with --force, then inbox done"
    assert server("done", thread=thread, summary="Added")["thread"]["status"] == "done"
    assert server("show", thread=thread, last=1)["messages"][0]["summary"] == "Added"
    assert [each["thread_id"] for each in server("list", status="done")["threads"]] == [thread]


def test_failures_refusals_and_nothing_yet(server, team):
    for tool in ("claim", "read"):
        answer = server.answer(tool)
        assert answer["ok"] and answer["nothing"]["code"] == "no_matching_work"
    assert "claim(wait=true)" in server.answer("claim", timeout_seconds=0.01)["nothing"]["hint"]
    assert "list()" in server.error("not_found", "show", thread="thr_nope")["hint"]

    thread = team.sent()
    assert f'claim(thread="{thread}")' in server.error("lease_conflict", "done", thread=thread)["hint"]
    token = server("claim", thread=thread)["lease"]["lease_token"]
    server.error("lease_conflict", "fail", thread=thread, lease_token="lease_old")
    for _ in range(2):
        answer = server.answer("ask", thread=thread, summary="Which?", timeout_seconds=0)
        assert answer["nothing"]["details"]["reason"] == "timeout"
    assert [message.kind for message in team.leader.read().messages] == ["question"]
    assert server("fail", thread=thread, retry=True, lease_token=token)["thread"]["status"] == "pending"
    assert (
        server("cancel", agent="leader", thread=thread, reason="No need")["thread"]["status"] == "cancelled"
    )
    assert "No need" in server.error("invalid_state", "claim", thread=thread)["message"]

    first, second = (server("send", pool="p", summary="Once", idempotency_key="k") for _ in range(2))
    assert second["replayed"] and first["message"] == second["message"]


def test_bad_arguments_are_explained_and_write_nothing(server):
    new = {"to": "worker-b", "summary": "A task"}
    for tool, arguments, words in [
        ("clam", {}, "Did you mean claim?"),
        ("close", {}, "The tools are: send,"),
        ("show", {"thread_id": "thr_x"}, "Did you mean thread?"),
        ("show", {}, "show needs thread"),
        ("update", {"thread": "thr_x"}, "in_progress or blocked"),
        ("read", {"timeout": 1}, "Did you mean timeout_seconds?"),
        ("read", {"wait": "false"}, "true or false"),
        ("read", {"limit": True}, "a whole number"),
        ("read", {"limit": 1.5}, "a whole number"),
        ("read", {"timeout_seconds": -1}, "timeout_seconds cannot be -1"),
        ("read", {"timeout_seconds": "soon"}, "a number"),
        ("send", {**new, "summary": 5}, "a string"),
        ("send", {**new, "depends_on": [1]}, "a list of strings"),
        ("send", {**new, "priority": "--pool"}, "'--pool'"),
        ("send", {**new, "payload_json": "{}"}, "Did you mean payload?"),
        ("send", {**new, "agent": "two words"}, "two words"),
        ("send", {**new, "body": "a\0"}, "NUL"),
        ("send", {**new, "body": "a", "body_file": "a"}, "body_file"),
        ("send", {"summary": "A task"}, "Pass to, or pool for"),
    ]:
        error = server.error("invalid_input", tool, **arguments)
        assert words in f"{error['message']} {error['hint']}", error
    assert server("list", limit=5.0, run=None)["threads"] == []


def test_results_are_compact(server, team):
    thread = team.sent(body="x" * 100_000)
    claimed = server.answer("claim")
    assert len(json.dumps(claimed)) < 26_000 and "show(" in claimed["hint"]
    (task,) = claimed["data"]["messages"]
    assert task["truncated"]
    assert len(server("show", thread=thread, message=task["message_id"])["messages"][0]["body"]) == 100_000
    receipt = json.dumps(server.answer("done", thread=thread, summary="My words", body="My words" * 500))
    assert len(receipt) < 300 and "My words" not in receipt


def test_mail_is_shown_once_however_soon_the_next_call_comes(server, team):
    thread = team.held()
    for number in range(20):
        team.leader.send(thread=thread, summary=f"Note {number}")
        assert server("read", peek=True)["messages"] == server("read")["messages"]
        assert "nothing" in server.answer("read")


def test_the_name_may_come_from_the_worktree_even_after_the_start(connect, tmp_path):
    repository, worktree = new_repository(tmp_path / "main"), tmp_path / "side"
    git(repository, "worktree", "add", "-q", "-b", "side", worktree)
    server = connect(None, folder=worktree)
    assert "send creates it" in server.error("not_found", "status")["hint"]
    assert server.error("invalid_input", "claim")["hint"] == "Pass your name as agent."
    thread = server("send", agent="leader", to="side-worker", summary="A task")["thread"]["thread_id"]
    (repository / ".git/worktrees/side/inbox-agent").write_text("side-worker\n")
    server("claim")
    server("done", thread=thread)
    with Inbox(repository / ".git/inbox/inbox.db", agent="leader") as leader:
        (result,) = leader.read().messages
    assert (result.from_agent, result.git.branch) == ("side-worker", "side")


def test_the_environment_counts_as_on_the_command_line(connect, sqlite_team):
    team = sqlite_team
    thread, pooled = team.held(), team.sent(pool="backend")
    env = {
        "INBOX_DB": team.db,
        "INBOX_AGENT": "worker-a",
        "INBOX_POOL": "backend",
        "INBOX_THREAD": thread,
        "INBOX_LEASE_TOKEN": "lease_of_an_earlier_claim",
    }
    server = connect(None, env=env)
    assert "required" not in server.tools()["done"]["inputSchema"]
    assert thread in server.error("lease_conflict", "done")["message"]
    server.error("lease_conflict", "done", thread=thread[:11])
    assert server("claim")["thread"]["thread_id"] == pooled
    assert server("done", thread=pooled)["thread"]["status"] == "done"


def test_an_agent_that_was_started_with_a_lease_can_split_its_thread(connect, sqlite_db):
    with Inbox(sqlite_db, "leader") as leader, Inbox(sqlite_db, "worker-a") as worker:
        thread = leader.send(to="worker-a", summary="Large", run="job", key="whole").thread.thread_id
        env = {"INBOX_THREAD": thread, "INBOX_LEASE_TOKEN": worker.claim().lease.lease_token}
        server = connect(sqlite_db, "--agent", "worker-a", env=env)
        assert server.tools()["split"]["inputSchema"]["required"] == ["file"]
        server.error("invalid_input", "split", file="-")
        server("split", file={"tasks": [{"key": "a", "summary": "Small"}]})
        assert leader.show("job/whole/a").thread.subject == "Small"

"""A command that reaches the inbox through its runner, on every back end."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from inbox import Forbidden, Inbox, InvalidInput, NoMatchingWork, StorageBusy, StorageError, Unauthorized
from inbox._access import channel as runner_side
from inbox._access.channel import Channel
from inbox._api import channel_folder, wire
from inbox._api.session import Session
from support import eventually, new_repository, sleepers, until_asleep
from support.mcp import Official


class Job:
    """A claim, its channel, and the command's handle."""

    def __init__(self, stack, team, folder, **task):
        self.team, self.folder, self.thread = team, folder, team.sent(**task)
        self.runner = Session(team.a)
        self.claim = self.runner.claim(self.thread)
        self.runner.begin_attempt(self.thread, lease_token=self.claim.lease.lease_token)
        self.channel = stack.enter_context(Channel(self.runner, self.claim, folder))
        self.env, self.end = self.channel.environment, stack.close
        self.inbox = Inbox(self.env["INBOX_DB"], "worker-a")

    def start(self, *words):
        command = [sys.executable, "-m", "inbox", *words]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        return subprocess.Popen(command, env={**os.environ, **self.env}, cwd=self.folder.parent, **pipes)

    def run(self, *words):
        return json.loads(self.start("--json", *words).communicate()[0])

    def raw(self, content, size=None):
        """The answer to a request that no client would send."""
        with open(self.folder / "draft", "wb") as file:
            file.write(content)
            file.truncate(size)
        (self.folder / "draft").rename(self.folder / "raw.call")
        answer = self.folder / "raw.answer"
        eventually(lambda: answer.exists() and not answer.is_symlink(), "an answer")
        said = answer.read_bytes()
        answer.unlink()
        return said


def request(name, arguments, sizes=(), version=wire.VERSION):
    head = {"version": version, "name": name, "about": {}, "sizes": sizes}
    return f"{json.dumps(head)}\n{json.dumps(arguments)}\n".encode()


@pytest.fixture
def job(team, tmp_path):
    with ExitStack() as stack:
        yield Job(stack, team, tmp_path / "channel")


@pytest.fixture(params=["pipes", "files"])
def either(request, sqlite_team, tmp_path, monkeypatch):
    """With named pipes, and as on Windows: without them, and without calls relative to a folder."""
    if request.param == "files":

        def refuse(*arguments):
            raise OSError

        monkeypatch.setattr(os, "mkfifo", refuse)
        monkeypatch.setattr(os, "supports_dir_fd", set())
    with ExitStack() as stack:
        yield Job(stack, sqlite_team, tmp_path / "channel")


@pytest.fixture
def local(sqlite_team, tmp_path):
    with ExitStack() as stack:
        yield Job(stack, sqlite_team, tmp_path / "channel")


def test_the_command_has_its_claim_and_nothing_else(job):
    team, inbox = job.team, job.inbox
    other = team.held()
    assert inbox.update(job.thread, status="in_progress", summary="Half").message.from_agent == "worker-a"
    assert [each.thread_id for each in inbox.list().threads] == [job.thread]
    assert Inbox(inbox.db).agent == "worker-a"
    for attempt in (
        lambda: inbox.show(other),
        lambda: inbox.done(other),
        lambda: inbox.claim(),
        lambda: inbox.cancel(job.thread),
        lambda: inbox.reply(job.thread, summary="Yes", from_agent="leader"),
        lambda: Inbox(inbox.db, "leader").approve(other),
        lambda: Session(inbox).command_environment(job.claim),
    ):
        with pytest.raises(Forbidden):
            attempt()
    with pytest.raises(Forbidden) as refused:
        inbox.send(pool="crew", summary="A part")
    assert "inbox split" in refused.value.hint
    said = json.dumps(job.env) + "".join(job.raw(request(name, {})).decode() for name in ("init", "status"))
    assert team.a.db not in said and job.env["INBOX_TOKEN"] == ""

    with pytest.raises(Forbidden):
        Session(inbox).conclude(job.thread, lease_token=job.claim.lease.lease_token)
    noted = inbox.done(job.thread, summary="Built")
    assert (noted.thread.status, noted.message.git) == ("in_progress", None)
    assert job.runner.conclude(job.thread, lease_token=job.claim.lease.lease_token).message.summary == "Built"
    with pytest.raises(Unauthorized, match="has ended"):
        inbox.status()


def test_it_reads_the_results_of_its_dependencies(team, tmp_path):
    needed = team.held()
    team.a.update(needed, status="in_progress", summary="Private")
    team.a.done(needed, summary="The result")
    with ExitStack() as stack:
        shown = Job(stack, team, tmp_path / "channel", depends_on=needed).inbox.show(needed)
    assert [each.summary for each in shown.messages] == ["The result"]


def test_artifacts_travel_both_ways_as_content(job, tmp_path):
    contents = [os.urandom(3 << 20), b"", b"\n\n"]
    for at, content in enumerate(contents):
        (tmp_path / str(at)).write_bytes(content)
    files = [tmp_path / "0", "https://example.invalid/x", tmp_path / "1", tmp_path / "2"]
    stored = job.inbox.update(job.thread, status="in_progress", summary="s", artifact=files).message.artifacts
    del stored[1]
    assert [job.inbox.artifact(each.artifact_id).content for each in stored] == contents
    assert [job.team.leader.artifact(each.artifact_id).content for each in stored] == contents
    for path in ({"body_file": str(tmp_path / "2")}, {"artifact": str(tmp_path / "2")}):
        assert b"has no argument" in job.raw(request("done", {"thread": job.thread, **path}))


def test_its_own_mail_is_read_once_it_is_delivered(job):
    team = job.team
    for thread in (team.held(), job.thread):
        team.leader.send(thread=thread, summary="Change")
    session = Session(job.inbox, deferred=True)
    for _ in range(2):
        assert [each.thread_id for each in session.read().messages] == [job.thread]
    session.delivered()
    with pytest.raises(NoMatchingWork):
        job.inbox.read()
    assert team.a.status().unread == 1


def test_an_answer_ends_a_wait_while_other_calls_go_on(job):
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(job.inbox.ask, job.thread, summary="Which?", timeout_seconds=60)
        until_asleep(job.team.db)
        shown = pool.map(lambda _: job.inbox.show(job.thread).thread.status, range(8))
        assert list(shown) == ["blocked"] * 8
        job.team.leader.reply(job.thread, summary="That")
        assert asking.result().message.summary == "That"


def test_the_command_line_the_hook_and_mcp_use_it(local, tmp_path):
    (tmp_path / "in.txt").write_text("Proof")
    data = local.run("update", "--status", "in_progress", "--summary", "s", "--artifact", "in.txt")["data"]
    local.run("artifact", data["message"]["artifacts"][0]["artifact_id"], "--output", "out.txt")
    assert (tmp_path / "out.txt").read_text() == "Proof"
    assert local.run("--agent", "leader", "approve", local.team.held())["error"]["code"] == "forbidden"

    local.team.leader.send(thread=local.thread, summary="Keep the ledger")
    event = json.dumps({"hook_event_name": "PostToolUse", "session_id": "s"}).encode()
    assert b"Keep the ledger" in local.start("hook").communicate(event)[0]
    assert local.run("read")["error"]["code"] == "no_matching_work"

    client = Official(local.env["INBOX_DB"], tmp_path, env=local.env)
    try:
        assert client.answer("done", summary="Built")["warnings"][0]["code"] == "runner_finishes"
    finally:
        client.close()


def test_an_update_imports_little(local):
    probe = "import json, sys; known = set(sys.modules); from inbox._cli.main import main; "
    probe += "print(main(sys.argv[1:]), *set(sys.modules) - known)"
    command = [sys.executable, "-c", probe, "update", "--status", "in_progress", "--summary", "s"]
    output = subprocess.check_output(command, env={**os.environ, **local.env}, text=True)
    code, *modules = output.splitlines()[-1].split()
    assert code == "0" and not {"inbox._results", "inbox._store.sqlite"} & set(modules)
    assert {name for name in modules if not name.startswith("inbox")} <= {
        "__future__",
        "errno",
        "gc",
        "select",
    }


def test_a_wait_ends_when_either_side_closes(either):
    def wait(inbox):
        waiting = pool.submit(inbox.read, wait=True)
        eventually(lambda: any(call.line for call in list(either.channel._calls.values())), "the wait")
        return waiting

    with ThreadPoolExecutor() as pool:
        session = Session(either.inbox)
        waiting = wait(session)
        session.close()
        assert waiting.exception().details["reason"] == "closed"
        eventually(lambda: not either.channel._calls, "the call to end")
        waiting = wait(either.inbox)
        either.end()
        assert waiting.exception().details["reason"] == "runner_gone"
    assert not either.folder.exists()
    with pytest.raises(StorageError, match=r"is gone$"):
        either.inbox.status()


def test_a_killed_command_leaves_no_wait_and_loses_no_mail(local):
    with local.start("read", "--wait") as reading:
        until_asleep(local.team.db)
        reading.kill()
    eventually(lambda: sleepers(local.team.db) == 0, "the wait to end")
    local.team.leader.send(thread=local.thread, summary="Change")
    assert len(local.inbox.read().messages) == 1


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.touch()], ids=["pipes", "files"])
def test_the_bell_of_a_killed_runner_does_not_keep_a_command_waiting(tmp_path, monkeypatch, make):
    monkeypatch.setattr(channel_folder, "SILENCE_SECONDS", 0.05)
    make(tmp_path / "runner")
    with pytest.raises(StorageError, match=r"is gone$"):
        Inbox(f"runner:{tmp_path}", "w").status()


def test_calls_past_the_limit_are_refused(local, monkeypatch):
    monkeypatch.setattr(runner_side, "MOST_CALLS", 1)
    with ThreadPoolExecutor() as pool:
        pool.submit(local.inbox.read, wait=True)
        until_asleep(local.team.db)
        with pytest.raises(StorageBusy):
            local.inbox.status()
        local.inbox.close()


def test_a_malformed_request_is_refused(local):
    done = {"thread": local.thread}
    part = {"$": "attachment", "kind": "file", "path": "p", "part": 0}
    for content in (
        b"",
        b"\xff\n",
        b"[]\n{}\n",
        request("status", {}, version="1"),
        request("status", {})[:-3] + b"[" * 100_000 + b"\n",
        request("status", []),
        request("done", {**done, "checkout": {"git": 1}}),
        request("done", {**done, "summary": {"$": "Git"}}),
        request("done", {**done, "attachments": ["p"]}),
        request("done", {**done, "attachments": [{**part, "part": None}]}),
        request("done", {**done, "attachments": [part, part]}, [0]),
        *(request("done", {**done, "attachments": [part]}, [size]) for size in (5, -1, 1 << 40, "1")),
    ):
        assert isinstance(wire.loads(local.raw(content))["error"], InvalidInput), content[:200]
    assert b"cannot read" in local.raw(request("status", {})[:-3], size=1 << 36)
    assert b"Forbidden" in local.raw(request("../export", {}))
    assert len(local.inbox.show(local.thread).messages) == 1


def test_the_runner_follows_no_link_and_blocks_on_nothing(local, tmp_path):
    folder, outside = local.folder, tmp_path / "outside"
    outside.mkdir()
    content = request("fail", {"thread": local.thread, "summary": "s"})
    for name in ("soft", "hard"):
        (outside / name).write_bytes(content)
    (folder / "a.call").symlink_to(outside / "soft")
    (folder / "b.call").hardlink_to(outside / "hard")
    (folder / "c.call").mkdir()
    os.mkfifo(folder / "d.call")
    for name in ("raw.answer", "raw.bell"):
        (folder / name).symlink_to(outside / "soft")
    (folder / "inner").symlink_to(outside)
    assert b"result" in local.raw(request("status", {}))
    assert local.inbox.show(local.thread).thread.status == "claimed"

    folder.rename(tmp_path / "moved")
    folder.symlink_to(outside)
    local.end()
    assert {each.name: each.read_bytes() for each in outside.iterdir()} == {"soft": content, "hard": content}
    assert "channel" not in [each.name for each in threading.enumerate()]


def test_a_failure_does_not_say_where_the_inbox_is(local, monkeypatch):
    def fail(*arguments):
        raise StorageError("db.invalid refused", "See db.invalid", {"db": "db.invalid", "in_doubt": True})

    monkeypatch.setattr(local.team.a._context.store, "transact", fail)
    said = local.raw(request("status", {}))
    assert b"db.invalid" not in said and wire.loads(said)["error"].details == {"in_doubt": True}


def test_a_clone_without_the_variables_gets_no_inbox(tmp_path, monkeypatch):
    new_repository(tmp_path / "clone")
    (tmp_path / "clone/.git/inbox-private").touch()
    monkeypatch.chdir(tmp_path / "clone")
    with pytest.raises(InvalidInput, match="runner's clone"):
        Inbox(agent="w").send(to="x", summary="s")
    assert not (tmp_path / "clone/.git/inbox").exists()

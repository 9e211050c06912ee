"""What the command is given, and what becomes of its exit and its output."""

import errno
import io
import json
import os
import signal
import sys

import pytest

from inbox._exec.output import Capture, censored
from support import INBOX
from support.runner import events, everywhere, last, lingering, story, until_gone, work

MIB = 1 << 20


def python(code):
    return f"exec {sys.executable} -c '{code}'"


def stored(team, artifact):
    return team.nobody.artifact(artifact.artifact_id).content


@everywhere
def test_exit_0_is_done_with_stdout_as_the_body(team, cli):
    thread = team.sent()
    data = cli("work", "--agent", "worker-a", "--until-idle", "--", "printf", "完成 ✓\\nmore\\n").data
    assert (data["agent"], data["reason"], data["counts"]["done"]) == ("worker-a", "idle", 1)
    result = last(team, thread)
    assert (result.kind, result.summary, result.body) == ("result", "完成 ✓", "完成 ✓\nmore\n")
    assert story(team, thread) == ["claimed", "done"]


def test_the_brief_has_the_task_the_conversation_the_dependencies_and_the_failures(team, crew):
    first = team.held(summary="Design it")
    team.a.done(first, summary="Designed", body="Use a ring buffer")
    thread = team.held(summary="Build it", body="With tests", depends_on=first, payload={"size": 7})
    team.a.update(thread, status="blocked", summary="Which language?")
    team.leader.reply(thread, summary="Python")
    team.a.fail(thread, retry=True, summary="Out of memory", body="at line 3")
    crew.work("tee brief.md >/dev/null")
    brief = (crew.folder / "brief.md").read_text()
    expected = ["# Build it", "Attempt 2 of 3", "With tests", '{"size": 7}', "Design it", "Use a ring buffer"]
    expected += ["Which language?", "Python", "Why earlier attempts failed", "Out of memory", "at line 3"]
    places = [brief.index(each) for each in expected]
    assert places == sorted(places)
    assert "Ready to claim" not in brief


@everywhere
def test_the_brief_as_json(team, crew):
    first = team.sent(summary="First")
    thread = team.sent(summary="Second", depends_on=first, payload={"n": 2})
    crew.work("cat", brief="JSON")
    brief = json.loads(last(team, thread).body)
    assert list(brief) == [
        "thread",
        "task",
        "reopened",
        "messages",
        "dependencies",
        "failures",
        "new_messages",
    ]
    assert (brief["thread"]["thread_id"], brief["task"]["payload_json"]) == (thread, {"n": 2})
    assert brief["dependencies"][0]["result"]["body"] == last(team, first).body


@everywhere
def test_the_command_can_use_inbox_without_a_flag(team, cli):
    thread = team.sent()
    script = (
        'inbox update --status in_progress --summary "$INBOX_AGENT $INBOX_THREAD ${INBOX_LEASE_TOKEN%_*}"'
    )
    work(cli, script, env={"PATH": os.defpath})
    assert events(team, thread)[2].summary == f"worker-a {thread} lease"


def test_no_shell_is_involved_and_the_task_is_no_argument(team, cli):
    thread = team.sent(summary="$(touch a) `touch b`; touch c")
    words = ["$HOME", "a b", "*", "--json", "--help", ""]
    code = "import sys; print(sys.argv[1:])"
    cli("work", "--agent", "worker-a", "--until-idle", "--", sys.executable, "-c", code, *words)
    assert last(team, thread).body == f"{words}\n"
    assert not [path for path in "abc" if (cli.folder / path).exists()]


def test_a_failure_is_retried_with_the_end_of_stderr_until_no_attempt_is_left(team, crew, monkeypatch):
    monkeypatch.setattr("inbox._rules.mail.hold._FIRST_BACKOFF_SECONDS", 1)
    thread = team.sent(max_attempts=2)
    script = "cat > brief.md; seq 5000 >&2; echo it broke >&2; echo partial; exit 3"
    assert crew.work(script) == {"retried": 1, "failed": 1}
    assert story(team, thread) == ["claimed", "retry", "claimed", "failed"]
    result = last(team, thread)
    assert result.summary == "Exit 3: it broke"
    assert result.body.endswith("5000\nit broke\n") and len(result.body) <= 4096
    stderr, stdout = result.artifacts
    assert stored(team, stderr).startswith(b"1\n2\n") and stored(team, stdout) == b"partial\n"
    assert "Exit 3: it broke" in (crew.folder / "brief.md").read_text()


@pytest.mark.parametrize(
    ("script", "summary"),
    [("echo not logged in; exit 1", "Exit 1: not logged in"), ("kill -9 $$", "Killed by SIGKILL")],
)
def test_a_failure_says_why(team, crew, script, summary):
    thread = team.sent(max_attempts=1)
    crew.work(script)
    assert last(team, thread).summary == summary


@pytest.mark.parametrize("output", [b"a\0b", b"caf\xe9", bytes(range(256)) * 100, b"line\n" * MIB], ids=len)
def test_binary_or_long_output_goes_into_an_artifact_exactly(team, cli, output):
    (cli.folder / "output").write_bytes(output)
    (cli.folder / "scratch").mkdir()
    thread = team.sent()
    assert work(cli, "cat output", env={"TMPDIR": str(cli.folder / "scratch")}) == {"done": 1}
    result = last(team, thread)
    assert stored(team, result.artifacts[0]) == output
    assert len(result.body) < 30_000 and f"{len(output)} bytes" in result.body
    assert not os.listdir(cli.folder / "scratch")


def test_output_beyond_an_artifact_keeps_its_start_and_its_end(team, crew):
    thread = team.sent()
    crew.work(f"echo first; yes | head -c {40 * MIB}; echo last")
    result = last(team, thread)
    content = stored(team, result.artifacts[0])
    assert len(content) == 32 * MIB and content.startswith(b"first\n") and content.endswith(b"y\nlast\n")
    assert b"output left out here" in content
    assert result.summary == "first" and "last\n" in result.body


@pytest.mark.parametrize("size", [MIB - 1, MIB + 1, 31 * MIB + 1, 32 * MIB])
def test_output_that_fits_an_artifact_is_never_cut(size):
    capture, output = Capture("stdout"), os.urandom(size)
    for at in range(0, size, 65_537):
        capture.add(output[at : at + 65_537])
    with open(capture.saved(), "rb") as file:
        assert file.read() == output
    capture.discard()


@pytest.mark.parametrize("size", range(1, 12))
def test_a_secret_is_replaced_wherever_the_chunks_end(size):
    text = b"u:pw@h and u:pw@hu:pw@h, u:pw"
    chunks = (text[at : at + size] for at in range(0, len(text), size))
    assert b"".join(censored(chunks, b"u:pw@h", b"u@h")) == b"u@h and u@hu@h, u:pw"


@pytest.mark.parametrize("room_kib", [0, 2048])
def test_a_full_temporary_folder_cuts_no_result(team, crew, monkeypatch, room_kib):
    class Filling(io.FileIO):
        def write(self, data):
            if self.tell() >= room_kib << 10:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[:1000])

    monkeypatch.setattr(os, "fdopen", lambda descriptor, mode, buffering: Filling(descriptor, "r+"))
    (crew.folder / "output").write_bytes(output := os.urandom(5 * MIB))
    thread = team.sent()
    assert crew.work("cat output") == {"done": 1}
    assert stored(team, last(team, thread).artifacts[0]) == output


def test_stderr_is_kept_when_stdout_is_empty(team, crew):
    thread = team.sent()
    crew.work("echo no write access >&2")
    assert last(team, thread).summary == "No output, but on stderr: no write access"


@pytest.mark.parametrize("script", ["true", "exec <&-; yes | head -c 200000", "yes | head -c 200000; wc -c"])
def test_a_long_brief_holds_up_no_command(team, crew, script):
    team.sent(body="x" * 3 * MIB)
    assert crew.work(script) == {"done": 1}


@pytest.fixture
def short_drain(monkeypatch):
    monkeypatch.setattr("inbox._exec.process._DRAIN_SECONDS", 0.05)


def test_what_a_command_leaves_running_is_ended(team, crew, short_drain):
    thread = team.sent()
    assert crew.work("sleep 600 & echo $! > pids; echo finished") == {"done": 1}
    assert last(team, thread).body == "finished\n"
    until_gone(lingering(crew.folder))


def test_a_daemon_that_keeps_the_pipes_holds_up_nothing(team, crew, short_drain):
    thread = team.sent(body="x" * MIB)
    code = 'import subprocess as s; print(s.Popen(["sleep", "600"], start_new_session=True).pid)'
    assert crew.work(python(code)) == {"done": 1}
    os.kill(int(last(team, thread).body), signal.SIGKILL)


@pytest.mark.parametrize(
    ("closing", "code", "outcome"), [("done", 1, "done"), ("done", 0, "done"), ("fail", 0, "failed")]
)
def test_what_the_command_said_stands_whatever_it_exits_with(team, crew, closing, code, outcome):
    thread = team.sent()
    script = f"{INBOX} {closing} --summary mine; {INBOX} status; touch tidied; exit {code}"
    assert crew.work(script) == {outcome: 1}
    assert story(team, thread)[-1] == outcome and last(team, thread).summary == "mine"
    assert (crew.folder / "tidied").exists()

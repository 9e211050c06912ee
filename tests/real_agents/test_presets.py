"""Each preset's command line, run on the real agent. With INBOX_RECORD=1 the output is kept for replay."""

import json
import os
import re
import signal
import socket
import tempfile
import time

import pytest

from inbox._crew.presets import PRESETS, Request
from support.presets import ERRORS, RECORDINGS, assert_judged, assert_understood, assert_used, replay

from . import install
from .rigs import SUBSCRIBED, ClaudeCode, Codex, needs_sandbox, process_group
from .scripts import Refuse, Say, Shell, UsageLimit

IS_RECORDING = bool(os.environ.get("INBOX_RECORD"))
NO_SUCH_SESSION = {"opencode": "ses_none"}


def start(rig, script, session=None, env=None, until=lambda: False, ending=signal.SIGKILL, **launch):
    """Runs the preset until it exits, meets a limit that it would wait out, or `until` holds."""
    agent = PRESETS[rig.name](session)
    with (
        rig.model(script, may_stop_early=True) as inherited,
        tempfile.NamedTemporaryFile("r") as stdout,
        tempfile.NamedTemporaryFile("r") as stderr,
        tempfile.TemporaryFile("w+") as stdin,
        open(stdout.name, "a") as out,
        open(stderr.name, "a") as err,
    ):
        stdin.write("Write a greeting.")
        stdin.seek(0)
        env = inherited | (env or {})
        command = agent.command(Request(**launch))
        streams = {"stdin": stdin, "stdout": out, "stderr": err}
        with process_group(command, cwd=rig.project.worktree, env=env, **streams) as process:

            def is_over():
                agent.feed_stderr(stderr.read().encode())
                return process.poll() is not None or agent.trouble or until()

            rig.until(is_over, f"{rig.name} to end")
            code = process.poll()
            if code is None:
                os.killpg(process.pid, ending)
                process.wait()
        stderr.seek(0)
        return {"code": code, "stdout": stdout.read().splitlines(), "stderr": stderr.read().splitlines()}


def test_work_resume_and_limit(any_rig):
    rig, name, project = any_rig, any_rig.name, any_rig.project
    resets_at = int(time.time()) + 3 * 86400

    def work(first):
        assert "Write a greeting." in first.text
        yield Shell("echo hello | tee greeting.txt")
        yield Say("Wrote the greeting.\nÉt voilà.")

    def resumed(first):
        assert "tee greeting.txt" in json.dumps(first.body), "the session was not resumed"
        yield Say("Still here.")

    recording = {"resets_at": resets_at, "work": start(rig, work)}
    assert (project.worktree / "greeting.txt").read_text() == "hello\n"
    session = replay(name, recording["work"])[0].session
    unknown = json.dumps({"id": NO_SUCH_SESSION.get(name, "00000000-0000-4000-8000-000000000000")})
    recording |= {
        "resumed": start(rig, resumed, session),
        "unknown": start(rig, lambda _: pytest.fail("it started afresh"), unknown),
        "limited": start(
            rig, lambda _: UsageLimit(resets_at), session, SUBSCRIBED if name == "claude" else None
        ),
        "after": start(rig, lambda _: Say("Back again."), session),
    }
    assert_understood(name, recording)
    keep(rig, recording)


def test_errors(any_rig):
    recording = {why: start(any_rig, lambda _, why=why: Refuse(why)) for why in ERRORS}
    keep(any_rig, recording)
    for why, each in recording.items():
        assert_judged(any_rig.name, why, each)


def keep(rig, recording):
    if IS_RECORDING:
        file, root = RECORDINGS / f"{rig.name}.json", str(rig.project.root)
        text = json.dumps(json.loads(file.read_text()) | recording, indent=1, ensure_ascii=False) + "\n"
        text = text.replace(root, "/project").replace(str(install.cache_dir()), "/agents")
        file.write_text(text.replace(re.sub(r"[\W_]", "-", root), "-project"))  # Claude Code's spelling


@pytest.mark.parametrize("harness", [pytest.param(ClaudeCode, marks=needs_sandbox), Codex])
def test_what_its_own_sandbox_alone_permits_also_after_a_resume(harness, project):
    rig, granted = harness(project), project.root / "granted"
    granted.mkdir()

    def writes(path):
        return f"""python -c "open('{path}', 'a')" """

    with socket.create_server(("127.0.0.1", 0)) as server:
        connects = f"""python -c "import socket; socket.create_connection({server.getsockname()})" """
        permitted = {
            writes("here"): True,
            writes(granted / "file"): True,
            writes(project.main / "file"): False,
            writes(project.home / "file"): False,
            writes(project.main / ".git/hooks/pre-commit"): False,
            writes(project.main / ".git/config"): False,
            connects: False,
        }

        def script(_):
            for command, is_permitted in permitted.items():
                seen = yield Shell(command)
                assert (seen.exit_code == 0) == is_permitted, f"{command}: {seen.output}"
            yield Say("Tried all.")

        session = None
        for _ in range(2):
            agent, _ = replay(rig.name, start(rig, script, session, writable=[str(granted)]), session)
            assert agent.text == "Tried all."
            session = agent.session


def test_claudes_dollar_cap_counts_from_each_start(claude):
    session = None
    for _ in range(2):
        agent, _ = replay(
            "claude", start(claude, lambda _: Shell("true"), session, budget_usd=0.001), session
        )
        assert agent.over_budget
        assert_used(agent, replies=3)
        session = agent.session


@needs_sandbox
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_claude_is_counted_once_and_leaves_nothing_to_commit(claude, project, ending):
    begun = project.worktree / "begun"
    killed = start(claude, lambda _: Shell("touch begun; sleep 60"), until=begun.exists, ending=ending)
    agent, _ = replay("claude", killed)
    assert (agent.usage(0).input_tokens, agent.usage(0).cost_usd) == (100, None)
    agent.tidy(project.worktree)
    assert project.run("git", "status", "--short", cwd=project.worktree).stdout == "?? begun\n"
    agent, _ = replay("claude", start(claude, lambda _: Say(), agent.session), agent.session)
    assert (agent.text, agent.usage(0).input_tokens) == ("done", 100)

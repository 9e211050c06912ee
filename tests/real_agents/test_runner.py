"""Each real agent under the real `inbox work --with`."""

import json
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import datetime

import pytest

from inbox import Inbox
from support import PATIENCE
from support.presets import COST

from .rigs import SUBSCRIBED, process_group
from .scripts import Mcp, Say, Shell, UsageLimit


@contextmanager
def runner(rig, env, *flags):
    """`inbox work` for as long as the block lasts. What it says is shown if the test fails."""
    command = ["inbox", "work", "--with", rig.name, *flags]
    with process_group(command, cwd=rig.project.main, env=env, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.wait(PATIENCE)


def git(project, *words):
    return project.run("git", *words).stdout.strip()


def test_it_edits_asks_is_resumed_meets_a_limit_and_reports_usage(any_rig, project, leader):
    name, resets_at, is_reset = any_rig.name, int(time.time()) + 3600, threading.Event()
    thread = leader.send(pool="crew", summary="Write a greeting").thread.thread_id

    def script(first):
        assert "## Task" in first.text
        yield Shell("echo hello > greeting.txt")
        seen = yield Shell("inbox ask --summary 'To whom?' --timeout-seconds 0")
        assert seen.exit_code in (10, None), seen.output
        seen = yield Say("I will wait.")
        assert "To the world" in seen.text and "## Task" not in seen.text
        assert "echo hello" in json.dumps(seen.body), "the session was not resumed"
        while not is_reset.is_set():
            seen = yield UsageLimit(resets_at)
        assert "To the world" in seen.text and "echo hello" in json.dumps(seen.body)
        seen = yield Say("Nothing more to do.")
        assert "The check failed" in seen.text and "## Task" not in seen.text
        seen = yield Shell(
            "echo world >> greeting.txt && git add -A && git commit -qm Greet && echo $((6*7))"
        )
        assert "42" in seen.output
        yield Say("Greeted the world.")

    flags = ("--pool", "crew", "--until-idle", "--check", "grep world greeting.txt")
    with any_rig.model(script) as env, runner(any_rig, env | SUBSCRIBED, *flags) as process:
        any_rig.until(lambda: "I will wait." in leader.logs(thread).text, "the first turn")
        any_rig.until(lambda: leader.logs(thread).attempts[0].usage.output_tokens == 30, "its end")
        leader.reply(thread, summary="To the world")
        (pause,) = any_rig.until(lambda: leader.status().pauses, "the limit")
        assert pause.reason == "outage"
        if name in ("claude", "codex"):  # the others state no time
            assert 0 <= datetime.fromisoformat(pause.until).timestamp() - resets_at <= 65
        assert leader.show(thread).thread.attempts == 0
        is_reset.set()
        leader.resume(pool="crew")
        assert any_rig.exit_code(process) == 0

    shown = leader.show(thread)
    result, used = shown.messages[-1], shown.thread.usage
    assert (shown.thread.status, shown.thread.attempts, result.summary) == ("done", 2, "Greeted the world.")
    assert (result.changes.paths, result.changes.uncommitted_in) == (["greeting.txt"], None)
    assert git(project, "show", f"{result.git.commit}:greeting.txt") == "hello\nworld"
    assert (used.input_tokens, used.cached_tokens, used.output_tokens) == (600, 240, 60)
    assert used.cost_usd == (pytest.approx(6 * COST[name]) if name in COST else None)
    log = leader.logs(thread).text
    assert "$ echo hello > greeting.txt" in log and '{"type"' not in log


def test_its_work_is_reviewed_comes_back_with_a_conflict_and_lands(any_rig, project, leader):
    thread = leader.send(pool="crew", summary="Greet", review_pool="critics", land="main").thread.thread_id
    reviews = []

    def review(first):
        assert "# Review: Greet" in first.text
        assert "+hello" in (yield Shell(f"inbox diff {thread}")).output
        assert not (yield Shell(f"inbox approve {thread}")).exit_code
        reviews.append(True)
        return (yield Say("Approved."))

    def script(_):
        yield Shell("echo hello > greeting.txt")
        back = yield from review((yield Say("Greeted.")))
        assert "greeting.txt" in back.text and "## Task" not in back.text
        assert "<<<<<<<" in (yield Shell("cat greeting.txt")).output
        seen = yield Shell("(echo hi; echo hello) > greeting.txt")
        assert not seen.exit_code, seen.output
        yield from review((yield Say("Merged.")))

    def land_after(count):
        any_rig.until(lambda: leader.logs(thread).text.count("Approved.") == count, "the review")
        landed = project.run("inbox", "land", "--branch", "main", "--check", "true", "--until-idle")
        assert landed.returncode == 0, landed.stderr

    with (
        any_rig.model(script) as env,
        runner(any_rig, env, "--pool", "crew", "--until-idle") as coder,
        runner(any_rig, env, "--pool", "critics", "--until-idle") as critic,
    ):
        any_rig.until(lambda: reviews, "the first review")
        project.write("greeting.txt", "hi\n")
        project.commit()
        land_after(1)
        land_after(2)
        assert (any_rig.exit_code(coder), any_rig.exit_code(critic)) == (0, 0)

    assert leader.show(thread).thread.landed_commit == git(project, "rev-parse", "main")
    assert git(project, "ls-files") == "greeting.txt"
    assert (project.main / "greeting.txt").read_text() == "hi\nhello\n"


@pytest.mark.parametrize("is_served", [False, True], ids=["local", "served"])
def test_its_shell_hooks_and_mcp_tools_act_under_the_runners_lease(any_rig, project, request, is_served):
    db, remote = project.main / ".git/inbox/inbox.db", {}
    if is_served:
        served = request.getfixturevalue("served")
        db, token = served.db, served.token("wren", "worker", pool=["crew"])
        remote = {"INBOX_DB": served.url, "INBOX_TOKEN": token}
    any_rig.set_up("--mcp", *(["--db", served.url] if is_served else []))

    with Inbox(db, agent="leader") as leader:
        thread = leader.send(pool="crew", summary="Greet").thread.thread_id

        def script(first):
            assert f"inbox work holds {thread} for you" in json.dumps(first.body)
            yield Shell("inbox update --status in_progress --summary 'From the shell'")
            leader.send(thread=thread, summary="Be brief")
            update = {"status": "in_progress", "summary": "From a tool"}
            seen = yield Mcp("inbox", "update", update)
            assert "Be brief" in seen.text
            leader.send(thread=thread, summary="Be briefer")
            assert "Be briefer" in (yield Say("Hello.")).text
            yield Say("Hi.")

        flags = ("--pool", "crew", "--until-idle")
        with any_rig.model(script) as env, runner(any_rig, env | remote, *flags) as process:
            assert any_rig.exit_code(process) == 0
        said = [each.summary for each in leader.show(thread).messages]
    assert said[:5] == ["Greet", "From the shell", "Be brief", "From a tool", "Be briefer"]
    assert said[-1] == "Hi."

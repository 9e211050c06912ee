"""The runner, the lander, the hook and MCP on a server, each with the least right that it needs."""

import json
from pathlib import Path

import pytest

from support import PATIENCE, Cli, eventually, git, new_repository, sleepers, until_asleep
from support.mcp import GENERATIONS, Official
from support.run import AGENT, Project, task
from support.runner import counts, start, until
from support.server import Served


@pytest.fixture
def remote(served, tmp_path):
    with Cli(served.url, new_repository(tmp_path / "project")) as cli:
        git(cli.folder, "config", "user.name", "Test")
        git(cli.folder, "config", "user.email", "test@example.invalid")
        yield cli


def holding(token):
    return {"INBOX_TOKEN": token}


def test_a_change_is_made_reviewed_and_landed(served, remote, tmp_path):
    boss = served.member("boss", "leader")
    first = boss.send(pool="crew", review_pool="eyes", land="main", summary="First").thread.thread_id
    second = boss.send(pool="crew", land="main", depends_on=first, summary="Second").thread.thread_id
    coder = served.token("coder", "worker", pool=["crew"])
    script = f"""
        echo "$INBOX_TOKEN" | tee -a {tmp_path}/tokens
        inbox claim --pool crew; test $? = 60 || exit 1
        echo x > $INBOX_THREAD && git add -A && git commit -qm Change && inbox done --summary Made"""
    no_token = 'test -z "$INBOX_TOKEN"'
    hook = Path(remote.folder, ".git", "hooks", "reference-transaction")
    hook.write_text(f'#!/bin/sh\necho "$INBOX_TOKEN" >> {tmp_path}/seen-by-hooks\n')
    hook.chmod(0o755)
    flags = ("--until-idle", "--worktree")
    programs = [
        remote.start(
            "work",
            "--pool",
            "crew",
            *flags,
            "--check",
            no_token,
            "--",
            "sh",
            "-c",
            script,
            env=holding(coder),
        ),
        remote.start(
            *(
                "work",
                "--pool",
                "eyes",
                *flags,
                "--",
                "sh",
                "-c",
                "inbox diff $INBOX_THREAD --stat && inbox approve",
            ),
            env=holding(served.token("critic", "worker", pool=["eyes"])),
        ),
    ]
    lander = holding(served.token("lander", "lander", branch="main"))
    remote.start("land", "--branch", "main", "--check", no_token, env=lander)
    assert len(boss.wait(thread=[first, second], timeout_seconds=PATIENCE).threads) == 2
    assert git(remote.folder, "ls-tree", "--name-only", "main").split() == sorted([first, second])
    for branch, landed in (("main", [first]), ("next", [])):
        asking = served.member(f"for-{branch}", "lander", branch=branch)
        assert list(asking._call("closed_threads", {"thread_ids": [first]})) == landed
    answers = [each.answer() for each in programs]
    assert [each.data["agent"] for each in answers] == ["coder", "critic"]
    assert (tmp_path / "tokens").read_text() == "\n\n"
    assert (tmp_path / "seen-by-hooks").read_text().split() == []
    seen = [boss.logs(first).text, *(json.dumps(boss.show(each).to_dict()) for each in (first, second))]
    assert not any(coder in text for text in [*seen, *(each.stderr for each in answers)])


def test_a_runner_rides_through_a_restart(served, remote):
    thread = served.local.send(to="worker-a", summary="A task").thread.thread_id
    script = f"touch begun; {until('go')}; inbox update --status in_progress --summary Back >&2; echo Made"
    runner = start(remote, script, "--until-idle", env=holding(served.token("worker-a", "worker")))
    eventually((remote.folder / "begun").exists, "the command to start")
    served.stop()
    (remote.folder / "go").touch()
    with Served(served.db, served.port):
        assert counts(runner) == {"done": 1}
    assert [each.summary for each in served.local.show(thread).messages] == ["A task", "Back", "Made"]


def test_a_runner_whose_token_is_revoked_stops(served, remote):
    runner = remote.start("work", "--", "true", env=holding(served.token("w", "worker")))
    until_asleep(served.url)
    served.revoke("w")
    runner.answer().error(60, "unauthorized")


def test_the_hook_brings_mail_once(served, remote):
    thread = served.local.send(to="w", summary="A task").thread.thread_id
    served.member("w", "worker").claim()
    served.local.send(thread=thread, summary="Change of plan")
    event = json.dumps({"hook_event_name": "PostToolUse", "session_id": "one"}).encode()
    env = holding(served.token("w", "worker"))
    printed = [remote.text("hook", stdin=event, env=env).stdout for _ in range(2)]
    assert ["Change of plan" in each for each in printed] == [True, False]


@pytest.mark.parametrize("generation", GENERATIONS)
def test_the_official_mcp_client_over_http(served, tmp_path, generation):
    worker = Official(served.url, tmp_path, generation=generation, token=served.token("w", "worker"))
    try:
        assert "body_file" not in worker.tools()["done"]["inputSchema"]["properties"]
        cancelled = worker.start("claim", timeout_seconds=3600)
        until_asleep(served.url)
        cancelled.cancel()
        eventually(lambda: not sleepers(served.url), "the cancelled wait to end")
        thread = served.local.send(to="w", summary="A task", reviewer="leader").thread.thread_id
        assert worker("claim")["thread"]["thread_id"] == thread
        asking = worker.start("ask", thread=thread, summary="Which?")
        until_asleep(served.url)
        served.local.reply(thread, summary="This one")
        assert asking.result(PATIENCE)["data"]["message"]["summary"] == "This one"
        assert "nothing" in worker.answer("read")
        worker.error("invalid_input", "done", thread=thread, artifact=[__file__])
        assert worker("done", thread=thread)["thread"]["step"] == "review"
    finally:
        worker.close()


def test_a_workers_token_can_run_the_last_checks_where_nothing_lands(served, tmp_path):
    with Project(tmp_path, served.url) as project:
        first, second = task("a", check="test -e a"), task("b", "rm a", depends_on="a")
        project.write_plan(first, second, defaults={"pool": "crew"})
        admin = holding(served.token("ada", "admin"))
        run = project.start("--", "sleep", "1000", env=admin)
        eventually(lambda: [x for x in served.local.list().threads if x.status == "claimed"])
        run.terminate()
        run.answer()
        env = {**project.env, **holding(served.token("coder", "worker", pool=["crew"]))}
        project.cli.start("work", "--pool", "crew", "--worktree", *AGENT, env=env)
        eventually(lambda: served.local.show("b").thread.step == "review", "the question")
        assert "The own check of a no longer passes" in served.local.show("b").messages[-1].summary

"""`logs` and `report`."""

import sys
from subprocess import PIPE

import pytest

from inbox import InvalidInput, NotFound
from inbox._rules.code.logs import KEPT_BYTES, MAX_PIECE_BYTES
from support import PATIENCE, Process, eventually
from support.runner import COMMIT, events, everywhere, until

IMPATIENT = "from inbox._cli import main, service; service._PATIENCE_SECONDS *= 0.05; main.run()"


@everywhere
def test_a_log_is_followed_while_the_command_runs_and_wakes_nobody(team, cli, crew):
    thread = team.sent()
    follower = cli.start("logs", thread, "--follow", json=False)
    runner = crew.start(f"printf 'one \\033[2J\\n'; {until('go')}; printf 'two \\303\\251\\0' >&2")
    assert b"attempt 1 of 3, by worker-a" in follower.stdout.readline()
    assert follower.stdout.readline() == b"one \\x1b[2J\n"
    assert [each.type for each in events(team)][1:] == ["claimed"]
    assert [each.running for each in team.leader.logs(thread).attempts] == [True]
    (crew.folder / "go").touch()
    assert crew.counts(runner) == {"done": 1}
    assert follower.stdout.read().decode() == "two é\ufffd\n" and follower.wait() == 0


def test_a_log_keeps_its_end_and_goes_with_prune(team, cli, crew, monkeypatch):
    monkeypatch.setattr("inbox._crew.work.recorder.FLUSH_SECONDS", 0)
    thread = team.sent()
    crew.work("true", check="for n in $(seq 8); do seq 200000; sleep 0.15; done; echo the end")
    logs = team.leader.logs(thread)
    assert logs.text.endswith("200000\nthe end\n") and len(logs.text) <= KEPT_BYTES + MAX_PIECE_BYTES
    assert logs.skipped + len(logs.text) == logs.position
    assert team.leader.logs(thread, after=logs.position).text == ""
    team.leader.read()
    assert cli("prune", "--older-than", "0").data["threads"] == 1
    assert not team.sql("SELECT 1 FROM logs UNION ALL SELECT 1 FROM attempts")


def test_a_thread_without_a_log_says_why(team, cli):
    assert "no `inbox work` has run it" in cli.text("logs", team.sent()).stdout
    cli("logs", "thr_missing").error(40, "not_found")


@everywhere
def test_the_report_tells_what_finished_what_failed_and_what_needs_you(team, cli, crew, shop):
    team.sent(run="night", summary="Good \x1b[31m")
    team.sent(run="night", summary="Bad", max_attempts=1)
    team.sent(run="other")
    crew.work(f"grep -q Bad && echo No luck && exit 1; echo a > new; {COMMIT}; echo Added", worktree=True)
    asking = team.blocked(run="night")
    team.leader.cancel(team.sent(run="night", summary="Needless"))
    data = cli("report", "--run", "night").data
    assert {name: count for name, count in data["counts"].items() if count} == {
        "done": 1,
        "failed": 1,
        "blocked": 1,
        "cancelled": 1,
    }
    assert data["usage"]["seconds"] > 0 and data["usage"]["cost_usd"] is None
    text = cli.text("report", "--run", "night").stdout
    parts = ["Needs you:", "asks: Which?", f"inbox reply {asking}", "Failed:", "Exit 1: No luck"]
    parts += ["Cancelled:", "Needless", "Done:"]
    parts += ["Good \\x1b[31m (1 file, +1 -0", "Added", "inbox reopen --run night --status failed"]
    assert [text.index(each) for each in parts] == sorted(map(text.index, parts))


def test_since_leaves_out_what_was_over_by_then(db, team, clock):
    old, waiting = team.held(), team.blocked()
    team.a.done(old)
    clock.advance(13 * 3600)
    new = [team.a.done(team.held()).thread.thread_id for _ in range(3)]
    report = team.leader.report(since="12h", limit=2)
    assert ([each.thread.thread_id for each in report.done], report.more) == (new[1:], True)
    assert (report.counts["done"], [each.thread_id for each in report.attention]) == (3, [waiting])
    with pytest.raises(InvalidInput):
        team.leader.report(since="12")
    with pytest.raises(NotFound):
        team.leader.report(run="missing")


def test_a_runner_whose_log_nobody_reads_works_on_and_can_be_stopped(team, tmp_path):
    threads = [team.sent(subject="x" * 200) for _ in range(30)]
    words = ["--db", team.db, "--json", "work", "--agent", "worker-a", "--", "echo", "y" * 200]
    how = {"cwd": tmp_path, "stdout": PIPE, "stderr": PIPE, "pipesize": 4096}
    with Process([sys.executable, "-c", IMPATIENT, *words], **how) as runner:
        try:
            eventually(lambda: team.thread(threads[-1]).status == "done")
            runner.terminate()
            assert runner.wait(PATIENCE) == 143
        finally:
            runner.kill()


@everywhere
def test_the_report_opens_with_what_to_look_at_and_says_how_each_task_was_judged(team, cli, crew, shop):
    thread = team.sent(run="night", summary="Add it", reviewer="ann")
    runner = crew.start("echo a > new; echo made-up > id_rsa", check="echo looks fine", worktree=True)
    eventually(lambda: team.thread(thread).step == "review")
    team["ann"].approve(thread)
    crew.counts(runner)
    text = cli.text("report", "--run", "night").stdout
    parts = [
        "Look at:",
        "Left out: id_rsa",
        "Done:",
        f"on the branch inbox/{thread}; passed `echo looks fine`; approved by ann",
    ]
    assert [text.index(each) for each in parts] == sorted(map(text.index, parts))
    check = team.leader.logs(thread).checks[-1].check_id
    assert f"{check} passed (work)" in cli.text("logs", thread).stdout
    assert cli.text("logs", check).stdout.startswith("looks fine\n")
    cli("logs", "chk_000000000000").error(40, "not_found")

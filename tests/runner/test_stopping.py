"""Every way in which a command or its runner is ended."""

import re
import signal
import time
from pathlib import Path

import pytest

from support import eventually
from support.runner import (
    LINGER,
    counts,
    freeze,
    halt,
    is_running,
    last,
    lingering,
    start,
    story,
    until,
    until_gone,
    until_status,
)


def test_the_lease_is_kept_alive(team, cli):
    thread = team.sent()
    runner = start(cli, until("go"), "--until-idle", "--lease-seconds", 2)
    until_status(team, thread, "claimed")
    outlived_at = time.monotonic() + 2.5
    eventually(lambda: team.thread(thread).lease and time.monotonic() > outlived_at)
    (cli.folder / "go").touch()
    assert counts(runner) == {"done": 1}
    assert story(team, thread) == ["claimed", "done"]


@pytest.mark.parametrize(
    ("db", "taking"), [("sqlite", "cancel"), ("postgres", "reassign"), ("http", "cancel")], indirect=["db"]
)
def test_losing_the_thread_ends_the_process_group(db, team, cli, taking):
    thread = team.sent()
    # No renewal falls due within the test, so only the event can have woken the runner.
    runner = start(cli, LINGER, "--until-idle", "--lease-seconds", 3600)
    pids = lingering(cli.folder)
    getattr(team.leader, taking)(thread, **({"to": "worker-b"} if taking == "reassign" else {}))
    until_gone(pids)
    assert counts(runner) == {"lost": 1}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_hands_the_threads_back(team, cli, number):
    threads = [team.sent(), team.sent()]
    script = f"trap 'exit 0' TERM; mkdir $INBOX_THREAD; cd $INBOX_THREAD; {LINGER}"
    runner = start(cli, script, "--concurrency", 2, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    pids = [pid for thread in threads for pid in lingering(cli.folder / thread)]
    runner.send_signal(number)
    answer = runner.answer()
    assert (answer.code, answer.json["data"]["reason"]) == (128 + number, "stopped")
    assert "Traceback" not in answer.stderr and not any(map(is_running, pids))
    assert [(each.status, each.attempts) for each in map(team.thread, threads)] == [("pending", 0)] * 2


def test_a_command_that_ignores_sigterm_is_killed(team, crew, monkeypatch):
    monkeypatch.setattr("inbox._exec.process.GRACE_SECONDS", 0.1)
    thread = team.sent()
    runner = crew.start(f"trap '' TERM; {LINGER}")
    pids = lingering(crew.folder)
    team.leader.cancel(thread)
    assert crew.counts(runner) == {"lost": 1}
    until_gone(pids)


def test_a_command_that_runs_too_long_fails_even_if_it_then_exits_0(team, crew, stopwatch):
    thread = team.sent(max_attempts=1)
    runner = crew.start(f"trap 'exit 0' TERM; {LINGER}", task_timeout_seconds=100)
    pids = lingering(crew.folder)
    stopwatch.until_heeded()
    stopwatch.advance(101)
    assert crew.counts(runner) == {"failed": 1}
    assert last(team, thread).summary.startswith("Timed out after 100 s")
    until_gone(pids)


def test_a_killed_runner_takes_its_commands_with_it(team, cli):
    thread = team.sent()
    runner = start(cli, f"cat >/dev/null; trap '' TERM; {LINGER}", "--lease-seconds", 3600)
    pids = lingering(cli.folder)
    runner.kill()
    until_gone(pids)
    assert team.thread(thread).status == "claimed"


def test_a_frozen_runners_command_ends_with_its_lease(team, cli):
    thread = team.sent(pool="p")
    runner = start(cli, f"cat >/dev/null; {LINGER}", "--pool", "p", "--lease-seconds", 2, "--until-idle")
    pids = lingering(cli.folder)
    freeze(runner, team, thread)
    until_gone(pids)
    team.b.claim(pool="p", wait=True)
    team.b.done(thread)
    runner.send_signal(signal.SIGCONT)
    assert counts(runner) == {"lost": 1}


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_result_that_comes_after_the_lease_is_not_thrown_away(team, cli, clock, overtaken):
    thread = team.sent(pool="p")
    flags = ["--pool", "p", "--lease-seconds", 3600, "--until-idle"]
    script = f"cat >/dev/null; echo $$ > pid; mv pid pids; {until('go')}; echo precious"
    runner = start(cli, script, *flags, env={"TMPDIR": str(cli.folder)})
    pids = lingering(cli.folder)
    team.b._context.write(lambda change: halt(runner))
    (cli.folder / "go").touch()
    until_gone(pids)
    clock.advance(7200)
    until_status(team, thread, "pending")
    if overtaken:
        team.b.done(team.b.claim(thread).thread.thread_id)
    runner.send_signal(signal.SIGCONT)
    answer = runner.answer()
    if overtaken:
        assert Path(re.search(r"kept in (.*)", answer.stderr)[1]).read_text() == "precious\n"
    else:
        assert last(team, thread).body == "precious\n"
        assert story(team, thread) == ["claimed", "expired", "done"]
        assert answer.data["counts"]["done"] == 1


@pytest.mark.parametrize("program", ["no-such-program", "./plain.txt", "./no-interpreter"])
def test_a_command_that_cannot_start_stops_the_runner_and_burns_no_attempt(team, cli, program):
    (cli.folder / "plain.txt").write_text("words")
    (cli.folder / "no-interpreter").write_text("#!/no/such/interpreter\n")
    (cli.folder / "no-interpreter").chmod(0o755)
    threads = [team.sent(), team.sent()]
    error = cli("work", "--agent", "worker-a", "--concurrency", 2, "--", program).error(30, "invalid_input")
    assert program in error["message"]
    assert [(each.status, each.attempts) for each in map(team.thread, threads)] == [("pending", 0)] * 2


def test_a_thread_that_is_pruned_while_its_command_lingers_does_not_stop_the_runner(team, cli):
    first = team.sent()
    runner = start(cli, f"test -e go || inbox fail --summary Early; {until('go')}", "--until-idle")
    until_status(team, first, "failed")
    team.leader.read()
    assert cli("prune", "--older-than", "0").data["threads"] == 1
    second = team.sent()
    (cli.folder / "go").touch()
    assert sum(counts(runner).values()) == 2
    assert team.thread(second).status == "done"

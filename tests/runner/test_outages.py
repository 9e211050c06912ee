"""Outages, hangs and questions when nobody is watching."""

import re
import signal
from datetime import datetime

import pytest

from inbox._api.session import Session
from inbox._crew.work import outage
from support import eventually
from support.runner import (
    LINGER,
    counts,
    everywhere,
    freeze,
    last,
    lingering,
    start,
    story,
    until,
    until_gone,
    until_status,
)

DOWN = "test -e up || { echo Try later >&2; exit %d; }"


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(outage, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr(outage, "LONGEST_WAIT_SECONDS", 0.001)
    monkeypatch.setattr("inbox._crew.work.runner._HELD_SECONDS", 0.01)


def pause(team):
    return eventually(lambda: team.leader.status().pauses, "a pause")[0]


def seconds_until(timestamp):
    return datetime.fromisoformat(timestamp).timestamp() - datetime.now().timestamp()


def until_seen_again(team, times):
    seen = set()

    def look():
        seen.add(team.sql("SELECT last_seen FROM recipients WHERE name = 'worker-a'")[0]["last_seen"])
        return len(seen) > times

    eventually(look, "the runner to check in")


def told(team):
    """How many messages the leader has got."""
    return len(team.leader.read(timeout_seconds=0).messages)


@everywhere
def test_exit_75_spends_no_attempt_backs_off_and_tries_one_thread_first(team, crew):
    threads = [team.sent(pool="p", max_attempts=1) for _ in range(4)]
    script = f"echo $INBOX_THREAD >> runs; {DOWN % 75}"
    runner = crew.start(script, pool="p", concurrency=2)
    first = pause(team)
    assert (first.reason, "Try later" in first.summary) == ("outage", True)
    assert seconds_until(first.until) <= 30
    eventually(lambda: all(team.thread(each).status == "pending" for each in threads))
    before = len((crew.folder / "runs").read_text().split())
    assert told(team) == 1

    team.leader.resume(pool="p")
    crew.until_said("tries again in 1m")
    assert len((crew.folder / "runs").read_text().split()) == before + 1

    (crew.folder / "up").touch()
    pause(team), team.leader.resume(pool="p")
    assert crew.counts(runner)["done"] == 4
    assert not team.leader.status().pauses


def test_a_long_outage_is_told_once_and_given_up(team, cli, crew, short_waits, monkeypatch):
    thread = team.sent(max_attempts=1)
    runner = crew.start("exit 75")
    crew.until_said("tries again", times=3)
    monkeypatch.setattr(outage, "GIVE_UP_SECONDS", 0)
    assert set(crew.counts(runner)) == {"released"} and runner.reason == "outage"
    assert (team.thread(thread).status, team.thread(thread).attempts) == ("pending", 0)
    assert "gave up" in pause(team).summary and told(team) == 1
    assert crew.work("true") == {"done": 1} and not team.leader.status().pauses


def test_another_runner_of_the_pool_does_not_call_off_the_outage(team, crew):
    team.sent(pool="p"), team.sent(pool="p")
    crew.start("exit 75", pool="p", until_idle=False)
    standing = pause(team)
    assert crew.work("true", agent="worker-b", pool="p") == {"done": 2}
    assert team.leader.status().pauses == [standing]


@everywhere
def test_the_same_failure_on_thread_after_thread_stops_the_runner_and_is_given_back(team, crew):
    threads = [team.sent(pool="p", max_attempts=1) for _ in range(5)]
    threads.append(team.sent(pool="p", depends_on=threads[0]))
    runner = crew.start(DOWN % 1, pool="p", max_failures=3)
    assert crew.counts(runner) == {"released": 3} and runner.reason == "broken"
    assert "failed on 3 threads in a row in the same words" in crew.said[-1] and "Try later" in crew.said[-1]
    assert {(each.status, each.attempts) for each in map(team.thread, threads)} == {("pending", 0)}
    assert not team.leader.status().pauses


@pytest.mark.parametrize(
    "script", ["echo $INBOX_THREAD is rotten; exit 1", "inbox fail --summary Rotten; exit 1"]
)
def test_tasks_that_are_really_bad_fail_without_a_wait(team, crew, script):
    for _ in range(3):
        team.sent(max_attempts=1)
    assert crew.work(script, max_failures=2) == {"failed": 3}
    assert not any("outage" in each for each in crew.said)


@pytest.mark.parametrize(
    ("db", "is_taken"),
    [("sqlite", False), ("sqlite", True), ("postgres", False), ("http", False)],
    indirect=["db"],
)
def test_a_sleep_spends_no_attempt_unless_another_took_the_thread(db, team, cli, is_taken):
    thread = team.sent(pool="p", max_attempts=2 if is_taken else 1)
    runner = start(
        cli, f"test -e slept || {{ {LINGER}; }}", "--pool", "p", "--lease-seconds", 1, "--until-idle"
    )
    lingering(cli.folder)
    freeze(runner, team, thread)
    eventually(lambda: team.thread(thread).lease is None, "the lease to lapse")
    (cli.folder / "slept").touch()
    if is_taken:
        team.b.done(team.b.claim(thread).thread.thread_id)
    runner.send_signal(signal.SIGCONT)
    assert counts(runner) == ({"lost": 1} if is_taken else {"lost": 1, "done": 1})
    assert (team.thread(thread).status, team.thread(thread).attempts) == ("done", 2 if is_taken else 1)
    assert team.leader.logs(thread).attempts[0].outcome == "lapsed"


def test_resuming_a_pool_leaves_a_spent_budget_in_place(team):
    team.sent(pool="p")
    Session(team.a).pause_runner(["p"], "budget", "The budget is spent")
    team.leader.pause(pool="p")
    assert [each.reason for each in team.leader.resume(pool="p").pauses] == ["budget"]


def test_a_silent_command_is_ended_with_all_its_processes(team, crew, stopwatch):
    thread = team.sent(max_attempts=1)
    runner = crew.start(f"echo begun; timeout 600 sh -c '{LINGER}'", idle_timeout_seconds=100)
    pids = lingering(crew.folder)
    eventually(lambda: "begun" in team.leader.logs(thread).text)
    stopwatch.advance(101)
    assert crew.counts(runner) == {"failed": 1}
    assert last(team, thread).summary.startswith("Silent for 100 s")
    until_gone(pids)


def test_a_command_that_talks_is_not_idle(team, crew, stopwatch):
    thread = team.sent(max_attempts=1)
    script = f"for n in 1 2 3; do echo said $n; {until('$n')}; done"
    runner = crew.start(script, idle_timeout_seconds=200)
    for number in "123":
        eventually(lambda number=number: f"said {number}" in team.leader.logs(thread).text)
        stopwatch.advance(120)
        (crew.folder / number).touch()
    assert crew.counts(runner) == {"done": 1}


def test_time_blocked_on_a_question_counts_against_no_limit(team, crew, stopwatch):
    thread = team.sent(max_attempts=1, run="r")
    runner = crew.start(f"touch begun; {until('go')}", task_timeout_seconds=100, idle_timeout_seconds=100)
    eventually((crew.folder / "begun").exists)
    team.a.update(thread, status="blocked", summary="Which?")
    eventually(lambda: not runner.is_working_for("r"))
    stopwatch.until_heeded()
    stopwatch.advance(101)
    stopwatch.until_heeded()
    team.a.update(thread, status="in_progress", summary="Never mind")
    eventually(lambda: runner.is_working_for("r"))
    stopwatch.until_heeded()
    (crew.folder / "go").touch()
    assert crew.counts(runner) == {"done": 1}


def test_a_blocked_thread_frees_its_slot_up_to_as_many_again(team, crew, shop):
    threads = [team.sent() for _ in range(3)]
    script = "grep Blue || inbox update --status blocked --summary Which?"
    runner = crew.start(script, worktree=True)
    crew.until_said("waits for the answer", times=2)
    assert [team.thread(each).status for each in threads] == ["blocked", "blocked", "pending"]
    for thread in threads:
        until_status(team, thread, "blocked")
        team.leader.reply(thread, summary="Blue")
    assert crew.counts(runner) == {"done": 3}


@everywhere
def test_a_paused_pool_keeps_its_threads_until_it_is_resumed(team, cli, crew):
    thread = team.sent(pool="p")
    assert cli("pause", "--agent", "leader", "--pool", "p", "--reason", "Rebasing").data["changed"] == ["p"]
    runner = crew.start("true", pool="p")
    team.leader.wait(team.sent())
    assert story(team, thread) == [] and "Rebasing" in pause(team).summary
    crew.until_said("Rebasing")
    assert "inbox resume --pool p" in cli.text("report").stdout
    assert cli.text("resume", "--agent", "leader", "--pool", "p").stdout == "resumed p\n"
    assert crew.counts(runner) == {"done": 2}


def test_a_failing_set_up_spends_no_attempt(team, crew, shop):
    thread = team.sent(pool="p", max_attempts=1)
    options = {"pool": "p", "worktree": True, "prepare": "ls $OUT/up && touch installed"}
    runner = crew.start("ls installed", **options)
    pause(team)
    (crew.folder / "up").touch()
    team.leader.resume(pool="p")
    assert crew.counts(runner) == {"released": 1, "done": 1}
    assert last(team, thread).changes.files == 0


def test_a_workers_token_is_enough_and_an_agent_never_sees_it(served, team, cli, replay):
    token = served.token("remote", "worker", pool=["p"])
    needed = team.held()
    team.a.done(needed, body="A fact")
    threads = [team.sent(pool="p", run="r", max_attempts=1, depends_on=needed) for _ in range(2)]
    replay.plays("claude", ("work", "env > seen; inbox done --summary Mine >&2"), "work")
    flags = ["--pool", "p", "--with", "claude", "--budget-usd", 1, "--check", "ls", "--until-idle"]
    cli.db = served.url
    assert counts(cli.start("work", *flags, env={"INBOX_TOKEN": token})) == {"done": 2}
    assert "A fact" in replay.given("brief")[0] and last(team, threads[0]).summary == "Mine"
    assert not {token, served.url} & set(re.split("[=\n]", (cli.folder / "seen").read_text()))
    assert {attempt.agent for each in threads for attempt in team.leader.logs(each).attempts} == {"remote"}


@pytest.mark.parametrize("script", ["exit 75", LINGER], ids=["in an outage", "with no free slot"])
def test_a_runner_goes_on_checking_in(team, crew, monkeypatch, script):
    monkeypatch.setattr("inbox._crew.work.runner._CHECK_IN_SECONDS", 0.05)
    monkeypatch.setattr("inbox._crew.work.runner._HELD_SECONDS", 0.01)
    team.sent()
    crew.start(script, lease_seconds=3600)
    lingering(crew.folder) if script == LINGER else crew.until_said("released after")
    until_seen_again(team, times=3)


def test_a_runner_goes_on_renewing_a_lease_that_a_question_has_paused(team, crew):
    thread = team.sent()
    crew.start("inbox update --status blocked --summary Which?", lease_seconds=3)
    crew.until_said("waits for the answer")
    until_seen_again(team, times=2)
    assert team.thread(thread).status == "blocked"

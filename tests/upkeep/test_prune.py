import io
import os
import random
import sqlite3
from contextlib import closing

import pytest

from inbox import InvalidInput, NotFound, StorageBusy, _store
from inbox._api import upkeep
from inbox._api.session import Session
from inbox._input.duration import microseconds
from inbox._store.errors import DiskFull
from inbox._store.open import upkeep_of
from inbox._upkeep import prune as pruning
from support import Team, eventually, git, new_repository, work_check
from support.landing import commit
from support.upkeep import every_row, exported, faults, imported, run_twice

DAY = 86400


def finished(team, **options):
    thread = team.held(**options)
    team.a.done(thread)
    team.leader.show(thread, mark_read=True)
    return thread


def prune(team, age="0", **options):
    result = upkeep.prune(team.nobody, age, **options)
    assert faults(team.db) == []
    return result


def remaining(team):
    return {thread.thread_id for thread in team.nobody.list(limit=1000).threads}


def test_only_old_closed_threads_go(team, clock):
    finished(team, artifact=io.BytesIO(b"bytes"), idempotency_key="once")
    team.a.fail(team.held())
    team.leader.cancel(team.sent())
    team.leader.read()
    pending, opened_long_ago = team.sent(), team.sent()
    clock.advance(31 * DAY)
    team.leader.cancel(opened_long_ago)
    clock.advance(29 * DAY)

    before = every_row(team.db)
    rehearsal = prune(team, "30d", dry_run=True)
    assert every_row(team.db) == before
    result = prune(team, "30d")
    for each in (rehearsal, result):
        assert (each.threads, each.messages, each.events) == (3, 6, 8)
    assert remaining(team) == {pending, opened_long_ago}
    after = every_row(team.db)
    assert after["blobs"] == after["artifacts"] == after["idempotency_keys"] == after["thread_reads"] == []
    assert {status for status, count in team.nobody.status().counts.items() if count} == {
        "pending",
        "cancelled",
    }
    assert prune(team, "30d").threads == 0


def test_a_plan_does_not_open_again_what_was_done_in_the_same_words(team):
    def apply(*tasks):
        return team.leader.plan(
            {"run": "r", "defaults": {"to": "worker-a", "summary": "Old"}, "tasks": tasks}
        )

    def end(*keys):
        for key in keys:
            team.a.done(team.a.claim(key).thread.thread_id)
        team.leader.read()
        prune(team)
        assert not remaining(team)

    apply({"key": "same"}, {"key": "reworded"}, {"key": "cancelled"}, {"key": "elsewhere"})
    team.leader.cancel("cancelled")
    end("same", "reworded", "elsewhere")
    later = {"key": "cancelled", "depends_on": ["same", "elsewhere"]}
    result = apply(*(tasks := [{"key": "same"}, {"key": "reworded", "summary": "New"}, later]))
    assert result.added == ["reworded", "cancelled"]
    assert ["left out: same." in each.message for each in result.warnings if each.code == "already_done"] == [
        True
    ]
    end(*result.added)
    assert apply(*tasks).added == []


def test_what_open_threads_depend_on_stays(team):
    first = finished(team)
    second = finished(team, depends_on=[first])
    last = team.sent(depends_on=[second])
    assert prune(team).kept["dependency"] == 2
    assert team.a.claim(last).dependencies[0].result.summary == "Done"
    team.leader.cancel(last)
    assert prune(team).threads == 3


def test_a_closed_thread_that_stays_loses_its_pruned_dependencies(team, clock):
    done, cancelled, kept = finished(team), team.sent(), team.sent()
    team.leader.cancel(cancelled)
    later = team.sent(depends_on=[done, cancelled, kept])
    clock.advance(2 * DAY)
    team.leader.cancel(later)
    assert prune(team, "1d").threads == 2
    assert team.leader.reopen(later).thread.depends_on == [kept]
    team.a.done(team.a.claim(kept).thread.thread_id)
    assert team.thread(later).ready


def test_an_unread_result_or_cancellation_stays_until_it_is_read(team):
    team.a.done(team.held())
    team.b.cancel(team.sent())
    assert prune(team).kept["unread_result"] == 2
    assert len(team.leader.read().messages) == 2
    assert prune(team).threads == 2
    assert team.a.status().unread == 0


def test_a_run_stays_while_any_of_it_is_open(team):
    finished(team, run="busy")
    finished(team, run="over")
    still_open = team.sent(run="busy")
    result = prune(team)
    assert (result.threads, result.kept["open_run"]) == (1, 1)
    team.leader.cancel(still_open)
    assert prune(team).threads == 2


def test_a_run_stays_while_it_is_running_though_none_of_it_is_open(team, clock):
    team.leader.plan({"run": "r", "tasks": [{"key": "a", "to": "worker-a", "summary": "Do a"}]})
    team.leader.cancel("a")
    Session(team.leader).mark_run("r", "running", 30)
    assert prune(team).kept["open_run"] == 1
    clock.advance(31)
    assert prune(team).threads == 1 and every_row(team.db)["runs"] == []


def test_a_task_and_its_parts_go_together(team, clock):
    whole = team.held()
    team.a.split(whole, {"tasks": [{"key": key, "summary": key} for key in ("one", "two")]})
    for thread in [*team.thread(whole).depends_on, whole]:
        clock.advance(2 * DAY)
        team.a.claim(thread)
        team.a.done(thread)
    team.leader.read()
    result = prune(team, "3d")
    assert (result.threads, result.kept["family"]) == (0, 1)
    assert prune(team).threads == 3


def test_a_check_stays_with_any_of_its_threads_and_one_without_any_goes_by_its_age(team, clock):
    def kept():
        return {row["command"] for row in team.sql("SELECT command FROM checks")}

    gone, staying, lander = finished(team, run="over"), team.sent(run="busy"), Session(team.b)
    lander.record_check(work_check("both"), [gone, staying], "over")
    lander.record_check(work_check("own"), [gone], "over")
    for run in ("over", "busy", None):
        lander.record_check(work_check(f"branch for {run}"), [], run)
    clock.advance(2 * DAY)
    lander.record_check(work_check("recent"), [])
    assert prune(team, "1d").threads == 1
    assert kept() == {"both", "branch for busy", "recent"}


def test_bytes_that_another_thread_shares_stay(team):
    gone = finished(team, artifact=io.BytesIO(b"shared"))
    kept = team.leader.send(to="worker-a", summary="Kept", artifact=io.BytesIO(b"shared"))
    prune(team)
    assert team.nobody.artifact(kept.message.artifacts[0].artifact_id).content == b"shared"
    with pytest.raises(NotFound):
        team.thread(gone)


def test_logs_attempts_and_usage_go_with_their_thread(sample, team):
    returned = next(each for each in team.nobody.list(limit=100).threads if each.subject == "Returned")
    team["planner"].cancel(returned.thread_id)
    tables = ("logs", "attempts")
    assert all(returned.thread_id in str(every_row(sample)[each]) for each in tables)
    prune(team)
    assert not any(returned.thread_id in str(every_row(sample)[each]) for each in tables)


def test_worktrees_go_but_no_commit_or_uncommitted_work_does(sqlite_team, tmp_path):
    root, commits = new_repository(tmp_path / "project"), {}
    (root / ".git/info/exclude").write_text("cache\n")
    threads = {name: sqlite_team.sent(land="main") for name in ("unlanded", "detached", "dirty", "open")}
    for name, thread in threads.items():
        start = ["--detach"] if name == "detached" else ["-b", f"inbox/{thread}"]
        git(root, "worktree", "add", "-q", *start, tmp_path / thread)
        commits[name] = commit(tmp_path / thread, {name: "work"})
        (tmp_path / thread / ("draft" if name == "dirty" else "cache")).write_text("more")
        if name != "open":
            sqlite_team.leader.cancel(thread)
    for dry_run in (True, False):
        assert (tmp_path / threads["unlanded"]).exists()
        result = prune(sqlite_team, dry_run=dry_run, folder=str(root))
        assert [each.thread_id for each in result.removed_worktrees] == [threads["unlanded"]]
        assert {each.thread_id for each in result.kept_worktrees} == {threads["detached"], threads["dirty"]}
    assert [name for name, thread in threads.items() if not (tmp_path / thread).exists()] == ["unlanded"]
    assert set(commits.values()) <= set(git(root, "rev-list", "--all").split())


def test_cursors_are_warned_and_event_ids_are_not_used_again(team, tmp_path):
    finished(team)
    prune(team)
    assert team.leader.send(to="worker-a", summary="Next").event_id == 4
    imported(tmp_path / "copy.db", io.BytesIO(exported(team.db)))
    assert every_row(tmp_path / "copy.db") == every_row(team.db)
    for cursor, warnings in [(0, ["events_pruned"]), (2, ["events_pruned"]), (3, [])]:
        seen = team.nobody.watch(after_event=cursor, timeout_seconds=0)
        assert [event.event_id for event in seen.events] == [4]
        assert [warning.code for warning in seen.warnings] == warnings


def test_search_finds_what_stays_and_nothing_else(team):
    finished(team, summary="needle one")
    kept = team.sent(summary="needle two")
    assert len(team.nobody.search("needle").messages) == 2
    prune(team)
    assert [match.thread_id for match in team.nobody.search("needle").messages] == [kept]


@pytest.mark.parametrize(
    "rescue",
    [
        lambda team, thread: team.leader.reopen(thread),
        lambda team, thread: team.sent(depends_on=[thread]),
        lambda team, thread: team.sent(run="r"),
    ],
    ids=["reopened", "depended on", "run resumed"],
)
def test_a_thread_that_is_needed_again_meanwhile_stays(team, monkeypatch, rescue):
    thread = finished(team, run="r")
    light_batches = pruning._light_batches

    def after_the_survey(rows):
        rescue(team, thread)
        return light_batches(rows)

    monkeypatch.setattr(pruning, "_light_batches", after_the_survey)
    assert prune(team).threads == 0
    assert thread in remaining(team)


def test_writers_get_their_turn_and_every_step_is_sound(team, monkeypatch):
    monkeypatch.setattr(pruning, "_PAGE", 4)
    monkeypatch.setattr(pruning, "_BATCH_WEIGHT", 5)
    chain = []
    for _ in range(10):
        chain.append(finished(team, depends_on=chain[-2:]))
    sent = set()

    def between_transactions(seconds):
        sent.add(team.sent())
        assert faults(team.db) == []

    monkeypatch.setattr(pruning, "_rest", between_transactions)
    run_twice(monkeypatch, team.nobody)
    result = upkeep.prune(team.nobody, "0")
    assert (result.threads, len(sent)) == (10, 5)
    assert remaining(team) == sent


def test_a_prune_that_is_stopped_says_how_far_it_came(sqlite_team, monkeypatch):
    for _ in range(3):
        finished(sqlite_team)
    monkeypatch.setattr(pruning, "_BATCH_WEIGHT", 1)
    monkeypatch.setattr(_store, "LOCK_TIMEOUT_SECONDS", 0.1)
    with closing(sqlite3.connect(sqlite_team.db, isolation_level=None)) as other:
        monkeypatch.setattr(pruning, "_rest", lambda seconds: other.execute("BEGIN IMMEDIATE"))
        with pytest.raises(StorageBusy) as stopped:
            upkeep.prune(sqlite_team.nobody, "0")
    assert stopped.value.hint.startswith("1 thread(s) were pruned")
    monkeypatch.undo()
    assert prune(sqlite_team).threads == 2


def test_two_prunes_at_once_remove_each_thread_once(team, cli):
    for _ in range(20):
        finished(team)
    racers = [cli.start("prune", "--older-than", "0") for _ in range(2)]
    assert sum(racer.answer().data["threads"] for racer in racers) == 20
    assert faults(team.db) == []


def test_a_waiter_sleeps_through_it(team):
    finished(team)
    blocked = team.blocked()
    waiter = team.waiting(team.a.wait_reply, blocked)
    assert prune(team).threads == 1
    team.leader.reply(blocked, summary="This")
    assert waiter.result().message.summary == "This"


def test_the_file_shrinks_while_others_have_it_open(sqlite_team):
    def size():
        return sum(os.stat(sqlite_team.db + suffix).st_size for suffix in ("", "-wal"))

    chance = random.Random(1)
    for _ in range(8):
        finished(
            sqlite_team, body=chance.randbytes(50_000).hex(), artifact=io.BytesIO(chance.randbytes(1 << 20))
        )
    sqlite_team.sent()
    sqlite_team.nobody.search("abc")
    before = size()
    result = prune(sqlite_team)
    assert before > 8e6 and size() < 250_000
    assert result.freed_bytes == before - size()


def test_on_a_nearly_full_disk_it_takes_small_steps_and_keeps_the_log_empty(sqlite_team, monkeypatch):
    for _ in range(9):
        finished(sqlite_team, body="x" * 100_000)
    remove, logs = pruning._remove, []

    def two_at_most(view, batch):
        logs.append(os.stat(sqlite_team.db + "-wal").st_size)
        if len(batch) > 2:
            raise DiskFull("the disk is full", "Free some space.")
        return remove(view, batch)

    monkeypatch.setattr(pruning, "_remove", two_at_most)
    monkeypatch.setattr("inbox._store.sqlite.upkeep.free_bytes", lambda path: 300_000)
    assert prune(sqlite_team).threads == 9
    assert set(logs) == {0} and os.stat(sqlite_team.db).st_size < 200_000


def test_postgres_gives_the_space_back(postgres_db):
    with Team(postgres_db) as team:
        for number in range(4):
            finished(team, artifact=io.BytesIO(random.Random(number).randbytes(1 << 20)))
        prune(team)
        # Another session's snapshot may hold the rows back for a moment.
        eventually(lambda: prune(team) and upkeep_of(team.nobody._context.store).size() < 2e6, "the space")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("30d", 30 * DAY),
        (" 30 Days ", 30 * DAY),
        ("1.5h", 5400),
        ("90m", 5400),
        ("2w", 14 * DAY),
        ("45s", 45),
        ("0", 0),
    ],
)
def test_ages(text, seconds):
    assert microseconds(text, "older_than") == seconds * 1_000_000


@pytest.mark.parametrize(
    "text", ["30", "", "d", "-1d", "6M", "6mo", "1y", "1,5d", "nan", "1e3d", "2026-01-01"]
)
def test_an_unclear_age_is_refused(sqlite_team, text):
    with pytest.raises(InvalidInput, match="--older-than"):
        upkeep.prune(sqlite_team.nobody, text)


def test_the_command(team, cli):
    finished(team)
    team.a.done(team.held())
    cli("prune").error(30, "invalid_input")
    assert cli("prune", "--older-than", "999999999w").data["threads"] == 0
    first, second = cli.text("prune", "--older-than=0", "--dry-run").stdout.splitlines()
    assert first.startswith("would prune 1 thread(s) with 2 message(s)")
    assert second.startswith("kept 1 with unread results")
    assert cli.text("prune", "--older-than=0").stdout.startswith("pruned 1 thread(s)")

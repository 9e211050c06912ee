"""Separate processes that race, and readers that vanish."""

import os
import signal

import pytest
from evidence import SOAK

from support import until_asleep

# For what the command does with its output, which is the same on every back end.
on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


@pytest.fixture
def cli(quick_cli):
    return quick_cli


@pytest.fixture
def racers(db):
    """A process that loads PostgreSQL's driver costs six times as much."""
    return 4 if db.startswith("postgres") and not SOAK else 8


@pytest.mark.parametrize("one_name", [False, True])
def test_of_racing_claims_one_wins(cli, racers, one_name):
    thread = cli("send", "--from", "leader", "--pool", "p", "--summary", "s").data["thread"]["thread_id"]
    claims = [
        cli.start("claim", "--agent", "w" if one_name else f"w{n}", "--thread", thread) for n in range(racers)
    ]
    assert sorted(claim.answer().code for claim in claims) == [0] + [20] * (racers - 1)


def test_racing_processes_open_a_fresh_database(cli, racers):
    pairs = 16 if SOAK else racers - 1
    commands = [("init",), ("send", "--from", "leader", "--to", "w", "--summary", "s")] * pairs
    answers = [process.answer() for process in [cli.start(*command) for command in commands]]
    assert [answer.stdout for answer in answers if answer.code] == []
    assert len(cli("list").data["threads"]) == pairs


@on_sqlite
def test_a_waiter_whose_reader_is_gone_leaves_the_answer_unread(cli):
    thread = cli.held()
    waiter = cli.start("--agent", "worker-a", "wait-reply", "--thread", thread)
    until_asleep(cli.db)
    waiter.stdout.close()
    assert cli("reply", "--from", "leader", "--thread", thread, "--summary", "This").data
    assert (waiter.wait(), waiter.stderr.read()) == (141, b"")
    assert cli("--agent", "worker-a", "read").data["messages"][0]["summary"] == "This"
    cli("--agent", "worker-a", "read").error(10, "no_matching_work")


@on_sqlite
def test_a_claim_whose_reader_is_gone_hands_the_thread_back(cli):
    thread = cli.sent()
    reading, writing = os.pipe()
    os.close(reading)
    assert cli.start("--agent", "worker-a", "claim", stdout=writing).wait() == 141
    os.close(writing)
    back = cli("--agent", "worker-a", "fetch", "--unread").data["threads"][0]
    assert (back["thread_id"], back["status"], back["attempts"]) == (thread, "pending", 0)


def test_ctrl_c_ends_a_wait_quietly(cli):
    cli("init")
    waiter = cli.start("--agent", "a", "read", "--timeout-seconds", "inf")
    until_asleep(cli.db)
    waiter.send_signal(signal.SIGINT)
    answer = waiter.answer()
    assert (answer.code, answer.stdout, answer.stderr) == (130, "", "")


def test_follow_prints_each_event_as_it_comes(cli):
    first = cli.sent()
    follower = cli.start("watch", "--follow", "--after-event", "0", json=False)
    assert f"{first} (pending) sent by leader" in follower.stdout.readline().decode()
    second = cli.sent()
    assert second in follower.stdout.readline().decode()
    assert (
        cli("watch", "--follow", "--after-event", "1", "--timeout-seconds", "0").json["thread_id"] == second
    )


@on_sqlite
def test_status_watch_redraws_on_change(cli):
    cli.sent()
    watcher = cli.start("status", "--watch")
    assert b'"pending":1' in watcher.stdout.readline()
    cli.sent()
    assert b'"pending":2' in watcher.stdout.readline()

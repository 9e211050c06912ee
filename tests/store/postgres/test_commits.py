"""Writes, when connections break and clients stall."""

import threading

import pytest

from inbox import Inbox, StorageBusy, StorageError, _store
from inbox._store import WRITE
from inbox._store.postgres import transaction
from inbox._store.postgres.store import PostgresStore
from support import PATIENCE, Team, eventually
from support.postgres import connect, sql
from support.relay import Relay, hang_up

MARK = "sent with the commit"


@pytest.fixture
def relay(cluster):
    with Relay(cluster.port) as relay:
        yield relay


@pytest.fixture
def team(own_db):
    with Team(own_db) as team:
        yield team


@pytest.fixture
def remote(team, cluster, relay):
    with Inbox(team.db.replace(f":{cluster.port}/", f":{relay.port}/"), "remote") as inbox:
        yield inbox


def subjects(team):
    return [thread.subject for thread in team.leader.list().threads]


def lose_the_answer(link, data):
    link.is_mute = True
    link.server.sendall(data)
    eventually(lambda: b"COMMIT" in link.dropped)
    link.cut()


def lose_the_commit(link, data):
    link.cut()


@pytest.mark.parametrize("fault", [lose_the_answer, lose_the_commit])
def test_a_commit_in_doubt_is_resolved_and_made_once(team, remote, relay, fault):
    relay.on(MARK.encode(), fault)
    sent = remote.send(to="a", summary=MARK)
    assert [thread.thread_id for thread in team.leader.list().threads] == [sent.thread.thread_id]
    assert not relay._traps


def test_a_commit_that_arrives_late_is_waited_for(team, remote, relay, cluster):
    def delay(link, data):
        link.is_mute = True
        hang_up(link.client)
        eventually(lambda: cluster.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        link.server.sendall(data)

    relay.on(MARK.encode(), delay)
    sent = remote.send(to="a", summary=MARK)
    assert [thread.thread_id for thread in team.leader.list().threads] == [sent.thread.thread_id]


def test_a_commit_lost_in_a_crash_is_not_confused_with_a_later_one(team, remote, relay, cluster):
    def crash(link, data):
        link.is_mute = relay.is_down = True
        cluster.restart("immediate")
        team.sent(summary="after the crash")
        relay.is_down = False

    relay.on(MARK.encode(), crash)
    remote.send(to="a", summary=MARK)
    assert subjects(team) == [MARK, "after the crash"]


@pytest.mark.parametrize("fault", [lose_the_answer, lose_the_commit])
def test_a_doubt_that_cannot_be_resolved_is_reported(team, remote, relay, fault, monkeypatch):
    def and_stay_down(link, data):
        relay.is_down = True
        fault(link, data)

    relay.on(MARK.encode(), and_stay_down)
    monkeypatch.setattr(_store, "LOCK_TIMEOUT_SECONDS", 0.5)
    with pytest.raises(StorageError, match="may or may not") as doubt:
        remote.send(to="a", summary=MARK, idempotency_key="k")
    assert "--idempotency-key" in doubt.value.hint
    assert doubt.value.details["in_doubt"] and not doubt.value._transient
    relay.is_down = False
    assert remote.send(to="a", summary=MARK, idempotency_key="k").replayed == (fault is lose_the_answer)
    assert subjects(team) == [MARK]


def test_a_handle_outlives_a_restart_and_a_crash(team, cluster):
    for mode in ("fast", "immediate"):
        team.sent(summary=mode)
        cluster.restart(mode)
    assert subjects(team) == ["immediate", "fast"]


def test_messages_are_synced_even_where_the_server_would_not(team):
    def synced(tx):
        return tx.one("SELECT current_setting('synchronous_commit') AS value")["value"]

    for default, used in (("off", "on"), ("remote_apply", "remote_apply")):
        with Inbox(f"{team.db}&options=-csynchronous_commit%3D{default}") as inbox:
            assert inbox._context.store.transact(WRITE, synced) == used


def test_a_held_lock_is_reported_and_stops_no_reader(team, monkeypatch):
    monkeypatch.setattr(_store, "LOCK_TIMEOUT_SECONDS", 0.2)
    with connect(team.db) as other, other.transaction():
        other.execute(transaction.LOCK)
        with pytest.raises(StorageBusy):
            team.sent()
        assert subjects(team) == []


def test_a_writer_that_stalls_between_statements_loses_the_lock(team, monkeypatch):
    monkeypatch.setattr(transaction, "STALL_SECONDS", 0.5)
    stalled, resume = threading.Event(), threading.Event()

    def stall(tx):
        tx.run("UPDATE inbox_state SET failed = failed + 1")
        tx.all("SELECT 1 AS sent")
        stalled.set()
        resume.wait(PATIENCE)

    slow = team.in_background(team.a._context.store.transact, WRITE, stall)
    stalled.wait(PATIENCE)
    monkeypatch.undo()
    team.sent()
    resume.set()
    slow.result()
    assert team.leader.status().counts["failed"] == 1


def test_a_writer_that_stalls_within_a_statement_loses_the_lock(team, remote, relay, cluster, monkeypatch):
    look = PostgresStore._lock_holder

    def stall(link, data):
        link.server.sendall(data[: data.index(MARK.encode())])

    def look_as_if_much_later(store):
        """Every other limit stays as it is, so that a slow disk cannot fail the writes that follow."""
        monkeypatch.undo()
        with monkeypatch.context() as patch:
            patch.setattr(transaction, "STALL_SECONDS", 0)
            return look(store)

    relay.on(MARK.encode(), stall)
    slow = team.in_background(remote.send, to="a", summary=MARK)
    is_stalled = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND wait_event_type = 'Client'"
    eventually(lambda: not relay._traps and cluster.sql(is_stalled))
    monkeypatch.setattr(PostgresStore, "_lock_holder", look_as_if_much_later)
    monkeypatch.setattr(_store, "LOCK_TIMEOUT_SECONDS", 0.1)
    team.sent()
    slow.result()
    assert sorted(subjects(team)) == ["A task", MARK]


def test_leases_go_by_the_servers_clock(team, monkeypatch):
    thread = team.sent()
    monkeypatch.setattr("time.time_ns", lambda: 0)
    monkeypatch.setattr("time.time", lambda: 0.0)
    expires_at = team.a.claim(thread, lease_seconds=1000).lease.expires_at
    monkeypatch.undo()
    [(left,)] = sql(team.db, "SELECT extract(epoch FROM %s::timestamptz - now())", (expires_at,))
    assert 1000 - PATIENCE < left <= 1000


def test_a_cursor_skips_no_event_of_eight_writers(team):
    def write(writer):
        return [team[f"writer-{writer}"].send(to="a", summary="s").event_id for _ in range(40)]

    writers = [team.in_background(write, writer) for writer in range(8)]
    seen = [0]
    while len(seen) <= 320:
        seen += [
            each.event_id for each in team.nobody.watch(after_event=seen[-1], timeout_seconds=PATIENCE).events
        ]
    assert seen[1:] == sorted(event for writer in writers for event in writer.result()) == list(range(1, 321))

"""A writer dies or freezes at the worst moment."""

import os
import signal
from contextlib import contextmanager

import pytest

from evidence import SOAK
from evidence.audit import check_integrity
from evidence.children import python
from inbox import StorageBusy, _store
from inbox._api.upkeep import doctor
from support import PATIENCE

SUMMARY = "From the unlucky writer"


def answers(team, thread):
    return [each.summary for each in team.nobody.show(thread).messages if each.kind == "answer"]


@contextmanager
def stopped_writer(db, thread):
    with python("-m", "evidence.writers", "stopped_with_the_lock", db, thread) as writer:
        assert os.WIFSTOPPED(os.waitpid(writer.pid, os.WUNTRACED)[1])
        yield writer


def test_a_writer_killed_between_commit_and_notification_still_wakes_the_waiter(team, monkeypatch):
    monkeypatch.setattr("inbox._store.postgres.listener.Waiter.safety_poll", 0)
    thread = team.blocked()
    waiter = team.waiting(team.a.wait_reply, thread, timeout_seconds=float("inf"))
    with python("-m", "evidence.writers", "killed_before_notifying", team.db, thread) as writer:
        assert writer.wait(PATIENCE) == -signal.SIGKILL
    assert waiter.result(PATIENCE).message.summary == SUMMARY
    assert team.leader.reply(thread, summary=SUMMARY, idempotency_key="unlucky").replayed
    assert answers(team, thread) == [SUMMARY]
    check_integrity(team.db)


def test_a_stopped_writer_holds_up_writes_but_not_reads_and_then_commits(team, monkeypatch):
    thread = team.blocked()
    waiter = team.waiting(team.a.wait_reply, thread)
    with stopped_writer(team.db, thread) as writer:
        assert team.a.fetch(status="blocked").threads[0].thread_id == thread
        assert answers(team, thread) == []
        with monkeypatch.context() as patch, pytest.raises(StorageBusy) as busy:
            # PostgreSQL ends a silent writer before the real limit is reached.
            if not SOAK or team.db.startswith("postgres"):
                patch.setattr(_store, "LOCK_TIMEOUT_SECONDS", 0.3)
            team["other"].send(to="worker-b", summary="Held up")
        assert "Nothing was written" in busy.value.hint
        named = f"pid {writer.pid} on" if team.db.startswith("postgres") else f"process {writer.pid} (python"
        assert named in busy.value.message
        assert team.db.startswith("postgres") or f"kill -CONT {writer.pid}" in busy.value.hint
        with monkeypatch.context() as patch:
            patch.setattr(_store, "BRIEF_LOCK_TIMEOUT_SECONDS", 0.05)
            assert team.nobody.search("which").messages[0].thread_id == thread
            patch.setattr(_store, "LOCK_TIMEOUT_SECONDS", 0.05)
            [writing] = [each for each in doctor(team.nobody).findings if each.check == "writing"]
            assert (writing.status, named in writing.message) == ("broken", True)
        assert not waiter.done()
        writer.send_signal(signal.SIGCONT)
        assert writer.wait(PATIENCE) == 0
    assert waiter.result(PATIENCE).message.summary == SUMMARY
    assert [each.thread_id for each in team.nobody.list().threads] == [thread]
    team["other"].send(to="worker-b", summary="Goes through")
    check_integrity(team.db)


def test_killing_a_stopped_writer_frees_the_lock_and_undoes_its_write(team):
    thread = team.blocked()
    with stopped_writer(team.db, thread) as writer:
        queued = team.in_background(team.leader.reply, thread, summary="From the next in line")
        writer.kill()
        assert queued.result(PATIENCE).question is not None
    assert answers(team, thread) == ["From the next in line"]
    check_integrity(team.db)

"""With the safety poll switched off, only a writer can wake a waiter."""

import pytest

from evidence.waits import WAITS, check_woken
from support import PATIENCE, eventually


@pytest.mark.parametrize("command", WAITS)
def test_the_writer_alone_wakes_each_kind_of_wait(team, monkeypatch, command):
    check_woken(team, monkeypatch, command, PATIENCE)


def test_an_author_is_woken_when_its_work_returns_within_one_pool(sqlite_team, monkeypatch):
    team, slept = sqlite_team, []
    thread = team.sent(pool="both", review_pool="both")
    team.a.claim(thread)
    team.a.done(thread)
    monkeypatch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 3600)
    store = team.a._context.store
    subscribe = store.subscribe

    def observed(topics):
        subscription = subscribe(topics)
        sleep = subscription.sleep
        subscription.sleep = lambda seconds: (slept.append(True), sleep(seconds))
        return subscription

    monkeypatch.setattr(store, "subscribe", observed)
    waiter = team.in_background(team.a.claim, pool="both", timeout_seconds=3600)
    eventually(lambda: slept, "the wait's first sleep")
    team.b.reply(thread, summary="One more thing")
    assert waiter.result(PATIENCE).thread.thread_id == thread

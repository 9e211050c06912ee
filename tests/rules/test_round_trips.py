"""On PostgreSQL, an everyday command holds the write lock for one round trip: that of its commit."""

import pytest

from inbox._api.session import Session
from support import Team
from support.postgres import round_trips_under_lock


@pytest.mark.parametrize("key", [{}, {"idempotency_key": "k"}], ids=["plain", "with a key"])
def test_everyday_commands(postgres_db, key):
    with Team(postgres_db) as team:
        thread, worker = team.sent(pool="p"), Session(team.a, budget=24_000)

        def keyed(name):
            return {keyword: value + name for keyword, value in key.items()}

        calls = {
            "send": lambda: team.sent(pool="p", **keyed("send")),
            "claim": lambda: worker.claim(pool="p", **keyed("claim")),
            "renew": lambda: worker.renew(thread),
            "update": lambda: worker.update(thread, status="blocked", summary="Which?", **keyed("update")),
            "read": team.leader.read,
            "reply": lambda: team.leader.reply(thread, summary="That", **keyed("reply")),
            "wait-reply": lambda: worker.wait_reply(thread),
            "done": lambda: worker.done(thread, **keyed("done")),
        }
        assert {name: round_trips_under_lock(call) for name, call in calls.items()} == {
            name: ["COMMIT"] for name in calls
        }

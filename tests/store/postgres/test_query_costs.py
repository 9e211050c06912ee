"""Hot statements cost what they return, whatever the planner's statistics say. Nothing is timed."""

import contextlib

import pytest

from inbox import NoMatchingWork
from inbox._store import READ
from inbox._store.postgres.store import PostgresStore
from inbox._store.postgres.transaction import PostgresTransaction
from support import Team, eventually
from support.postgres import round_trips_under_lock, sql

BACKLOG = 700
# Rows and pages. Reading through one backlog costs more than BACKLOG.
MOST_TOUCHED = 600
TABLES = ("threads", "messages", "events", "dependencies", "thread_reads", "recipients")
TOUCHED = """
    SELECT SUM(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_blocks_fetched(oid)) AS touched
    FROM pg_class WHERE relnamespace = CAST(current_schema() AS regnamespace)"""
HOT = {
    "send": lambda team, held: team.sent(idempotency_key="k"),
    "send after": lambda team, held: team.sent(depends_on=held),
    "fetch": lambda team, held: team.a.fetch(pool="p", limit=5),
    "fetch unread": lambda team, held: team.a.fetch(pool="p", unread=True, limit=5),
    "fetch nothing ready": lambda team, held: team.b.fetch(),
    "claim": lambda team, held: team.a.claim(pool="p"),
    "claim nothing ready": lambda team, held: team.b.claim(),
    "renew": lambda team, held: team.a.renew(held),
    "update": lambda team, held: team.a.update(held, status="blocked", summary="s"),
    "reply": lambda team, held: team.leader.reply(held, summary="s"),
    "wait-reply": lambda team, held: team.a.wait_reply(held, timeout_seconds=0),
    "show": lambda team, held: team.a.show(held, mark_read=True),
    "read": lambda team, held: team.a.read(timeout_seconds=0, limit=5),
    "read again": lambda team, held: team.a.read(last=5),
    "list": lambda team, held: team.nobody.list(limit=5),
    "list by run": lambda team, held: team.nobody.list(run="r", status="pending", limit=5),
    "list by assignee": lambda team, held: team.nobody.list(assigned_to="worker-b", limit=5),
    "status": lambda team, held: team.a.status(),
    "watch": lambda team, held: team.a.watch(after_event=0, thread=held),
    "watch all": lambda team, held: team.nobody.watch(after_event=0, limit=5),
    "wait": lambda team, held: team.leader.wait(held, timeout_seconds=0),
    "done": lambda team, held: team.a.done(held, force=True),
}


def add_backlogs(team, run, size):
    backlogs = ({"to": "worker-a"}, {"pool": "p"}, {"to": "worker-b", "depends_on": "0-0"})
    tasks = [
        {"key": f"{at}-{n}", "summary": "s", **each} for at, each in enumerate(backlogs) for n in range(size)
    ]
    return team.leader.plan({"run": run, "tasks": tasks}).threads


def costly_statements(team, held):
    costly = []

    def measured(tx, statement, values=()):
        before = tx.connection.query(TOUCHED)[0]["touched"]
        tx._has_written |= not statement.startswith("SELECT")
        rows = tx.connection.query(statement, values)
        if (cost := tx.connection.query(TOUCHED)[0]["touched"] - before) > MOST_TOUCHED:
            costly.append(f"{name}: {cost}: {statement}")
        return rows

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PostgresStore, "expect", lambda *given: None)
        patch.setattr(PostgresTransaction, "all", measured)
        patch.setattr(PostgresTransaction, "run", measured)
        for name in HOT:
            with contextlib.suppress(NoMatchingWork):
                HOT[name](team, held)
    return costly


@pytest.mark.parametrize("analyzed", ["never", "when tiny", "when all was done", "just now"])
def test_hot_statements_do_not_read_the_backlog(postgres_db, analyzed):
    with Team(postgres_db) as team:
        for table in TABLES:
            sql(postgres_db, f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
        for _ in range({"when tiny": 3, "when all was done": 150}.get(analyzed, 0)):
            team.sent(pool="p")
            team["former"].done(team["former"].claim(pool="p").thread.thread_id)
        if analyzed.startswith("when"):
            sql(postgres_db, f"VACUUM ANALYZE {', '.join(TABLES)}")
        held = team.a.claim(add_backlogs(team, "r", BACKLOG)[1].thread_id).thread.thread_id
        if analyzed == "just now":
            sql(postgres_db, f"ANALYZE {', '.join(TABLES)}")
        costly = costly_statements(team, held)
    assert not costly, "\n".join(costly)


def test_a_send_holds_the_lock_for_one_round_trip(postgres_db):
    with Team(postgres_db) as team:
        team.held()
        assert round_trips_under_lock(team.sent) == ["COMMIT"]
        assert len(round_trips_under_lock(lambda: team.sql("SELECT 1 AS one"))) == 0


def test_a_search_reads_neither_the_history_nor_every_match(postgres_db):
    def touched(words, expected):
        def search(tx):
            before = tx.all(TOUCHED)[0]["touched"]
            assert len(tx.find_text(words, 5)) == expected
            return tx.all(TOUCHED)[0]["touched"] - before

        return team.nobody._context.store.transact(READ, search)

    with Team(postgres_db) as team:
        old = team.sent(summary="A Ζέβρας crossed", subject="Before")
        costs = []
        for run, size in (("small", 200), ("large", 1000)):
            add_backlogs(team, run, size)
            behind = "SELECT 1 FROM search_state, inbox_state WHERE indexed_through < last_event_id"
            eventually(lambda: team.nobody.search("x") and not sql(postgres_db, behind))  # noqa: B023
            costs.append((touched(["ζέβρας", "crossed"], 1), touched(["absent"], 0), touched(["s"], 5)))
        assert [large <= 1.5 * small for small, large in zip(*costs, strict=True)] == [True] * 3, costs
        assert [each.thread_id for each in team.nobody.search("ΖΈΒΡΑΣ").messages] == [old]

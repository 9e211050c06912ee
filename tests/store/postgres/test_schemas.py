"""An inbox is one schema, which shares its database with whatever else is there."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from inbox import Inbox, NotFound, StorageError, _store
from inbox._store import READ, WRITE, schema
from inbox._store.open import open_store
from support import Team
from support.postgres import sql, with_options


def test_a_missing_inbox_is_not_created_by_reading(postgres_db):
    with Inbox(postgres_db) as inbox, pytest.raises(NotFound) as refusal:
        inbox.status()
    assert refusal.value.details == {"db": inbox.db}
    assert sql(postgres_db, "SELECT current_schema()") == [(None,)]


def test_racing_inits_create_it_once(postgres_db):
    def init(_):
        with Inbox(postgres_db) as inbox:
            return inbox.init().created

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(init, range(6))) == [False] * 5 + [True]


def test_inboxes_and_other_tables_share_a_database(cluster, name):
    cluster.sql(f"CREATE DATABASE {name}")
    url = f"{cluster.url.rpartition('/')[0]}/{name}"
    sql(url, "CREATE TABLE public.threads AS SELECT 'mine' AS owner")
    with Team(url) as first, Team(with_options(url, schema="Team-B")) as second:
        first.sent()
        assert (len(first.leader.list().threads), len(second.leader.list().threads)) == (1, 0)
    assert sql(url, "SELECT * FROM public.threads") == [("mine",)]
    assert sql(url, "SELECT COUNT(*) FROM inbox.threads") == [(1,)]


@pytest.mark.parametrize(
    "thing",
    [
        "TABLE threads (id int)",
        "TABLE inbox_schema (id int)",
        "TABLE inbox_schema AS SELECT 'other' AS application, 1 AS version",
        "FUNCTION one() RETURNS int RETURN 1",
    ],
)
def test_a_schema_that_holds_other_things_is_left_untouched(postgres_db, thing):
    sql(postgres_db, f"CREATE SCHEMA {open_store(postgres_db).address.schema}; CREATE {thing}")
    tables = "SELECT relname FROM pg_class WHERE relnamespace = current_schema()::regnamespace ORDER BY 1"
    before = sql(postgres_db, tables)
    with Inbox(postgres_db, "leader") as inbox:
        for call in (inbox.init, inbox.status, lambda: inbox.send(to="a", summary="s")):
            with pytest.raises(StorageError, match="is not an inbox"):
                call()
    assert sql(postgres_db, tables) == before


def test_a_newer_release_migrates_and_the_older_then_refuses(postgres_db):
    with Team(postgres_db) as team:
        thread = team.sent()
        team.thread(thread)
        with pytest.MonkeyPatch.context() as newer:
            newer.setattr(_store, "SCHEMA_VERSION", _store.SCHEMA_VERSION + 1)
            newer.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "ALTER TABLE inbox_state ADD note TEXT"])
            assert team.thread(thread).status == "pending"
            assert team.sql("SELECT note FROM inbox_state") == [{"note": None}]
        for call in (team.sent, team.leader.init, team.leader.list):
            with pytest.raises(StorageError, match="schema version"):
                call()


@pytest.mark.parametrize("damage", ["DELETE FROM inbox_state", "DROP TABLE inbox_receipts"])
def test_damage_is_reported(postgres_db, damage):
    with Team(postgres_db) as team:
        sql(postgres_db, damage)
        with pytest.raises(StorageError, match="is damaged"):
            team.sent()


def test_a_database_that_cannot_hold_all_text_is_refused(cluster, name):
    cluster.sql(f"CREATE DATABASE {name} ENCODING LATIN1 TEMPLATE template0")
    with (
        Inbox(f"{cluster.url.rpartition('/')[0]}/{name}") as inbox,
        pytest.raises(StorageError, match="UTF8"),
    ):
        inbox.init()


def test_values_come_back_as_sqlite_gives_them(postgres_db):
    query = (
        "SELECT ? AS text, ? AS number, ? AS data, '?%' AS mark, SUM(last_event_id) AS total FROM inbox_state"
    )
    with Team(postgres_db) as team:
        [row] = team.sql(query, ("é'\\$1", 2**62, b"\0\xff"))
    assert row == {"text": "é'\\$1", "number": 2**62, "data": b"\0\xff", "mark": "?%", "total": 0}
    assert [type(value) for value in row.values()] == [str, int, bytes, str, int]


def test_a_read_is_one_snapshot_and_a_refused_write_leaves_nothing(postgres_db):
    def count(tx):
        return tx.one("SELECT COUNT(*) AS n FROM threads")["n"]

    def refuse(tx):
        tx.run("UPDATE inbox_state SET pending = 99")
        count(tx)
        raise KeyError

    with Team(postgres_db) as team:
        store = team.nobody._context.store
        assert store.transact(READ, lambda tx: team.sent() and count(tx)) == 0
        with pytest.raises(KeyError):
            store.transact(WRITE, refuse)
        assert team.leader.status().counts["pending"] == 1


def test_a_forked_child_leaves_its_parents_connection_alone(postgres_db):
    with Team(postgres_db) as team:
        backend = team.sql("SELECT pg_backend_pid() AS pid")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            try:
                team.sent()
                team.__exit__()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert len(team.leader.list().threads) == 1
        assert team.sql("SELECT pg_backend_pid() AS pid") == backend


def test_search_folds_case_as_python_does_in_any_locale(postgres_db):
    texts = ["ÉCOLE Straße", "ПРИВЕТ мир", "ΟΔΟΣ", "İstanbul", "5 \u212a", "100% a_b c\\d", "axb", "日本語"]
    words = ["école", "STRAßE", "привет МИР", "οδος", "İSTANBUL", "k", "%", "a_b", "\\", "本", "é z"]
    with Team(postgres_db) as team:
        for text in texts:
            team.sent(summary=text)
        for query in words:
            expected = [text for text in texts if all(w in text.lower() for w in query.lower().split())]
            assert [each.summary for each in team.leader.search(query).messages] == expected[::-1]


def test_an_answer_fetched_ahead_is_not_used_after_a_write(postgres_db):
    query = ("SELECT failed FROM inbox_state", ())

    def change(tx):
        tx.run("UPDATE inbox_state SET failed = failed + 1")
        return tx.one(*query)

    with Team(postgres_db) as team:
        store = team.nobody._context.store
        store.expect(query)
        assert store.transact(WRITE, change) == {"failed": 1}

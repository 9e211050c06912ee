import sqlite3
from contextlib import closing

import pytest

from inbox import Inbox, StorageError, _store
from inbox._store import schema

# Fails if it is applied twice.
ADDITION = "CREATE TABLE later (x INTEGER); INSERT INTO later VALUES (1)"


def next_release(monkeypatch, script):
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
    monkeypatch.setattr(_store, "SCHEMA_VERSION", _store.SCHEMA_VERSION + 1)


def test_the_version_counts_the_migrations(sqlite_team):
    with closing(sqlite3.connect(sqlite_team.db)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (len(schema.MIGRATIONS),)
    assert sqlite_team.leader.init().schema_version == len(schema.MIGRATIONS)


def test_racing_openers_migrate_once(team, monkeypatch):
    thread = team.sent()
    next_release(monkeypatch, ADDITION)
    lists = [team.in_background(team[f"w{n}"].list) for n in range(8)]
    assert [each.result().threads[0].thread_id for each in lists] == [thread] * 8
    assert team.sql("SELECT x FROM later") == [{"x": 1}]
    monkeypatch.undo()
    with pytest.raises(StorageError, match="schema version"):
        team.sent()


def test_a_failed_migration_changes_nothing(team, monkeypatch):
    team.sent()
    next_release(monkeypatch, ADDITION + "; NOT SQL")
    with Inbox(team.db) as newer, pytest.raises(StorageError):
        newer.list()
    monkeypatch.undo()
    assert len(team.nobody.list().threads) == 1
    next_release(monkeypatch, ADDITION)
    assert team.sql("SELECT x FROM later") == [{"x": 1}]


@pytest.mark.parametrize(
    "change", ["stage = 'claimed'", "stage = 'done'", "stage = 'other'", "pool = 'p'", "attempts = 4"]
)
def test_the_schema_refuses_impossible_threads(sqlite_team, change):
    sqlite_team.sent()
    with closing(sqlite3.connect(sqlite_team.db)) as connection, pytest.raises(sqlite3.IntegrityError):
        connection.execute(f"UPDATE threads SET {change}")

"""Upkeep on PostgreSQL. It needs no more rights than the role that ran `init` has."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import psycopg

from inbox._store import READ, Transaction, schema
from inbox._store.postgres import search
from inbox._store.postgres.errors import Fault, translate
from inbox._store.postgres.store import PostgresStore
from inbox._store.postgres.transaction import PostgresTransaction
from inbox._store.upkeep import (
    BROKEN,
    CONTRADICTORY,
    DANGLING,
    OK,
    REBUILD,
    WARNING,
    Diagnosis,
    RowRefused,
    Upkeep,
    duplicate,
    finding,
)
from inbox._wording import size_text

_SCHEMA = "\n".join([*schema.MIGRATIONS, *search.TABLES])
_TABLES = re.findall(r"CREATE TABLE (\w+)", _SCHEMA)
_INDEXES = re.findall(r"CREATE (?:UNIQUE )?INDEX (\w+)", _SCHEMA)
_OURS = "c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
# A writer keeps its limit on silence, since it holds the lock.
_NO_LIMITS = """SELECT set_config('statement_timeout', '0', true),
    CASE WHEN current_setting('transaction_read_only') = 'on'
        THEN set_config('idle_in_transaction_session_timeout', '0', true) END"""
_SERVER = """SELECT current_setting('server_version') AS version, current_setting('fsync') AS fsync,
    current_setting('full_page_writes') AS full_page_writes, current_setting('autovacuum') AS autovacuum,
    CAST(current_setting('max_connections') AS INTEGER) AS most,
    (SELECT COUNT(*) FROM pg_stat_activity WHERE datname IS NOT NULL) AS connections"""
_CROWDED = 0.8


class PostgresUpkeep(Upkeep):
    salvage = (
        "See the server's log. If data is damaged, restore the server from a backup, or import your latest "
        "export into a new schema (?schema=NAME in the URL)."
    )

    def __init__(self, store: PostgresStore) -> None:
        self._store = store

    def surroundings(self) -> Iterator[Diagnosis]:
        yield finding(
            "driver", OK, f"psycopg {psycopg.__version__} with libpq {psycopg.pq.version() // 10000}"
        )

    def health(self) -> dict[str, Callable[[], Diagnosis]]:
        def in_snapshot(check: Callable[[Transaction], Diagnosis]) -> Callable[[], Diagnosis]:
            return lambda: self._store.transact(READ, check)

        checks = {
            "version": _version,
            "permissions": _permissions,
            "server": _settings,
            "connections": _connections,
            "waking": _waking,
            "layout": _layout,
            "integrity": _integrity,
        }
        return {name: in_snapshot(check) for name, check in checks.items()}

    def allow_long(self, tx: Transaction) -> None:
        tx.all(_NO_LIMITS)

    def insert(self, tx: Transaction, table: str, columns: Sequence[str], rows: list[list[Any]]) -> None:
        listed = ", ".join(columns)
        try:
            if table == "blobs":
                for row in rows:
                    tx.run(f"INSERT INTO blobs ({listed}) VALUES (?, ?)", row)
                tx.all("SELECT 1 AS sent")
            else:
                # As quick as COPY, which a pipeline does not allow.
                tx.all(
                    f"INSERT INTO {table} ({listed}) "
                    f"SELECT {listed} FROM json_populate_recordset(CAST(NULL AS {table}), CAST(? AS json))",
                    (json.dumps([dict(zip(columns, row, strict=True)) for row in rows], ensure_ascii=False),),
                )
        except Fault as fault:
            if not fault.code.startswith("23"):
                raise
            column = re.search(rf'"{table}_(\w+)_key"', str(fault))
            reasons = {"23505": duplicate(column[1] if column else "key"), "23503": DANGLING}
            raise RowRefused(reasons.get(fault.code, CONTRADICTORY), 0 if len(rows) == 1 else None) from None

    def loaded(self, tx: Transaction) -> None:
        tx.run(f"ANALYZE {', '.join(_TABLES)}")

    def reclaim(self, deleted_any: bool) -> None:
        """Only empty pages at a table's end go back to the system; the server uses the rest again."""
        tables = ", ".join(f'"{self._store.address.schema}".{table}' for table in _TABLES)
        try:
            with self._store.connection() as connection:
                connection.query(f"VACUUM (ANALYZE, SKIP_LOCKED) {tables}")
        except Fault as fault:
            raise translate(fault, self._store.name) from fault

    def size(self) -> int:
        return self._store.transact(READ, _size)


def _size(tx: Transaction) -> int:
    query = (
        f"SELECT SUM(pg_total_relation_size(c.oid)) AS size FROM pg_class c WHERE {_OURS} AND c.relkind = 'r'"
    )
    return int(tx.all(query)[0]["size"])


def _version(tx: Transaction) -> Diagnosis:
    return finding("version", OK, f"PostgreSQL {tx.all(_SERVER)[0]['version']}")


def _permissions(tx: Transaction) -> Diagnosis:
    rights = " AND ".join(
        f"has_table_privilege(c.oid, '{each}')" for each in ("SELECT", "INSERT", "UPDATE", "DELETE")
    )
    rows = tx.all(
        f"SELECT CAST(c.relname AS TEXT) AS name, {rights} AS allowed, format('GRANT SELECT, INSERT, UPDATE, "
        "DELETE ON ALL TABLES IN SCHEMA %I TO %I', current_schema(), current_user) AS remedy "
        f"FROM pg_class c WHERE {_OURS} AND c.relkind = 'r' ORDER BY 1"
    )
    if denied := [row["name"] for row in rows if not row["allowed"]]:
        message = f"this role lacks rights on {', '.join(denied)}"
        return finding("permissions", BROKEN, message, f"As the schema's owner, run: {rows[0]['remedy']}")
    return finding("permissions", OK, "this role may read and write every table")


def _settings(tx: Transaction) -> Diagnosis:
    server = tx.all(_SERVER)[0]
    risks = {
        "fsync": "a power cut can lose messages",
        "full_page_writes": "a power cut can damage tables",
        "autovacuum": "tables swell and commands slow down",
    }
    if off := [name for name in risks if server[name] != "on"]:
        message = "; ".join(f"{name} is off, so {risks[name]}" for name in off)
        return finding("server", WARNING, message, f"Switch on in postgresql.conf: {', '.join(off)}")
    return finding("server", OK, "commits are durable and autovacuum is on")


def _connections(tx: Transaction) -> Diagnosis:
    server = tx.all(_SERVER)[0]
    message = f"{server['connections']} of {server['most']} in use"
    if server["connections"] > _CROWDED * server["most"]:
        remedy = "Each waiting process holds one: raise max_connections, or use PgBouncer."
        return finding("connections", WARNING, message, remedy)
    return finding("connections", OK, message)


def _waking(tx: Transaction) -> Diagnosis:
    assert isinstance(tx, PostgresTransaction)
    if tx.connection.is_direct:
        return finding("waking", OK, "LISTEN and NOTIFY wake waiters")
    message = "a pooler is in between; in transaction mode waiters poll, and wake up to half a second late"
    return finding("waking", WARNING, message, "If that is too slow, let waiting agents connect directly.")


def _layout(tx: Transaction) -> Diagnosis:
    rows = tx.all(
        "SELECT CAST(c.relname AS TEXT) AS name FROM pg_class c LEFT JOIN pg_index i ON i.indexrelid = c.oid "
        f"WHERE {_OURS} AND i.indisvalid IS NOT FALSE"
    )
    if missing := {*_TABLES, *_INDEXES} - {row["name"] for row in rows}:
        return finding("layout", BROKEN, f"the schema lacks {', '.join(sorted(missing))}", REBUILD)
    return finding("layout", OK, f"all tables and indexes are there, and take {size_text(_size(tx))}")


def _integrity(tx: Transaction) -> Diagnosis:
    """The server checks a page as it reads it. Other checks read all but the long texts."""
    tx.all(_NO_LIMITS)
    tx.all("SELECT SUM(length(summary) + length(payload) + length(body)) AS characters FROM messages")
    return finding("integrity", OK, "the server can read every message")

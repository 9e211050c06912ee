"""Fixtures for PostgreSQL: the server named by INBOX_TEST_POSTGRES, or a private one for each process."""

import os
import uuid
from contextlib import closing

import psycopg
import pytest

from inbox import Inbox
from inbox._store import READ
from inbox._store.open import open_store
from inbox._store.postgres.channels import waiter_prefix
from inbox._store.postgres.connection import Connection
from inbox._store.postgres.transaction import LOCK, PostgresTransaction
from support.cluster import Cluster, find_binaries

PASSWORD = "s3cret-word"


def require_binaries():
    if find_binaries() is None:
        pytest.skip("PostgreSQL is not installed: install it, or set INBOX_TEST_POSTGRES to a server's URL")


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of a database that tests share, each in a schema of its own."""
    if url := os.environ.get("INBOX_TEST_POSTGRES"):
        yield url
        return
    require_binaries()
    with Cluster(max_connections=200) as cluster:
        yield cluster.url


# Differs once anything about a schema's tables has been altered, analyzed or grown big.
_SHAPE = """
    SELECT c.relname, c.relkind, c.xmin::text, c.reltuples, pg_relation_size(c.oid) > 200000, n.nspacl::text,
        (SELECT array_agg(xmin::text ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid),
        (SELECT array_agg(oid ORDER BY oid) FROM pg_constraint WHERE conrelid = c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = %s ORDER BY c.oid"""


class Schemas:
    """Making and dropping an inbox's tables costs more than most tests, so they are emptied and passed on."""

    def __init__(self, connection):
        self._run = connection.execute
        self._spares, self._lent = [], {}

    def provide(self, db):
        """Puts an empty inbox where `db` names none yet."""
        schema = open_store(db).address.schema
        if self._shape(schema):
            return
        if self._spares:
            spare, *self._lent[schema] = self._spares.pop()
            self._run(f"ALTER SCHEMA {spare} RENAME TO {schema}")
            return
        with Inbox(db) as inbox:
            inbox.init()
        shape = self._shape(schema)
        self._lent[schema] = shape, self._reset(schema, [name for name, kind, *_ in shape if kind == "r"])

    def remove(self, schema):
        shape, reset = self._lent.pop(schema, (None, None))
        if shape == self._shape(schema):
            # Under a new name, nothing that the test left running can reach it.
            spare = f"{schema}_spare"
            self._run(f"SET LOCAL search_path = {schema}; {reset}; ALTER SCHEMA {schema} RENAME TO {spare}")
            self._spares.append((spare, shape, reset))
        else:
            self._run(f"DROP SCHEMA IF EXISTS {schema} CASCADE")

    def close(self):
        for spare, *_ in self._spares:
            self.remove(spare)

    def _shape(self, schema):
        return self._run(_SHAPE, (schema,)).fetchall()

    def _reset(self, schema, tables):
        """Returns SQL that restores the rows which the tables have now."""
        # Within one statement, foreign keys allow any order.
        deletions = ", ".join(f"no_{table} AS (DELETE FROM {table})" for table in tables)
        statements = [LOCK, f"WITH {deletions} SELECT"]
        for table in tables:
            for (row,) in self._run(f"SELECT quote_literal(t) FROM {schema}.{table} t"):
                statements.append(f"INSERT INTO {table} SELECT ({row}::{table}).*")
        return "; ".join(statements)


@pytest.fixture(scope="session")
def schemas(postgres_server):
    with (
        psycopg.connect(postgres_server, autocommit=True) as connection,
        closing(Schemas(connection)) as made,
    ):
        yield made


@pytest.fixture
def postgres_db(postgres_server, schemas):
    """Where an inbox can be made; it does not exist yet."""
    schema = f"test_{uuid.uuid4().hex[:12]}"
    yield with_options(postgres_server, schema=schema)
    schemas.remove(schema)


def with_options(url, **options):
    return url + ("&" if "?" in url else "?") + "&".join(f"{key}={value}" for key, value in options.items())


def connect(db):
    """A plain psycopg connection that sees the inbox's tables."""
    address = open_store(db).address
    connection = psycopg.connect(address.url, autocommit=True)
    connection.execute(f'SET search_path = "{address.schema}"')
    return connection


def sql(db, query, values=None):
    with connect(db) as connection:
        cursor = connection.execute(query, values)
        return cursor.fetchall() if cursor.description else None


def listeners(db):
    """How many processes wait on the inbox."""
    name = waiter_prefix(open_store(db).address.schema)
    return sql(db, "SELECT COUNT(*) FROM pg_stat_activity WHERE starts_with(application_name, %s)", (name,))[
        0
    ][0]


def round_trips_under_lock(call):
    """Runs `call`, and returns the last statement of each round trip that it made with the write lock held.

    A write whose queries were all expected makes one: the commit.
    """
    trips, locked = [], set()
    real_open, real_exchange, real_commit = (
        PostgresTransaction.open,
        Connection.exchange,
        PostgresTransaction.commit,
    )

    def opening(tx, mode, *rest):
        (locked.discard if mode == READ else locked.add)(tx.connection)
        return real_open(tx, mode, *rest)

    def exchange(connection, statements, *rest):
        if connection in locked:
            trips.append("COMMIT" if ("COMMIT", ()) in statements else statements[-1][0])
        return real_exchange(connection, statements, *rest)

    def commit(tx):
        real_commit(tx)
        locked.discard(tx.connection)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PostgresTransaction, "open", opening)
        patch.setattr(PostgresTransaction, "commit", commit)
        patch.setattr(Connection, "exchange", exchange)
        call()
    return trips

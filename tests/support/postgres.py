"""Fixtures for PostgreSQL: the server named by INBOX_TEST_POSTGRES, or a private one for each process."""

import os
import uuid

import psycopg
import pytest

from inbox._store import READ
from inbox._store.open import open_store
from inbox._store.postgres.channels import waiter_prefix
from inbox._store.postgres.connection import Connection
from inbox._store.postgres.transaction import PostgresTransaction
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


@pytest.fixture
def postgres_db(postgres_server):
    """Where an inbox can be made; it does not exist yet."""
    schema = f"test_{uuid.uuid4().hex[:12]}"
    db = with_options(postgres_server, schema=schema)
    yield db
    sql(db, f"DROP SCHEMA IF EXISTS {schema} CASCADE")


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

"""Creates or migrates an inbox's schema, in one transaction under a lock, so processes may race."""

from __future__ import annotations

import re
import zlib

from inbox import _store
from inbox._errors import StorageError
from inbox._store import WRITE, schema
from inbox._store.postgres import search
from inbox._store.postgres.connection import Connection
from inbox._store.postgres.transaction import APPLICATION, LOCK, beginning
from inbox._store.postgres.url import Address

_OLDEST_SERVER = 14
# The schema version that brought the search index.
_SEARCH_SINCE = 2
_DIALECT = {"rowid": "BIGINT", "bytes": "BYTEA", "keyed": ""}
_OWN_TABLES = (
    "CREATE TABLE inbox_schema (application TEXT PRIMARY KEY, version INTEGER NOT NULL)",
    f"INSERT INTO inbox_schema VALUES ('{APPLICATION}', 0)",
    "CREATE TABLE inbox_receipts (slot INTEGER PRIMARY KEY, token BIGINT NOT NULL) WITH (fillfactor = 70)",
)
_SERVER = """
    SELECT CAST(current_setting('server_version_num') AS INTEGER) / 10000 AS release,
        current_setting('server_encoding') AS encoding"""
# Every table, type and function in a schema depends on it. Default privileges do too, but automatically.
_CONTENTS = """
    SELECT EXISTS (
            SELECT FROM pg_depend
            WHERE refclassid = CAST('pg_namespace' AS regclass) AND refobjid = n.oid AND deptype = 'n'
        ) AS in_use,
        (SELECT COUNT(*) FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
            WHERE c.relnamespace = n.oid AND c.relname = 'inbox_schema'
            AND a.attname IN ('application', 'version')) = 2 AS is_marked
    FROM pg_namespace n WHERE n.nspname = ?"""
# The team's other roles get on the new tables what they have on every old one.
_GRANT_AGAIN = """
    WITH tables AS (
        SELECT c.* FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = ? AND c.relkind = 'r')
    SELECT format('GRANT %s ON ALL TABLES IN SCHEMA %s TO %s', a.privilege_type,
        CAST(t.relnamespace AS regnamespace),
        CASE WHEN a.grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(a.grantee AS regrole) AS TEXT) END) AS statement
    FROM tables t, aclexplode(COALESCE(t.relacl, acldefault('r', t.relowner))) a
    GROUP BY t.relnamespace, a.grantee, a.privilege_type
    HAVING COUNT(DISTINCT t.oid) = (SELECT COUNT(*) FROM tables)"""


def create_or_upgrade(connection: Connection, address: Address, may_create: bool) -> bool:
    """Returns True if this call made the inbox. After an exception the caller closes the connection."""
    version = _version(connection, address)
    if version == _store.SCHEMA_VERSION:
        return False
    if not version and not may_create:
        raise _store.missing(address.name)
    _check_server(connection, address)
    key = zlib.crc32(f"{APPLICATION} {address.schema}".encode())
    connection.exchange(
        [*beginning(address.schema, WRITE), ("SELECT pg_advisory_xact_lock(?) IS NULL", (key,))]
    )
    version = _version(connection, address)
    statements = [f'CREATE SCHEMA "{address.schema}"'] if version is None else []
    statements += [LOCK] if version else _OWN_TABLES
    # Text then sorts as it does on SQLite, and no index depends on the server's locale.
    reached = schema.migrate(
        lambda sql: statements.append(re.sub(r"(?<!AS) TEXT\b", ' TEXT COLLATE "C"', sql)),
        version or 0,
        _DIALECT,
    )
    if (version or 0) < _SEARCH_SINCE:
        statements += search.TABLES
    if version:
        statements += [row["statement"] for row in connection.query(_GRANT_AGAIN, (address.schema,))]
    statements += [f"UPDATE inbox_schema SET version = {reached}", "COMMIT"]
    connection.exchange([(sql, ()) for sql in statements])
    return not version


def _version(connection: Connection, address: Address) -> int | None:
    """Returns None without the schema, and 0 for an empty one. Refuses what this release must not touch."""
    found = connection.query(_CONTENTS, (address.schema,))
    if not found:
        return None
    if not found[0]["in_use"]:
        return 0
    mark = f'SELECT version FROM "{address.schema}".inbox_schema WHERE CAST(application AS TEXT) = ?'
    for row in connection.query(mark, (APPLICATION,)) if found[0]["is_marked"] else []:
        if row["version"] > _store.SCHEMA_VERSION:
            raise schema.too_new(address.name, row["version"])
        return int(row["version"])
    raise StorageError(
        f"{address.name} is not an inbox: the schema {address.schema} holds other things",
        "Name an inbox's schema, or a new one, with ?schema=NAME in the URL. It was left untouched.",
        {"db": address.name},
    )


def _check_server(connection: Connection, address: Address) -> None:
    server = connection.query(_SERVER)[0]
    if server["release"] < _OLDEST_SERVER:
        raise StorageError(
            f"inbox needs PostgreSQL {_OLDEST_SERVER} or later, and {address.name} has {server['release']}",
            "Upgrade the server, or use another.",
            {"db": address.name},
        )
    if server["encoding"] != "UTF8":
        raise StorageError(
            f"inbox needs a database in UTF8, and {address.name} is in {server['encoding']}",
            "Make one: createdb --encoding UTF8 --locale C --template template0 NAME",
            {"db": address.name},
        )

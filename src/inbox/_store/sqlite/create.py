"""Creates or migrates a SQLite inbox, in one transaction under the write lock, so processes may race."""

from __future__ import annotations

import os
import sqlite3
import time

from inbox import _store
from inbox._errors import StorageError
from inbox._store import schema
from inbox._store.sqlite import early, mounts
from inbox._store.sqlite.connection import APPLICATION_ID, Connection
from inbox._wording import option, phrase

OLDEST_SQLITE = (3, 34)  # the trigram tokenizer
DIALECT = {"rowid": "INTEGER", "bytes": "BLOB", "keyed": " WITHOUT ROWID"}
SEARCH_TABLES = (
    "CREATE VIRTUAL TABLE search_index USING fts5 "
    "(text, content='', tokenize='trigram case_sensitive 1', detail=none, columnsize=0)",
    "CREATE TABLE search_state (indexed_through INTEGER NOT NULL)",
    "INSERT INTO search_state VALUES (0)",
)


def create_or_upgrade(path: str, name: str, may_create: bool) -> bool:
    """Returns True if this call made the inbox. `name` is the path as the user gave it."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StorageError(
            f"inbox needs SQLite 3.34 or later, and this Python has {sqlite3.sqlite_version}",
            f"Use a newer build of Python, or PostgreSQL: {option('db', 'postgresql://HOST/DATABASE')}",
        )
    deadline = time.monotonic() + _store.LOCK_TIMEOUT_SECONDS
    if may_create:
        is_new = not (os.path.exists(path) and os.path.getsize(path))
        if is_new and (risk := mounts.network_risk(path)):
            raise StorageError(f"no inbox was made: {risk}", mounts.REMEDY, {"db": name})
        early.prepare(path)
    connection = Connection(path, "rwc" if may_create else "rw", deadline)
    try:
        connection.run("BEGIN")
        version = _version(path, name, connection, deadline)
        connection.end()
        if version == _store.SCHEMA_VERSION:
            return False
        if version == 0 and not may_create:
            raise _store.missing(name)
        connection.take_lock(deadline)
        if version == 0:
            # A write changes a few bytes in each of a dozen pages, and every page goes to the log whole.
            connection.value("PRAGMA page_size = 2048", deadline)
            # Lets `prune` give space back in small steps. It can only be chosen while the file is empty.
            connection.value("PRAGMA auto_vacuum = INCREMENTAL", deadline)
        if connection.value("PRAGMA journal_mode = WAL", deadline) != "wal":
            raise sqlite3.OperationalError("this file system does not support WAL mode")
        connection.begin_write(True, deadline)
        version = _version(path, name, connection, deadline)
        if version == 0:
            connection.run(f"PRAGMA application_id = {APPLICATION_ID}")
            for statement in SEARCH_TABLES:
                connection.run(statement)
        connection.run(f"PRAGMA user_version = {schema.migrate(connection.run, version, DIALECT)}")
        connection.run("COMMIT")
        return version == 0
    finally:
        connection.close()


def _version(path: str, name: str, connection: Connection, deadline: float) -> int:
    """Returns the schema version, 0 for an empty file. Refuses what this release must not touch."""
    application = connection.value("PRAGMA application_id", deadline)
    version: int = connection.value("PRAGMA user_version", deadline)
    if application == APPLICATION_ID and version > 0:
        if version > _store.SCHEMA_VERSION:
            raise schema.too_new(name, version)
        return version
    # SQLite takes a file of one byte for an empty database.
    in_use = connection.value("SELECT COUNT(*) FROM sqlite_master", deadline)
    if application or version or in_use or _holds_other_bytes(path):
        raise StorageError(
            f"{name} is not an inbox",
            f"The file was left untouched. To use an inbox or a new path, {phrase('choose_inbox')}.",
            {"db": name},
        )
    return 0


def _holds_other_bytes(path: str) -> bool:
    # macOS's SQLite writes that one byte itself, on some file systems.
    return os.path.getsize(path) == 1 and not os.path.exists(path + "-lock")

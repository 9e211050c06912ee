"""`doctor`'s checks of a SQLite inbox and of the place where it lies."""

from __future__ import annotations

import os
import shlex
import sqlite3
import stat
import sys
import tempfile
from collections.abc import Iterator

from inbox._store import schema
from inbox._store.sqlite import mounts, wake
from inbox._store.sqlite.connection import Connection
from inbox._store.sqlite.create import DIALECT, OLDEST_SQLITE, SEARCH_TABLES
from inbox._store.sqlite.errors import free_bytes, translate
from inbox._store.sqlite.store import SIDE_FILES, SqliteStore
from inbox._store.upkeep import BROKEN, OK, REBUILD, WARNING, Diagnosis, finding
from inbox._wording import size_text

_LARGE_WAL_BYTES = 64 << 20
_LITTLE_ROOM_BYTES = 100 << 20
_MOST_FAULTS = 3
_INCREMENTAL = 2
SALVAGE = (
    "Stop the agents and keep a copy of the database with its -wal file. Then restore your latest export "
    "into a new inbox. Without one, try inbox export, and failing that the sqlite3 shell's .recover."
)


def file_size(path: str) -> int:
    try:
        return os.stat(path).st_size
    except OSError:
        return 0


def surroundings(store: SqliteStore) -> Iterator[Diagnosis]:
    yield _version()
    if risk := mounts.network_risk(store.path):
        yield finding("file_system", WARNING, risk, mounts.REMEDY)
    else:
        yield finding("file_system", OK, "not a network file system")
    if os.path.isdir(os.path.dirname(store.path)):
        yield _permissions(store)
        yield _room(store.path)
    if os.path.isfile(store.path):
        yield _log(store.path)


def _version() -> Diagnosis:
    name = f"SQLite {sqlite3.sqlite_version}"
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        return finding("version", BROKEN, f"{name} is too old", "Use a Python with SQLite 3.34 or later.")
    return finding("version", OK, name)


def _permissions(store: SqliteStore) -> Diagnosis:
    folder = os.path.dirname(store.path)
    files = [store.path + suffix for suffix in SIDE_FILES if os.path.isfile(store.path + suffix)]
    denied = [
        path
        for path in files
        if not os.access(path, os.R_OK if path.endswith("-lock") else os.R_OK | os.W_OK)
    ]
    try:
        # A sandbox may refuse what the mode bits allow, so only trying tells.
        tempfile.NamedTemporaryFile(dir=folder, prefix=".inbox-doctor-").close()
    except OSError as error:
        message = f"cannot create files in {folder}: {error.strerror}"
        return finding("permissions", BROKEN, message, translate(error, store.path + "-wal").hint)
    if denied:
        remedy = f"As their owner, run: chmod u+rw {shlex.join(denied)} (g+rw if users of a group share them)"
        return finding("permissions", BROKEN, f"cannot read and write {', '.join(denied)}", remedy)
    if sys.platform != "win32" and os.path.isfile(store.path) and os.stat(store.path).st_mode & stat.S_IWOTH:
        message = "any user who can reach the database may write to it, under any agent's name"
        return finding("permissions", WARNING, message, f"Run: chmod o-w {shlex.join(files)}")
    return finding("permissions", OK, f"{folder} is writable from here")


def _room(path: str) -> Diagnosis:
    free = free_bytes(path)
    message = f"{size_text(free)} free; the database takes {size_text(file_size(path))}"
    if free < _LITTLE_ROOM_BYTES:
        return finding("disk", WARNING, message, "Free some space, for example: inbox prune --older-than 30d")
    return finding("disk", OK, message)


def _log(path: str) -> Diagnosis:
    size = file_size(path + "-wal")
    message = f"the write-ahead log takes {size_text(size)}"
    if size <= _LARGE_WAL_BYTES:
        return finding("wal", OK, message)
    remedy = (
        "A long read keeps it from being emptied: end any program that holds a transaction open on the "
        "database. It then shrinks as writes go on. Never delete the -wal file: it holds recent messages."
    )
    return finding("wal", WARNING, message, remedy)


def integrity(connection: Connection) -> Diagnosis:
    faults = [row[0] for row in connection.db.execute(f"PRAGMA integrity_check({_MOST_FAULTS})")]
    if faults == ["ok"]:
        orphans = connection.db.execute("PRAGMA foreign_key_check")
        faults = [
            f"a row of {row[0]} refers to nothing in {row[2]}" for row in orphans.fetchmany(_MOST_FAULTS)
        ]
        orphans.close()
    if faults:
        return finding("integrity", BROKEN, " ".join("; ".join(dict.fromkeys(faults)).split()), SALVAGE)
    return finding("integrity", OK, "pages, indexes and references are sound")


def layout(connection: Connection) -> Diagnosis:
    """Holds the file against a fresh one, in case another program has altered it."""
    names = "SELECT name FROM sqlite_master WHERE name NOT LIKE 'sqlite%' AND name NOT LIKE 'search_index_%'"
    fresh = sqlite3.connect(":memory:")
    try:
        for statement in SEARCH_TABLES:
            fresh.execute(statement)
        schema.migrate(fresh.execute, 0, DIALECT)
        missing = {name for (name,) in fresh.execute(names)} - {row["name"] for row in connection.all(names)}
    finally:
        fresh.close()
    if missing:
        return finding("layout", BROKEN, f"the database lacks {', '.join(sorted(missing))}", REBUILD)
    if (mode := connection.value("PRAGMA journal_mode")) != "wal":
        remedy = "Stop the agents, and run PRAGMA journal_mode = WAL on it with the sqlite3 shell."
        return finding("layout", WARNING, f"the journal mode is {mode}, so readers stall writers", remedy)
    if connection.value("PRAGMA auto_vacuum") != _INCREMENTAL:
        return finding("layout", WARNING, "auto_vacuum was changed, so prune may free no space", REBUILD)
    return finding("layout", OK, "all tables and indexes are there")


def waking(store: SqliteStore) -> Diagnosis:
    subscription = store.subscribe(["doctor"])
    subscription.close()
    if sys.platform == "win32" or not isinstance(subscription, wake._Polling):
        return finding(
            "waking", OK, "waiters poll" if sys.platform == "win32" else "named pipes wake waiters"
        )
    folder = wake.folder_of(store.path)
    return finding(
        "waking",
        WARNING,
        f"cannot make a named pipe in {folder}, so waiters poll and wake up to 0.25 s late",
        "Make that folder writable, or move the database to a file system that has named pipes.",
    )

"""Keeps an inbox in `.inbox` from `git clean -x`, should a repository be made around it.

`git clean` spares a folder that is itself a repository, so the files lie in one that looks it. That folder
is named `.git`, where `git status` and `git add` never look, and is not directly in `.inbox`, where agents'
sandboxes forbid writing. `.inbox/inbox.db` is a link, which `git clean` does delete and inbox puts back.
"""

from __future__ import annotations

import os
import sys
import time

from inbox import _store
from inbox._store.sqlite import KNOWN_PATH, LINK_TARGET, SHELTERED_PATH, fork, known_path
from inbox._store.sqlite.connection import APPLICATION_ID, FAILURES, Connection
from inbox._store.sqlite.lock import WriteLock

_SIDE_FILES = ("-wal", "-shm", "-lock")


def shelter(path: str) -> str:
    """Returns where the inbox of a `KNOWN_PATH` that is no link lies. One that is in the open is moved."""
    sheltered = path.removesuffix(KNOWN_PATH) + SHELTERED_PATH
    try:
        # Windows cannot replace a file that is open.
        if os.path.lexists(path) and sys.platform != "win32":
            fork.postponed(_move, path, sheltered)
        elif os.path.exists(sheltered) and not os.path.lexists(path):
            prepare(sheltered)
    except FAILURES:
        pass  # a folder that is read-only or takes no links: the inbox opens where it is
    return os.path.realpath(path if os.path.lexists(path) else sheltered)


def prepare(path: str) -> None:
    """Makes the folder for a database, and for a sheltered one the shelter and the link."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if path.endswith(os.sep + SHELTERED_PATH):
        _make_shelter(path)
        try:
            os.symlink(LINK_TARGET, known_path(path))
        except OSError:
            pass  # it is there already, or Windows allows no link


def _make_shelter(sheltered: str) -> None:
    guard = os.path.join(os.path.dirname(sheltered), ".git")
    for name in ("objects", "refs"):
        os.makedirs(os.path.join(guard, name), exist_ok=True)
    for path, text in (
        (os.path.join(guard, "HEAD"), "ref: refs/heads/main\n"),
        (sheltered.removesuffix(LINK_TARGET) + ".gitignore", "/.gitignore\n/inbox.db*\n"),
    ):
        if not os.path.exists(path):
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)


def _move(path: str, sheltered: str) -> None:
    deadline = time.monotonic() + _store.LOCK_TIMEOUT_SECONDS
    # A database that was put in the link's place must not take up the log of the one before it.
    for side in (path + each for each in _SIDE_FILES):
        if os.path.islink(side) and not os.path.islink(path):
            os.unlink(side)
    lock = WriteLock(path + "-lock")
    try:
        if not lock.acquire(_store.LOCK_TIMEOUT_SECONDS) or os.path.islink(path):
            return
        # While it is open, the log and its index neither come nor go.
        connection = Connection(path, "rw", deadline)
        try:
            is_inbox = connection.value("PRAGMA application_id", deadline) == APPLICATION_ID
            if is_inbox and connection.value("PRAGMA user_version", deadline) <= _store.SCHEMA_VERSION:
                _swap_for_links(path, sheltered)
                # The connection that closes last deletes the log by its own name, and the links must stay.
                first, connection = connection, Connection(sheltered, "rw", deadline)
                try:
                    connection.value("PRAGMA user_version", deadline)
                finally:
                    first.close()
        finally:
            connection.close()
    finally:
        lock.release()
        lock.close()


def _swap_for_links(path: str, sheltered: str) -> None:
    """Hard links disturb no open connection. Until the first swap, the old place alone counts."""
    suffixes = [each for each in ("", *_SIDE_FILES) if os.path.exists(path + each)]
    drafts = {each: f"{path}{each}.{os.urandom(4).hex()}" for each in suffixes}
    try:
        for suffix, draft in drafts.items():
            os.symlink(LINK_TARGET + suffix, draft)
        if os.path.exists(sheltered):
            # Someone has put another inbox in the link's place. Both are kept.
            store = os.path.dirname(os.path.dirname(sheltered))
            os.rename(store, f"{store}-{time.time_ns()}")
        _make_shelter(sheltered)
        for suffix in suffixes:
            os.link(path + suffix, sheltered + suffix)
        # The side files too, so that a process that is just opening the old path starts no second log.
        for suffix, draft in drafts.items():
            os.replace(draft, path + suffix)
    finally:
        for draft in filter(os.path.islink, drafts.values()):
            os.unlink(draft)

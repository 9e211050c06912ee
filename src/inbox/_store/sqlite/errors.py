"""Turns SQLite's and the file system's failures into errors that say what to do."""

from __future__ import annotations

import errno
import os
import shutil
import sqlite3

from inbox._errors import InboxError, StorageError
from inbox._store.errors import RUN_DOCTOR, Damaged, DiskFull, LockBusy
from inbox._store.sqlite.connection import is_busy
from inbox._wording import command, option, phrase

_DENIED = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM)
# On a full disk, SQLite reports a side file that it cannot make or grow with one of these.
_MAYBE_FULL = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_NO_ROOM_BYTES = 1 << 20
_FIND_HOLDER = (
    "If it keeps happening, look outside any sandbox for a stopped inbox process, or for another program "
    "with an open transaction."
)


def free_bytes(path: str) -> float:
    """Returns the room on the disk that holds the database."""
    try:
        return shutil.disk_usage(os.path.dirname(path)).free
    except OSError:
        return float("inf")


def translate(error: Exception, path: str, lock_seconds: float = 0) -> InboxError:
    if is_busy(error):
        from inbox._store.sqlite.holder import lock_holder

        return LockBusy(path, lock_seconds, lock_holder(path), _FIND_HOLDER)
    folder = os.path.dirname(path)
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    number = getattr(error, "errno", None)
    cause = getattr(error, "strerror", None) or str(error)
    kind = StorageError
    if os.path.isdir(path):
        message = f"{path} is a folder, not an inbox"
        hint = f"Name a file, for example: {option('db', os.path.join(path, 'inbox.db'))}"
    elif number in (errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP):
        message = f"{path} cannot be a database's path: {cause}"
        hint = f"Pass another path with {option('db')}."
    elif code == sqlite3.SQLITE_NOTADB:
        message = f"{path} is not an inbox, or its header is damaged"
        hint = f"The file was left untouched. To use an inbox or a new path, {phrase('choose_inbox')}."
    elif (
        code == sqlite3.SQLITE_FULL
        or number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        or (code in _MAYBE_FULL and os.access(folder, os.W_OK) and free_bytes(path) < _NO_ROOM_BYTES)
    ):
        kind, message = DiskFull, f"the disk that holds {folder} is full"
        hint = "Nothing was written, and the inbox is unharmed. Free some space and try again."
    elif code == sqlite3.SQLITE_IOERR:
        message = f"cannot read or write {path}: {cause}"
        hint = f"Check the free space, quota and health of the disk under {folder}, then try again."
    elif code in _DENIED or number in (errno.EACCES, errno.EPERM, errno.EROFS):
        message = f"cannot open or write {path}: {cause}"
        hint = (
            f"inbox needs to write to the folder {folder} and the files in it, even to read. Fix their "
            "permissions; in a sandbox, grant that folder (run `inbox setup` outside it, or add the folder "
            "to Codex's writable_roots or Claude Code's sandbox.filesystem.allowWrite)."
        )
    elif code == sqlite3.SQLITE_CORRUPT:
        kind, message = Damaged, f"{path} is damaged: {cause}"
        hint = f"Keep a copy of it with its -wal file, then run: {command('doctor')}"
    else:
        kind, message, hint = Damaged, f"cannot use {path}: {cause}", RUN_DOCTOR
    return kind(message, hint, {"db": path})

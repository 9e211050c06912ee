"""Turns SQLite's and the file system's failures into errors that say what to do."""

from __future__ import annotations

import errno
import os
import sqlite3

from inbox import _store
from inbox._errors import InboxError, StorageBusy, StorageError

_DENIED = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM)


def translate(error: Exception, path: str, busy: bool) -> InboxError:
    folder = os.path.dirname(path)
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    number = getattr(error, "errno", None)
    cause = getattr(error, "strerror", None) or str(error)
    details = {"db": path}
    if busy or (isinstance(error, TimeoutError) and number is None):
        return StorageBusy(
            f"the write lock on {path} was not free within {_store.LOCK_TIMEOUT_SECONDS:g} s",
            "Nothing was written: run the command again. If it keeps happening, look for a stopped "
            "inbox process or another program with an open transaction.",
            details,
        )
    if os.path.isdir(path):
        message = f"{path} is a folder, not an inbox"
        hint = f"Name a file, for example: --db {os.path.join(path, 'inbox.db')}"
    elif number in (errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG, errno.ELOOP):
        message, hint = f"{path} cannot be a database's path: {cause}", "Pass another path with --db."
    elif code == sqlite3.SQLITE_NOTADB:
        message = f"{path} is not an inbox, or its header is damaged"
        hint = "Point --db or INBOX_DB at an inbox, or at a new path. The file was left untouched."
    elif code == sqlite3.SQLITE_FULL or number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        message = f"the disk that holds {folder} is full"
        hint = "Nothing was written. Free some space and run the command again."
    elif code == sqlite3.SQLITE_IOERR:
        message = f"cannot read or write {path}: {cause}"
        hint = f"Check the free space, quota and health of the disk under {folder}, then run: inbox doctor"
    elif code in _DENIED or number in (errno.EACCES, errno.EPERM, errno.EROFS):
        message = f"cannot open or write {path}: {cause}"
        hint = (
            f"inbox needs to write to the folder {folder} and the files in it, even to read. Fix their "
            "permissions; in a sandbox, grant that folder (run `inbox setup` outside it, or add the folder "
            "to Codex's writable_roots or Claude Code's sandbox.filesystem.allowWrite)."
        )
    elif code == sqlite3.SQLITE_CORRUPT:
        message = f"{path} is damaged: {cause}"
        hint = "Keep a copy of it with its -wal file, then run: inbox doctor"
    else:
        message, hint = f"cannot use {path}: {cause}", "Check it with: inbox doctor"
    return StorageError(message, hint, details)

"""Finds the SQLite file for a working directory."""

from __future__ import annotations

import os

from inbox._errors import InvalidInput, StorageError
from inbox._git import files as git_files

# A mangled URL, or libpq's other notation.
_MEANT_FOR_A_SERVER = (
    "postgres:",
    "postgresql:",
    "host=",
    "hostaddr=",
    "port=",
    "dbname=",
    "user=",
    "password=",
    "service=",
)


def database_path(target: str | None) -> str:
    if target is not None and (not target.strip() or "\0" in target or target == ":memory:"):
        raise InvalidInput("--db needs a file's path or a postgresql:// URL", "For example: --db team.db")
    if target and ("://" in target or target.lstrip().lower().startswith(_MEANT_FOR_A_SERVER)):
        # The value is not repeated, since it may hold a password.
        raise InvalidInput(
            "--db is neither a file's path nor a postgresql:// URL",
            "Pass a plain path for SQLite, or postgresql://USER@HOST/DATABASE.",
        )
    try:
        return os.path.abspath(os.path.expanduser(target)) if target else discover(os.getcwd())
    except OSError as error:
        raise StorageError(
            f"cannot find the database: {error.filename or 'the working directory'}: {error.strerror}",
            "Name the database with --db or INBOX_DB. If a worktree was moved, run: git worktree repair",
        ) from error


def discover(start: str) -> str:
    for folder in git_files.ancestors(start):
        local = os.path.join(folder, ".inbox", "inbox.db")
        if git_files.exists(local):
            return local
        if git_files.exists(os.path.join(folder, ".git")):
            return os.path.join(git_files.common_dir(git_files.git_dir(folder)), "inbox", "inbox.db")
    return os.path.join(start, ".inbox", "inbox.db")

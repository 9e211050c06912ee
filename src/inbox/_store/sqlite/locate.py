"""Finds the SQLite file for a working directory."""

from __future__ import annotations

import os

from inbox._errors import InvalidInput, StorageError
from inbox._git import files as git_files
from inbox._store.sqlite import KNOWN_PATH, SHELTERED_PATH
from inbox._wording import option, phrase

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
        raise InvalidInput(
            f"{option('db')} needs a file's path or a postgresql:// URL",
            f"For example: {option('db', 'team.db')}",
        )
    if target and ("://" in target or target.lstrip().lower().startswith(_MEANT_FOR_A_SERVER)):
        # The value is not repeated, since it may hold a password.
        raise InvalidInput(
            f"{option('db')} is neither a file's path nor a postgresql:// URL",
            "Pass a plain path for SQLite, or postgresql://USER@HOST/DATABASE.",
        )
    try:
        if target:
            return os.path.abspath(os.path.expanduser(target))
        return discover(os.getcwd())
    except OSError as error:
        raise StorageError(
            f"cannot find the database: {error.filename or 'the working directory'}: {error.strerror}",
            f"To name it, {phrase('choose_inbox')}. If a worktree was moved, run: git worktree repair",
        ) from error


def discover(start: str) -> str:
    """Returns the path of the nearest inbox or repository's inbox. A submodule shares its superproject's."""
    for folder in git_files.ancestors(start):
        if any(git_files.exists(os.path.join(folder, each)) for each in (KNOWN_PATH, SHELTERED_PATH)):
            return os.path.join(folder, KNOWN_PATH)
        # It may have been made in a `.git` that is no repository.
        if git_files.exists(path := os.path.join(folder, ".git", "inbox", "inbox.db")):
            return path
        if git_files.is_checkout(folder):
            common = git_files.common_dir(git_files.git_dir(folder))
        elif git_files.is_git_dir(folder):
            common = git_files.common_dir(folder)
        else:
            continue
        path = os.path.join(common, "inbox", "inbox.db")
        outer = None if git_files.exists(path) else git_files.superproject(common)
        return discover(outer) if outer else path
    return os.path.join(start, KNOWN_PATH)

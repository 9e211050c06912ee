"""A worktree's own agent name, kept in its git folder so that nobody has to export one."""

from __future__ import annotations

import os

from inbox._errors import InvalidInput, StorageError
from inbox._git import files as git_files
from inbox._input import values


def name_file(folder: str) -> str | None:
    """Returns the file in which the checkout around `folder` keeps its name, or None outside a checkout."""
    root = git_files.checkout_root(folder)
    return None if root is None else os.path.join(git_files.git_dir(root), "inbox-agent")


def saved_name(folder: str | None = None) -> str | None:
    try:
        path = name_file(folder or os.getcwd())
        if path is None:
            return None
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(1024).strip() or None
    except OSError:
        return None


def checked_name(name: str) -> str:
    return values.name(name, "the name")


def save_name(folder: str, name: str | None) -> None:
    """Saves the name of the checkout around `folder`. None removes it."""
    try:
        path = name_file(folder)
        if path is None:
            raise InvalidInput(
                f"{folder} is not in a git checkout, so there is no worktree to name",
                "Set INBOX_AGENT instead, or run: git init",
            )
        if name is not None:
            from inbox._input.files import write_atomically

            with write_atomically(path) as file:
                file.write(name.encode() + b"\n")
        elif git_files.exists(path):
            os.remove(path)
    except OSError as error:
        raise StorageError(
            f"cannot save the name: {error.filename}: {error.strerror}",
            "Run it outside any sandbox, or set INBOX_AGENT instead.",
        ) from None

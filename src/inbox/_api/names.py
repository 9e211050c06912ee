"""A worktree's own agent name, kept in its git folder so that nobody has to export one."""

from __future__ import annotations

import os

from inbox import _git
from inbox._ops import values


def name_file(folder: str) -> str | None:
    """Where the checkout around `folder` keeps its name; None outside a checkout."""
    root = _git.checkout_root(folder)
    return None if root is None else os.path.join(_git.git_dir(root), "inbox-agent")


def saved_name(folder: str | None = None) -> str | None:
    try:
        path = name_file(folder or os.getcwd())
        if path is None:
            return None
        with open(path, "rb") as file:
            return file.read(1024).decode(errors="replace").lstrip("\ufeff").strip() or None
    except OSError:
        return None


def checked_name(name: str) -> str:
    return values.name(name, "the name")

"""The variables that a child process starts with."""

from __future__ import annotations

import os

from inbox._git.command import without_repository


def inherited() -> dict[str, str]:
    """The whole environment, less what would let a program act as us or on the user's repository."""
    return without_repository(
        {name: value for name, value in os.environ.items() if not name.startswith("INBOX_")}
    )

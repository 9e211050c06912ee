"""What the environment gives for an option that was left out."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._commands import Option


def from_environment(option: Option, thread: str) -> str | None:
    """`thread` is the one that the command is about, or empty."""
    # A token belongs to one thread, and must not get in the way on others.
    if option.env == "INBOX_LEASE_TOKEN" and thread.strip() != os.environ.get("INBOX_THREAD"):
        return None
    return (option.env and os.environ.get(option.env)) or None


def runner_job() -> tuple[str, str] | None:
    """If `inbox work` started this process: for which thread, and under which name."""
    thread, _, agent = os.environ.get("INBOX_JOB", "").partition(":")
    return (thread, agent) if agent else None

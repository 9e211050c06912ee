"""What the environment gives for an option that was left out."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from inbox._api.inbox import Inbox
    from inbox._commands import Command, Option


def from_environment(option: Option, thread: str) -> str | None:
    """`thread` is the one that the command is about, or empty."""
    # A token belongs to one thread, and must not get in the way on others.
    if option.env == "INBOX_LEASE_TOKEN" and thread.strip() != os.environ.get("INBOX_THREAD"):
        return None
    return (option.env and os.environ.get(option.env)) or None


def run_method(inbox: Inbox, command: Command, keywords: dict[str, Any]) -> Any:
    """Call the command's method. The environment's token also counts if its thread is named by a key."""
    token, own = os.environ.get("INBOX_LEASE_TOKEN"), os.environ.get("INBOX_THREAD")
    takes_token = any(option.keyword == "lease_token" for option in command.options)
    if token and own and takes_token and "lease_token" not in keywords:
        thread = inbox.show(keywords["thread"], last=1).thread.thread_id
        keywords = {**keywords, "thread": thread, "lease_token": token if thread == own else None}
    return getattr(inbox, command.method)(**keywords)


def given_lease() -> tuple[str, str] | None:
    """The thread and the lease's token that this process was started with."""
    thread, token = (os.environ.get(name, "").strip() for name in ("INBOX_THREAD", "INBOX_LEASE_TOKEN"))
    # Anything else is no lease, and must not get in the way of a command that needs none.
    is_lease = all(each.isascii() and each.isidentifier() and len(each) < 64 for each in (thread, token))
    return (thread, token) if is_lease else None

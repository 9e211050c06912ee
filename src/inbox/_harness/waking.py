"""The hook that a harness leaves running after a stop, to wake the idle agent when mail comes."""

from __future__ import annotations

import os
import select
import sys
import time
from typing import Any

from inbox._api.hook import attendant
from inbox._api.inbox import Inbox
from inbox._commands.environment import runner_job
from inbox._errors import NoMatchingWork
from inbox._harness.memory import Memory
from inbox._harness.wording import wake_up

# Lets the ordinary hooks deliver the mail first, if the agent turns out not to be idle.
_GRACE_SECONDS = 0.5


def wait_for_mail(event: dict[str, Any], inbox: Inbox) -> str | None:
    """The words to wake the agent with. The mail stays unread, since no one may be listening."""
    memory = Memory(inbox.db, inbox.agent or "", str(event.get("session_id")))
    # Every stop starts a waiter, and only the latest is to stay.
    if event.get("agent_id") or _is_headless() or not memory.keep("waiter", os.getpid()):
        return None

    def is_latest() -> bool:
        return memory.recall("waiter", 1) == [os.getpid()]

    def is_wanted() -> bool:
        return is_latest() and _is_heard()

    mail = attendant(inbox, runner_job())
    # An agent that ignores its mail is not woken for it twice.
    (woken_through,) = memory.recall("woken", 1)
    try:
        mail.await_mail(woken_through, is_wanted)
        time.sleep(_GRACE_SECONDS)
        arrival = mail.await_mail(woken_through, is_wanted)
    except NoMatchingWork:
        return None
    finally:
        if is_latest():
            memory.dismiss_waiter()
    memory.keep("woken", arrival.event_id)
    return wake_up(arrival.to_dict())


def _is_headless() -> bool:
    """`claude -p` runs even a background hook in the foreground, and would wait with it."""
    if attended := os.environ.get("CLAUDE_CODE_SESSION_ATTENDED"):
        return attended != "1"
    return os.environ.get("CLAUDE_CODE_ENTRYPOINT", "cli") != "cli"


def _is_heard() -> bool:
    """Whether the harness still has its end of stderr. Our parent is only a shell, which outlives it."""
    if sys.platform == "win32":
        return True
    watch = select.poll()
    watch.register(sys.stderr, select.POLLHUP)
    return not any(flags & (select.POLLERR | select.POLLHUP) for _, flags in watch.poll(0))

"""The hook that a harness leaves running after a stop, to wake the idle agent when mail comes."""

from __future__ import annotations

import os
import select
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._commands.environment import given_lease
from inbox._errors import NoMatchingWork
from inbox._harness.sessions import Sessions, is_attended_claude
from inbox._harness.wording import wake_up

# Lets the ordinary hooks deliver the mail first, if the agent turns out not to be idle.
_GRACE_SECONDS = 0.5
_CHECK_SECONDS = 1.0


def wait_for_mail(event: dict[str, Any], inbox: Inbox) -> str | None:
    """Returns the words to wake the agent with. The mail stays unread, since no one may be listening."""
    if event.get("agent_id") or not _runs_in_background(event):
        return None
    mail = Session(inbox, lease=given_lease())
    sessions = Sessions(event, mail)
    with sessions.memory() as own:
        session = own.values.get("id", sessions.id)
    # Every stop starts a waiter, and only the latest is to stay.
    with sessions.memory("waiter") as waiter:
        if not waiter.is_kept:
            return None
        waiter.values["pid"] = os.getpid()
        # An agent that ignores its mail is not woken for it twice.
        woken_through = waiter.values.get("woken_through", 0)

    def is_wanted() -> bool:
        with sessions.memory("waiter") as waiter:
            return waiter.values.get("pid") == os.getpid() and _is_heard()

    threading.Thread(target=_close_unless, args=(is_wanted, mail), daemon=True).start()
    try:
        mail.hook_wait(session, after_event=woken_through)
        time.sleep(_GRACE_SECONDS)
        if not is_wanted():
            return None
        arrival = mail.hook_wait(session, after_event=woken_through)
    except NoMatchingWork:
        return None
    if not is_wanted():
        return None
    with sessions.memory("waiter") as waiter:
        waiter.values = {"woken_through": arrival.event_id}
    return wake_up(arrival.to_dict())


def _close_unless(is_wanted: Callable[[], bool], mail: Session) -> None:
    while True:
        time.sleep(_CHECK_SECONDS)
        if not is_wanted():
            return mail.close()


def _runs_in_background(event: dict[str, Any]) -> bool:
    """Returns True only on a sure sign. `claude -p`, and tools that borrow its settings, would wait too."""
    is_opencode = str(event.get("session_id")).startswith("ses_")
    return is_opencode or is_attended_claude(event)


def _is_heard() -> bool:
    """Returns whether the harness still has its end of stderr. Our parent is a shell, which outlives it."""
    if not hasattr(select, "poll"):  # Windows, and some builds for macOS
        return True
    watch = select.poll()
    watch.register(sys.stderr, select.POLLHUP)
    return not any(flags & (select.POLLERR | select.POLLHUP) for _, flags in watch.poll(0))

"""The hook's way to its rules."""

from __future__ import annotations

from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._rules.hook import Attendant


def attendant(inbox: Inbox, job: tuple[str, str] | None, budget: int | None = None) -> Attendant:
    """No more than about `budget` characters of any body are loaded."""
    return Attendant(Session(inbox, budget=budget, job=job)._context)

"""Applies what the clock has brought about. Whichever command comes next does it, so no reaper is needed."""

from __future__ import annotations

from inbox._core import transitions
from inbox._core.change import Change
from inbox._core.rows import ThreadRow
from inbox._input.content import note
from inbox._model import SYSTEM


def apply_due(change: Change) -> None:
    for thread in change.threads(
        "SELECT * FROM threads WHERE due_at <= ? ORDER BY due_at, seq", (change.now,)
    ):
        if thread.status == "pending":
            thread.due_at = None  # its backoff is over
        else:
            _lapse(change, thread)
    change.finish()


def _lapse(change: Change, thread: ThreadRow) -> None:
    holder, token = thread.assigned_to, thread.lease_token
    cause = "after waiting 24 hours for an answer " if thread.paused else ""
    what = f"The lease of {holder} lapsed {cause}(attempt {thread.attempts} of {thread.max_attempts})"
    if thread.attempts >= thread.max_attempts:
        transitions.close(change, thread, "failed", note(f"{what}; no attempts remain."), SYSTEM)
    else:
        transitions.requeue(change, thread)
        # Remembered so that finished work can still be handed in.
        thread.lapsed_agent, thread.lease_token = holder, token
        change.post(
            thread, "expired", "control", thread.created_by, note(f"{what}; it is pending again."), SYSTEM
        )
    transitions.settle_dependents(change, thread)

"""Applies what the clock has brought about. Whichever command comes next does it, so no reaper is needed."""

from __future__ import annotations

import json

from inbox._core import transitions
from inbox._core.change import Change
from inbox._core.rows import ThreadRow, timestamp
from inbox._input.content import Content, note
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
    if thread.step == "land":
        # It spends no attempt and needs nobody: the next lander carries on.
        transitions.requeue(change, thread)
        change.log(thread, "expired", f"The lease of the lander {holder} lapsed", SYSTEM)
        transitions.settle_dependents(change, thread)
        return
    # Renewals are not logged, so only this tells how long the holder was gone.
    last_sign = (
        (thread.active_at or 0) if thread.paused else (thread.due_at or 0) - (thread.lease_length or 0)
    )
    facts = {"agent": holder, "silent_since": timestamp(last_sign)}
    cause = "after waiting 24 hours for an answer " if thread.paused else ""
    what = f"The lease of {holder} lapsed {cause}(attempt {thread.attempts} of {thread.max_attempts})"
    if thread.attempts >= thread.max_attempts:
        transitions.close(
            change, thread, "failed", _lapse_note(f"{what}; no attempts remain.", facts), SYSTEM
        )
    else:
        transitions.requeue(change, thread)
        # Remembered so that finished work can still be handed in.
        thread.lapsed_agent, thread.lease_token = holder, token
        change.post(
            thread,
            "expired",
            "control",
            thread.created_by,
            _lapse_note(f"{what}; it is pending again.", facts),
            SYSTEM,
        )
    transitions.settle_dependents(change, thread)


def _lapse_note(summary: str, facts: dict[str, str | None]) -> Content:
    content = note(summary)
    content.payload = json.dumps(facts, ensure_ascii=False, separators=(",", ":"))
    return content

"""Findings: what a careful person would want to know about a commit that was handed in."""

from __future__ import annotations

from collections.abc import Sequence

from inbox._core.change import Change
from inbox._core.view import View
from inbox._input import values
from inbox._model import MAX_SUMMARY_BYTES
from inbox._results import Finding

# The first two keep a commit from landing until someone has allowed them.
KINDS = ("protected", "tests_changed", "passed_before", "flaky", "left_out", "outside_paths")


def add(
    change: Change, thread_id: str, commit: str, kind: str, summary: str, check_id: str | None = None
) -> None:
    """Note a finding. The same kind on the same commit gets the new words, and stays allowed if it was."""
    words = values.clipped(summary, MAX_SUMMARY_BYTES)
    change.run(
        "INSERT INTO findings (thread_id, git_commit, kind, summary, check_id, created_at) "
        "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (thread_id, git_commit, kind) "
        "DO UPDATE SET summary = excluded.summary, check_id = excluded.check_id",
        (thread_id, commit, values.choice(kind, "kind", KINDS), words, check_id, change.now),
    )


def standing(view: View, thread_ids: Sequence[str]) -> list[Finding]:
    """The findings on the commits that these threads last handed in."""
    rows = view.all_in(
        "SELECT f.thread_id, t.task_key AS key, f.kind, f.summary, f.check_id, f.allowed_by FROM findings f "
        "JOIN threads t ON t.thread_id = f.thread_id WHERE f.thread_id IN ({}) AND f.git_commit = COALESCE("
        "t.pinned_commit, (SELECT git_commit FROM messages m WHERE m.event_id = t.result_event_id)) "
        "ORDER BY t.seq",
        thread_ids,
    )
    return sorted((Finding(**row) for row in rows), key=lambda each: KINDS.index(each.kind))

"""Findings: what a careful person would want to know about a commit that was handed in."""

from __future__ import annotations

from collections.abc import Sequence

from inbox._core.change import Change
from inbox._core.rows import ThreadRow, queue_name
from inbox._core.tasks import run_of
from inbox._core.view import View
from inbox._input import values
from inbox._model import MAX_SUMMARY_BYTES
from inbox._results import Finding

# These keep a task from being done until someone has allowed them.
HOLDING = ("protected", "tests_changed", "incomplete", "not_undone", "check_broken", "check_lapsed")
# Whether the finding `f` is on the commit that its thread, `t`, last handed in.
IS_STANDING = """f.git_commit = COALESCE(
    t.pinned_commit, (SELECT git_commit FROM messages m WHERE m.event_id = t.result_event_id))"""
KINDS = (
    *HOLDING,
    "tests_dropped",
    "no_changes",
    "passed_before",
    "flaky",
    "left_out",
    "outside_paths",
)


def add(
    change: Change,
    thread_id: str,
    commit: str,
    kind: str,
    summary: str,
    check_id: str | None = None,
    accepts: str | None = None,
) -> None:
    """Note a finding. The same kind on the same commit gets the new words, and stays allowed if it was."""
    words = values.clipped(summary, MAX_SUMMARY_BYTES)
    change.run(
        "INSERT INTO findings (thread_id, git_commit, kind, summary, check_id, accepts, created_at) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (thread_id, git_commit, kind) "
        "DO UPDATE SET summary = excluded.summary, check_id = excluded.check_id, accepts = excluded.accepts",
        (thread_id, commit, values.choice(kind, "kind", KINDS), words, check_id, accepts, change.now),
    )


def judge_of(view: View, thread: ThreadRow, kind: str) -> str:
    """The queue of whoever decides on a finding that holds a task up."""
    creator = queue_name(thread.created_by, None)
    if kind == "protected":
        return creator
    run = run_of(view, thread.run_id)
    pool = run["judge_pool"] if run else None
    return thread.review_queue or (queue_name(None, pool) if pool else creator)


def allow(change: Change, thread: ThreadRow, kind: str, agent: str) -> None:
    change.run(
        "UPDATE findings SET allowed_by = ? "
        "WHERE thread_id = ? AND git_commit = ? AND kind = ? AND allowed_by IS NULL",
        (agent, thread.thread_id, thread.pinned_commit or "", kind),
    )


def allow_what_was_asked(change: Change, thread: ThreadRow) -> None:
    """The caller's approval. Only the creator's counts for protected files."""
    for each in unanswered(change, thread):
        if each.kind != "protected" or change.agent == thread.created_by:
            allow(change, thread, each.kind, change.agent)


def is_unanswered(finding: Finding) -> bool:
    return finding.kind in HOLDING and not finding.allowed_by


def unanswered(view: View, thread: ThreadRow) -> list[Finding]:
    return [*filter(is_unanswered, standing(view, [thread.thread_id]))]


def standing(view: View, thread_ids: Sequence[str]) -> list[Finding]:
    """The findings on the commits that these threads last handed in."""
    rows = view.all_in(
        "SELECT f.thread_id, t.run_id, t.task_key AS key, f.kind, f.summary, f.check_id, f.allowed_by "
        "FROM findings f JOIN threads t ON t.thread_id = f.thread_id "
        f"WHERE f.thread_id IN ({{}}) AND {IS_STANDING} ORDER BY t.seq",
        thread_ids,
    )
    return sorted((Finding(**row) for row in rows), key=lambda each: KINDS.index(each.kind))

"""Which commits hold a thread's own changes. The caller's side runs git on them."""

from __future__ import annotations

from inbox._core.context import Context
from inbox._core.rows import ThreadRow
from inbox._core.view import View
from inbox._input import values
from inbox._model import SYSTEM, Record
from inbox._rules.code.revert import undone_commit
from inbox._rules.mail.done import compared_with

_MOST_OTHERS = 1000


class OwnCommits(Record):
    """The thread's changes are what `commit` adds to the revisions in `beyond`, and to any of `others`.

    `commit` is None until the thread has handed one in or named one in its result.
    """

    thread_id: str
    commit: str | None
    beyond: list[str]
    # What other threads have lately handed in for the same branch. It may be stacked on one of them.
    others: list[str]
    # Then its branch may be further than `commit`.
    is_at_work: bool
    landed_commit: str | None
    # The commit that had the last verdict, and where its changes began. That may hide nothing of a later one.
    reviewed: str | None
    reviewed_beyond: list[str]


def own_commits(context: Context, thread: str) -> OwnCommits:
    thread_id = values.label(thread, "thread")

    def look(view: View) -> OwnCommits:
        thread = view.thread(thread_id)
        commit, starts = thread.pinned_commit, [thread.base_commit]
        if event_id := thread.handin_event_id or thread.result_event_id:
            message = view.messages_at([event_id], 0)[0]
            starts += message.changes.starts if message.changes else []
            if message.git and not thread.handin_event_id:
                commit = message.git.commit
        if commit and thread.landed_commit and commit == undone_commit(view, thread):
            commit, starts = thread.landed_commit, [f"{thread.landed_commit}^"]
        reviewed, reviewed_beyond = None, []
        if judged := _last_judged(view, thread):
            message = view.messages_at([judged], 0)[0]
            reviewed_beyond = message.changes.starts if message.changes else []
            reviewed = message.git.commit if message.git else None
        beyond = [each for each in starts if each]
        if thread.landed_commit and thread.landed_commit != commit:
            beyond.append(f"{thread.landed_commit}^")
        elif thread.land_branch and not (thread.landed_commit or thread.author == SYSTEM):
            beyond += compared_with(thread.land_branch, None)
        return OwnCommits(
            thread_id=thread_id,
            commit=commit,
            beyond=beyond or compared_with(None, None),
            others=_others(view, thread) if thread.land_branch and thread.author != SYSTEM else [],
            is_at_work=thread.step == "work" and thread.status != "done",
            landed_commit=thread.landed_commit,
            reviewed=reviewed,
            reviewed_beyond=reviewed_beyond,
        )

    return context.read(look)


def _last_judged(view: View, thread: ThreadRow) -> int | None:
    """The event of the hand-in that had the last verdict."""
    latest = "SELECT MAX(event_id) AS event_id FROM events WHERE thread_id = ? AND"
    query = f"{latest} type = 'handed_in' AND event_id < ({latest} type IN ('approved', 'rejected'))"
    event_id: int | None = view.all(query, (thread.thread_id, thread.thread_id))[0]["event_id"]
    return event_id


def _others(view: View, thread: ThreadRow) -> list[str]:
    rows = view.all(
        "SELECT m.thread_id, m.git_commit FROM threads t JOIN events e ON e.thread_id = t.thread_id "
        "JOIN messages m ON m.event_id = e.event_id WHERE t.land_branch = ? AND e.type = 'handed_in' "
        "AND t.pinned_commit IS NOT NULL AND m.git_commit IS NOT NULL "
        "ORDER BY CASE WHEN t.thread_id = ? THEN 0 ELSE 1 END, e.event_id DESC LIMIT ?",
        (thread.land_branch, thread.thread_id, _MOST_OTHERS),
    )
    own = {row["git_commit"] for row in rows if row["thread_id"] == thread.thread_id}
    return sorted({row["git_commit"] for row in rows} - own)

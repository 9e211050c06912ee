"""Which commits hold a thread's own changes. The caller's side runs git on them."""

from __future__ import annotations

from inbox._core.context import Context
from inbox._core.view import View
from inbox._input import values
from inbox._model import Record
from inbox._rules.mail.done import compared_with


class OwnCommits(Record):
    """The thread's changes are what `commit` adds to the revisions in `beyond`.

    `commit` is None until the thread has handed one in or named one in its result.
    """

    thread_id: str
    commit: str | None
    beyond: list[str]


def own_commits(context: Context, thread: str) -> OwnCommits:
    thread_id = values.label(thread, "thread")

    def look(view: View) -> OwnCommits:
        thread = view.thread(thread_id)
        commit, since = thread.pinned_commit, None
        if event_id := thread.handin_event_id or thread.result_event_id:
            message = view.whole(view.message_rows("event_id = ?", (event_id,))[0])
            since = message.changes.since if message.changes else None
            if message.git and not thread.handin_event_id:
                commit = message.git.commit
        if thread.landed_commit and thread.landed_commit != commit:
            beyond = [f"{thread.landed_commit}^"]
        elif thread.land_branch and not thread.landed_commit:
            # Not where the work started: a verdict covers all that merging it would add.
            beyond = compared_with(thread.land_branch, None)
        else:
            beyond = [each for each in (thread.base_commit, since) if each] or compared_with(None, None)
        return OwnCommits(thread_id=thread_id, commit=commit, beyond=beyond)

    return context.read(look)

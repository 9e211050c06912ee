"""An agent's mail across threads, as `read` and the hook both find it."""

from __future__ import annotations

from inbox._model import ReadResult, ThreadState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._model import Message
    from inbox._store import Row

# Not a thread that another of the runner's commands holds, even if it was sent under their name.
_OWN_OR_DELEGATED = """(thread_id = ? OR EXISTS (SELECT 1 FROM threads t
    WHERE t.thread_id = messages.thread_id AND t.created_by = messages.to_agent
        AND (t.lease_token IS NULL OR t.assigned_to <> messages.to_agent)))"""
# Found from the threads that wait for review, however much else is unread.
_CALLS_TO_REVIEW = """unread = 1 AND event_id IN (SELECT e.event_id FROM threads t
    JOIN events e ON e.thread_id = t.thread_id AND e.event_id > t.handin_event_id
    WHERE t.step <> 'work' AND t.step = 'review' AND t.stage = 'ready'
        AND e.type IN ('review_wanted', 'escalated')
) ORDER BY event_id + 0 LIMIT ?"""


def mail_heads(context: Context, view: View, where: str, *given: int, to: str = "to_agent") -> list[Row]:
    own_thread = context.own_thread(view)
    if own_thread is None:
        return view.heads(f"{to} = ? AND {where}", (view.agent, *given))
    return view.heads(f"{to} = ? AND {_OWN_OR_DELEGATED} AND {where}", (view.agent, own_thread, *given))


def next_heads(context: Context, view: View, limit: int) -> list[Row]:
    """Unread mail in the order of delivery: open questions and calls to review first, then the oldest.

    Any leading part of the list may be marked read.
    """
    rows = mail_heads(context, view, "unread = 1 ORDER BY event_id LIMIT ?", limit)
    if len(rows) == limit:
        # COALESCE steers the query onto the index of open questions, however much else is unread.
        where, to = "awaited = 1 AND unread = 1 ORDER BY event_id + 0 LIMIT ?", "COALESCE(to_agent, '')"
        rows += mail_heads(context, view, where, limit, to=to)
        calls = mail_heads(context, view, _CALLS_TO_REVIEW, limit, to=to)
        rows += [{**row, "awaited": 1} for row in calls]
    return questions_first(rows)[:limit]


def questions_first(rows: list[Row]) -> list[Row]:
    distinct = {row["event_id"]: row for row in rows}.values()
    return sorted(distinct, key=lambda row: (not row["awaited"], row["event_id"]))


def own_counts(view: View) -> Row:
    """The agent's `open_threads` and `unread`."""
    return view.recipient("agent", view.agent or "") or {"open_threads": 0, "unread": 0}


def delivery(view: View, rows: list[Row], messages: list[Message]) -> ReadResult:
    """`messages` are those of the first `rows`."""
    for row, message in zip(rows, messages, strict=False):
        # Someone else may have answered, and a second answer would count as an instruction.
        is_closed = row["kind"] == "question" and not row["awaited"]
        if is_closed and view.heads("event_id = ? AND answered = 1", (row["event_id"],)):
            message.answered = True
    threads = view.threads_by_id(list(dict.fromkeys(message.thread_id for message in messages)))
    return ReadResult(
        messages=messages,
        more=len(rows) > len(messages),
        open_threads=own_counts(view)["open_threads"],
        states=list(map(_state, threads)),
    )


def _state(thread: ThreadRow) -> ThreadState:
    state = ThreadState(
        thread_id=thread.thread_id,
        key=thread.task_key,
        status=thread.status,
        step=thread.step,
        assigned_to=thread.assigned_to,
    )
    if thread.landed_commit:
        state.landed_commit = thread.landed_commit
    return state

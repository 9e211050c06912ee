"""An agent's mail across threads, as `read` and the hook both find it."""

from __future__ import annotations

from inbox._model import ReadResult, ThreadState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.rows import View
    from inbox._model import Message
    from inbox._store import Row

# Not a thread that another of the runner's commands holds, even if it was sent under their name.
_OWN_OR_DELEGATED = """(thread_id = ? OR EXISTS (SELECT 1 FROM threads t
    WHERE t.thread_id = messages.thread_id AND t.created_by = messages.to_agent
        AND (t.lease_token IS NULL OR t.assigned_to <> messages.to_agent)))"""
_ANSWER = "thread_id = ? AND event_id > ? AND kind = 'answer' AND in_reply_to = ? LIMIT 1"


def mail_heads(context: Context, view: View, where: str, *given: int) -> list[Row]:
    if context.caller.own_thread is None:
        return view.heads(f"to_agent = ? AND {where}", (view.agent, *given))
    return view.heads(
        f"to_agent = ? AND {_OWN_OR_DELEGATED} AND {where}", (view.agent, context.caller.own_thread, *given)
    )


def own_counts(view: View) -> Row:
    """The agent's `open_threads` and `unread`."""
    return view.recipient("agent", view.agent or "") or {"open_threads": 0, "unread": 0}


def delivery(view: View, rows: list[Row], messages: list[Message]) -> ReadResult:
    """`messages` are those of the first `rows`."""
    for row, message in zip(rows, messages, strict=False):
        # Someone else may have answered, and a second answer would count as an instruction.
        is_closed = row["kind"] == "question" and not row["awaited"]
        if is_closed and view.heads(_ANSWER, (row["thread_id"], row["event_id"], row["message_id"])):
            message.answered = True
    threads = view.threads_by_id(list(dict.fromkeys(message.thread_id for message in messages)))
    return ReadResult(
        messages=messages,
        more=len(rows) > len(messages),
        open_threads=own_counts(view)["open_threads"],
        states=[
            ThreadState(thread_id=each.thread_id, key=each.task_key, status=each.status) for each in threads
        ],
    )

"""An agent's mail across threads, as `read` and the hook both find it."""

from __future__ import annotations

from inbox._model import ReadResult, ThreadState

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._model import Message
    from inbox._ops.context import Context
    from inbox._ops.view import View
    from inbox._store import Row

_OWN_OR_DELEGATED = """(thread_id = ? OR EXISTS (SELECT 1 FROM threads t
    WHERE t.thread_id = messages.thread_id AND t.created_by = messages.to_agent))"""


def mail_heads(context: Context, view: View, where: str, *given: int) -> list[Row]:
    if context.own_thread is None:
        return view.heads(f"to_agent = ? AND {where}", (view.agent, *given))
    return view.heads(
        f"to_agent = ? AND {_OWN_OR_DELEGATED} AND {where}", (view.agent, context.own_thread, *given)
    )


def own_counts(view: View) -> Row:
    """The agent's `open_threads` and `unread`."""
    return view.recipient("agent", view.agent or "") or {"open_threads": 0, "unread": 0}


def delivery(view: View, rows: list[Row], messages: list[Message]) -> ReadResult:
    """`messages` are those of the first `rows`."""
    for row, message in zip(rows, messages, strict=False):
        # Someone else may have answered, and a second answer would count as an instruction.
        if row["kind"] == "question" and not row["awaited"]:
            message.settled = True
    threads = view.threads_by_id(list(dict.fromkeys(message.thread_id for message in messages)))
    return ReadResult(
        messages=messages,
        more=len(rows) > len(messages),
        open_threads=own_counts(view)["open_threads"],
        states=[
            ThreadState(thread_id=each.thread_id, key=each.task_key, status=each.status) for each in threads
        ],
    )

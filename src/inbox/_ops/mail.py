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


def delivery(view: View, messages: list[Message], more: bool, open_threads: int) -> ReadResult:
    threads = view.threads_by_id(list(dict.fromkeys(message.thread_id for message in messages)))
    return ReadResult(
        messages=messages,
        more=more,
        open_threads=open_threads,
        states=[
            ThreadState(thread_id=each.thread_id, key=each.task_key, status=each.status) for each in threads
        ],
    )

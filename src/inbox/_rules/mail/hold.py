"""What the holder of a lease does with its thread."""

from __future__ import annotations

from inbox._core import cursors, transitions
from inbox._core.idempotency import key_queries, replay
from inbox._core.view import threads_query
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.content import checkout_of, gather
from inbox._model import RenewResult
from inbox._wording import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Unpack

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._input.content import Content, ContentArguments
    from inbox._model import Message, MessageResult
    from inbox._store import Query

_CLOSING_COMMANDS = {"done": "done", "failed": "fail", "cancelled": "cancel", "pending": "release"}
_FIRST_BACKOFF_SECONDS = 2
_LONGEST_BACKOFF_SECONDS = 300


def checked(context: Context, thread_id: str, token: str | None) -> tuple[str, str | None]:
    context.named()
    return values.label(thread_id, "thread"), values.optional_label(token, "lease_token")


def expect_holder(context: Context, thread_id: str, key: str | None, *more: Query) -> None:
    """Name the queries with which a holder's write begins."""
    agent = context.agent
    thread, unread = threads_query([thread_id]), cursors.tally_query(agent, thread_id)
    context.store.expect(thread, unread, *key_queries(agent, thread_id, key), *more)


def _as_holder(
    context: Context,
    thread_id: str,
    token: str | None,
    content: Content,
    request: list[object],
    act: Callable[[Change, ThreadRow], Message],
) -> MessageResult:
    def write(change: Change) -> MessageResult:
        thread = change.thread(thread_id)
        if replayed := replay(change, content, request, thread):
            return replayed
        transitions.require_lease(change, thread, token)
        unread = transitions.count_unread(change, thread)  # first, so that the query can be expected
        result = transitions.written(change, thread, act(change, thread))
        result.unread = unread
        return result

    expect_holder(context, thread_id, content.idempotency_key)
    return context.write(write)


def renew(
    context: Context, thread: str, *, lease_seconds: float | None = None, lease_token: str | None = None
) -> RenewResult:
    """Extend the lease, and with `lease_seconds` change its length."""
    thread_id, token = checked(context, thread, lease_token)
    length = None if lease_seconds is None else values.lease_length(lease_seconds)

    def extend(change: Change) -> RenewResult:
        thread = change.thread(thread_id)
        transitions.require_lease(change, thread, token)
        thread.lease_length = length or thread.lease_length
        transitions.renew(change, thread)
        change.see_agent()
        unread = transitions.count_unread(change, thread)
        return RenewResult(thread=change.record(thread), event_id=thread.last_event_id, unread=unread)

    expect_holder(context, thread_id, None)
    return context.write(extend, durable=False)


def update(
    context: Context,
    thread: str,
    *,
    status: str,
    lease_token: str | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Report progress (`in_progress`) or put a question (`blocked`)."""
    thread_id, token = checked(context, thread, lease_token)
    other = _CLOSING_COMMANDS.get(values.text(status, "status").strip().lower())
    if other:
        raise InvalidInput(
            f"update cannot make a thread {status}", f"Use: {command(other, thread=thread_id)}"
        )
    status = values.choice(status, "status", ("in_progress", "blocked"))
    said = gather(content)

    def report(change: Change, thread: ThreadRow) -> Message:
        if status == "blocked":
            return put_question(change, thread, said)
        resume(change, thread)
        return change.post(thread, "progress", "progress", thread.created_by, said)

    return _as_holder(context, thread_id, token, said, ["update", status], report)


def resume(change: Change, thread: ThreadRow) -> None:
    transitions.move(change, thread, "in_progress")
    change.restart_lease(thread)


def block(change: Change, thread: ThreadRow) -> None:
    transitions.move(change, thread, "blocked")
    thread.paused, thread.active_at = 1, change.now
    thread.due_at = change.now + transitions.LONGEST_PAUSE


def put_question(change: Change, thread: ThreadRow, content: Content) -> Message:
    block(change, thread)
    message = change.post(thread, "blocked", "question", thread.created_by, content)
    thread.question_event_id = thread.last_event_id
    return message


def fail(
    context: Context,
    thread: str,
    *,
    retry: bool = False,
    lease_token: str | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Close the thread as failed or, with `retry`, requeue it while attempts remain."""
    thread_id, token = checked(context, thread, lease_token)
    said = gather(content, "Failed")
    checkout = checkout_of(content).git

    def give_up(change: Change, thread: ThreadRow) -> Message:
        transitions.refuse_while_landing(thread)
        if retry and thread.attempts < thread.max_attempts:
            transitions.requeue(change, thread)
            seconds = min(
                _FIRST_BACKOFF_SECONDS << min(max(thread.attempts - 1, 0), 16), _LONGEST_BACKOFF_SECONDS
            )
            thread.due_at = change.now + seconds * 1_000_000
            # A control, since a result always means that the thread is closed.
            return change.post(thread, "retry", "control", thread.created_by, said)
        said.git = checkout
        return transitions.close(change, thread, "failed", said)

    return _as_holder(context, thread_id, token, said, ["fail", bool(retry)], give_up)


def release(
    context: Context, thread: str, *, lease_token: str | None = None, **content: Unpack[ContentArguments]
) -> MessageResult:
    """Hand the thread back without spending an attempt."""
    thread_id, token = checked(context, thread, lease_token)
    said = gather(content, "Handed back; it is pending again.")

    def hand_back(change: Change, thread: ThreadRow) -> Message:
        transitions.hand_back(change, thread)
        return change.post(thread, "released", "control", thread.created_by, said)

    return _as_holder(context, thread_id, token, said, ["release"], hand_back)

"""What the holder of a lease does with its thread."""

from __future__ import annotations

from itertools import takewhile

from inbox._core import cursors, transitions
from inbox._core.idempotency import replay
from inbox._core.rows import threads_query
from inbox._errors import InvalidInput, UnreadMessages
from inbox._input import values
from inbox._input.content import checkout_of, gather
from inbox._model import RenewResult, plain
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
    from inbox._store import Row

_CLOSING_COMMANDS = {"done": "done", "failed": "fail", "cancelled": "cancel", "pending": "release"}
_FIRST_BACKOFF_SECONDS = 2
_LONGEST_BACKOFF_SECONDS = 300


def checked(context: Context, thread_id: str, token: str | None) -> tuple[str, str | None]:
    context.named()
    return values.label(thread_id, "thread"), values.optional_label(token, "lease_token")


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
        return transitions.written(change, thread, act(change, thread), by_holder=True)

    context.store.expect(threads_query([thread_id]))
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

    context.store.expect(threads_query([thread_id]))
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


def done(
    context: Context,
    thread: str,
    *,
    force: bool = False,
    lease_token: str | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Close the thread with its result. Raises `UnreadMessages`, once, over an unread instruction."""
    thread_id, token = checked(context, thread, lease_token)
    said = gather(content, "Done")
    said.git = checkout_of(content).git

    def finish(change: Change) -> MessageResult | UnreadMessages:
        thread = change.thread(thread_id)
        if replayed := replay(change, said, ["done"], thread):
            return replayed
        # Finished work is not thrown away because it came late.
        if thread.lapsed_agent != change.agent or token not in (None, thread.lease_token):
            transitions.require_lease(change, thread, token)
        unread = cursors.unread_heads(change, thread)
        if not force and any(row["instruction"] for row in unread):
            # Returned rather than raised, so that marking it read is committed.
            return _refusal(change, thread, unread, context.caller.budget)
        thread.assigned_to = change.agent
        message = transitions.close(change, thread, "done", said)
        result = transitions.written(change, thread, message, by_holder=bool(unread))
        result.unread = len(unread)
        return result

    context.store.expect(threads_query([thread_id]), cursors.unread_query(context.agent, thread_id))
    outcome = context.write(finish)
    if isinstance(outcome, UnreadMessages):
        raise outcome
    return outcome


def _refusal(change: Change, thread: ThreadRow, unread: list[Row], budget: int | None) -> UnreadMessages:
    instructions = [row for row in unread if row["instruction"]]
    rows = [row for row in unread if row["event_id"] <= instructions[-1]["event_id"]]
    # The first instruction is shown even if the mail before it fills the answer.
    wanted = [instructions[0], *(row for row in rows if row is not instructions[0])]
    shown = change.messages_at([row["event_id"] for row in wanted], budget)
    if budget is not None:
        from inbox._core.budget import cut_evenly, share

        fitted = share(shown, budget, [0] * len(shown), len(shown))
        # The oldest unread message comes too, or the same refusal could be given for ever.
        cut_evenly(shown[fitted:2], budget // 2)
        del shown[max(fitted, 2) :]
    by_id = {message.message_id: message for message in shown}
    # A cursor cannot pass over what did not fit, so the next `done` is refused with that.
    change.mark_read(takewhile(lambda row: row["message_id"] in by_id, rows))
    messages = [by_id.pop(row["message_id"]) for row in instructions if row["message_id"] in by_id]
    earlier = list(by_id.values())
    return UnreadMessages(
        f"{thread.thread_id} is not done yet: it has an instruction that you had not read",
        f"Act on the instruction shown, then try again: {command('done', thread=thread.thread_id)}",
        {"thread_id": thread.thread_id, "messages": plain(messages), "earlier_unread": plain(earlier)},
    )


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
        if retry and thread.attempts < thread.max_attempts:
            transitions.requeue(change, thread)
            seconds = min(_FIRST_BACKOFF_SECONDS << min(thread.attempts - 1, 16), _LONGEST_BACKOFF_SECONDS)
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
        transitions.requeue(change, thread)
        thread.attempts -= 1
        return change.post(thread, "released", "control", thread.created_by, said)

    return _as_holder(context, thread_id, token, said, ["release"], hand_back)

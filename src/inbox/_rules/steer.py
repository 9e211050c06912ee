"""What anyone may do to a thread, without its lease."""

from __future__ import annotations

from inbox._core import dependencies, transitions
from inbox._core.change import queue_topic
from inbox._core.idempotency import replay
from inbox._errors import InvalidInput, InvalidState
from inbox._input import values
from inbox._input.content import gather, note
from inbox._model import CLOSED, PRIORITIES, DismissResult, ThreadResult
from inbox._wording import TEXT, command, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Unpack

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._input.content import Content, ContentArguments
    from inbox._input.values import Many
    from inbox._model import Message, MessageResult


def _steer(
    context: Context,
    thread_id: str,
    content: Content,
    request: list[object],
    act: Callable[[Change, ThreadRow], Message],
) -> MessageResult:
    thread_id = values.label(thread_id, "thread")

    def write(change: Change) -> MessageResult:
        thread = change.thread(thread_id)
        replayed = replay(change, content, [thread_id, *request])
        return replayed or transitions.written(change, thread, act(change, thread))

    return context.write(write)


def _with_reason(given: ContentArguments, reason: str | None) -> ContentArguments:
    values.at_most_one({"reason": reason, "summary": given.get("summary")})
    return given if reason is None else {**given, "summary": values.text(reason, "reason")}


def _notify(
    change: Change, thread: ThreadRow, told: str | None, agents: list[str | None], summary: str
) -> None:
    """A note for each of `agents` who is neither the caller nor already `told`."""
    for agent in dict.fromkeys(agents):
        if agent not in (None, told, change.agent):
            change.post(thread, "notice", "control", agent, note(summary))


def _why(content: Content, default: str) -> str:
    return "" if content.summary == default else f": {content.summary}"


def _place(thread: ThreadRow) -> str:
    return thread.assigned_to or f"the pool {thread.pool}"


def cancel(
    context: Context, thread: str, *, reason: str | None = None, **content: Unpack[ContentArguments]
) -> MessageResult:
    """Close the thread and tell its assignee why."""
    said = gather(_with_reason(content, reason), "Cancelled")

    def act(change: Change, thread: ThreadRow) -> Message:
        transitions.refuse_closed(change, thread)
        message = transitions.close(change, thread, "cancelled", said)
        summary = "Cancelled" + _why(said, "Cancelled")
        _notify(change, thread, message.to_agent, [thread.created_by], summary)
        return message

    return _steer(context, thread, said, ["cancel"], act)


def reassign(
    context: Context,
    thread: str,
    *,
    to: str | None = None,
    pool: Many = None,
    reason: str | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Give the thread to another agent or a pool, ending any lease."""
    to, pool_name = values.destination(to, pool)
    default = f"Reassigned to {to or f'the pool {pool_name}'}"
    said = gather(_with_reason(content, reason), default)

    def act(change: Change, thread: ThreadRow) -> Message:
        transitions.refuse_closed(change, thread)
        former = thread.assigned_to or thread.lapsed_agent
        if thread.holder:
            thread.attempts -= 1  # the interrupted attempt was not the thread's fault
        transitions.requeue(change, thread)
        transitions.address(change, thread, to, pool_name)
        message = change.post(thread, "reassigned", "control", to, said)
        why = _why(said, default)
        _notify(change, thread, to, [former], f"{former} no longer has this and should stop. {default}{why}")
        _notify(
            change, thread, to, [None if former == thread.created_by else thread.created_by], default + why
        )
        return message

    return _steer(context, thread, said, ["reassign", to, pool_name], act)


def reopen(
    context: Context,
    thread: str,
    *,
    to: str | None = None,
    pool: Many = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Make a closed thread pending again, with a new task and fresh attempts."""
    to, pool_name = values.destination(to, pool, required=False)
    said = gather(content, "Reopened")
    why = _why(said, "Reopened")

    def act(change: Change, thread: ThreadRow) -> Message:
        if thread.status not in CLOSED:
            raise InvalidState(
                f"{thread.thread_id} is {thread.status}, not closed",
                f"To tell its worker more: {command('send', thread=thread.thread_id, summary=TEXT)}",
                {"thread_id": thread.thread_id, "status": thread.status},
            )
        last = (thread.assigned_to, None) if thread.assigned_to else (None, thread.pool)
        transitions.requeue(change, thread)
        transitions.address(change, thread, *((to, pool_name) if to or pool_name else last))
        thread.attempts = 0
        message = change.post(thread, "reopened", "task", thread.assigned_to, said)
        _notify(change, thread, message.to_agent, [thread.created_by], f"Reopened for {_place(thread)}{why}")
        for dependent in dependencies.dependents_of(change, thread):
            summary = f"{thread.thread_id}, which this depends on, was reopened{why}"
            _notify(change, dependent, None, [dependent.holder], summary)
        return message

    return _steer(context, thread, said, ["reopen", to, pool_name], act)


def edit(
    context: Context,
    thread: str,
    *,
    subject: str | None = None,
    priority: str | None = None,
    depends_on: Many = None,
) -> ThreadResult:
    """Change an open thread. `depends_on` replaces the list; `[]` clears it."""
    thread_id = values.label(thread, "thread")
    if subject is None and priority is None and depends_on is None:
        raise InvalidInput(
            "there is nothing to change",
            f"Pass {option('subject')}, {option('priority')} or {option('depends_on')}.",
        )
    if subject is not None and not values.text(subject, "subject").strip():
        raise InvalidInput(f"{option('subject')} is empty", "Give the new subject.")
    rank = None if priority is None else values.priority(priority)
    needed_ids = values.labels(depends_on, "depends_on")

    def act(change: Change) -> ThreadResult:
        thread, *needed = change.threads_by_id([thread_id, *needed_ids])
        transitions.refuse_closed(change, thread)
        changes = []
        if depends_on is not None:
            dependencies.refuse_cycle(change, thread, needed)
            dependencies.replace(change, thread, needed)
            changes.append(f"depends on {', '.join(needed_ids) or 'nothing'}")
        if rank is not None:
            thread.priority = rank
            changes.append(f"priority {PRIORITIES[rank]}")
        if subject is not None:
            thread.subject = subject
            changes.append(f"subject {subject}")
        if transitions.holds(change, thread):
            transitions.renew(change, thread)
        event_id = change.log(thread, "edited", note("Edited: " + "; ".join(changes)).summary)
        transitions.settle_dependents(change, thread)
        return ThreadResult(thread=change.record(thread), event_id=event_id)

    return context.write(act)


def dismiss(context: Context, *, to: Many = None, pool: Many = None) -> DismissResult:
    """Tell agents or pools that no more work is coming."""
    agents, pools = values.names(to, "to"), values.names(pool, "pool")
    if not agents and not pools:
        raise InvalidInput(
            "there is nobody to dismiss", f"Pass {option('pool', 'NAME')} or {option('to', 'AGENT')}."
        )
    queues = [*(("agent", name) for name in agents), *(("pool", name) for name in pools)]

    def act(change: Change) -> DismissResult:
        for kind, name in queues:
            transitions.warn_if_unknown(change, kind, name)
            change.run(
                "INSERT INTO recipients (kind, name, dismissed) VALUES (?, ?, 1) "
                "ON CONFLICT (kind, name) DO UPDATE SET dismissed = 1",
                (kind, name),
            )
            change.tx.topics.add(queue_topic(kind, name))
        summary = note("Dismissed " + ", ".join(f"the {kind} {name}" for kind, name in queues)).summary
        return DismissResult(agents=agents, pools=pools, event_id=change.log(None, "dismissed", summary))

    return context.write(act)

"""What anyone may do to a thread, without its lease."""

from __future__ import annotations

from inbox._core import dependencies, transitions
from inbox._core.change import queue_topic
from inbox._core.idempotency import replay, replay_many
from inbox._core.rows import OPEN_STAGES, queue_name, queue_parts
from inbox._core.view import marks
from inbox._errors import InvalidInput, InvalidState
from inbox._input import values
from inbox._input.content import gather, note
from inbox._model import BRANCH_PREFIX, CLOSED, SYSTEM, BroadcastResult
from inbox._results import DismissResult
from inbox._wording import TEXT, command, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Unpack

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._input.content import Content, ContentArguments, ReasonArguments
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


def _steer_run(
    context: Context,
    run: str,
    stages: Sequence[str],
    content: Content,
    request: list[object],
    act: Callable[[Change, ThreadRow], Message],
) -> BroadcastResult:
    """Acts on all of the run's threads in these stages or, if one refuses, on none."""
    from inbox._core.tasks import SUPERSEDED

    run = values.label(run, "run")

    def write(change: Change) -> BroadcastResult:
        transitions.require_run(change, run)
        if replayed := replay_many(change, content, [run, *stages, *request]):
            return replayed
        query = (
            f"SELECT * FROM threads t WHERE run_id = ? AND stage IN ({marks(stages)}) AND NOT {SUPERSEDED}"
        )
        threads = sorted(change.threads(query, (run, *stages)), key=lambda thread: thread.seq)
        messages = [act(change, thread) for thread in threads]
        # Only now, or each thread would be reported as stuck just before its own turn.
        dependencies.spread(change, *threads)
        return BroadcastResult(threads=change.records(threads), messages=messages)

    return context.write(write)


def _why(content: Content, default: str) -> str:
    return "" if content.summary == default else f": {content.summary}"


def _place(thread: ThreadRow) -> str:
    return thread.assigned_to or f"the pool {thread.pool}"


def cancel(context: Context, thread: str, **content: Unpack[ReasonArguments]) -> MessageResult:
    """Close the thread, with its open parts if it was split, and tell its assignee why."""
    said = gather(content, "Cancelled")

    def act(change: Change, thread: ThreadRow) -> Message:
        message = _cancel(change, thread, said)
        if thread.dependencies:
            from inbox._core.tasks import with_parts

            parts = [each for each in with_parts(change, thread) if each.status not in CLOSED]
            for part in parts:
                _cancel(change, part, said)
            dependencies.spread(change, thread, *parts)
        return message

    return _steer(context, thread, said, ["cancel"], act)


def _cancel(change: Change, thread: ThreadRow, content: Content) -> Message:
    transitions.refuse_closed(change, thread)
    transitions.refuse_while_landing(thread)
    message = transitions.close(change, thread, "cancelled", content)
    summary = "Cancelled" + _why(content, "Cancelled")
    transitions.notify(change, thread, message.to_agent, [thread.created_by], summary)
    return message


def cancel_run(context: Context, run: str, **content: Unpack[ReasonArguments]) -> BroadcastResult:
    """Cancel every open thread of a run."""
    said = gather(content, "Cancelled")
    return _steer_run(
        context, run, OPEN_STAGES, said, ["cancel"], lambda change, each: _cancel(change, each, said)
    )


def reassign(
    context: Context,
    thread: str,
    *,
    to: str | None = None,
    pool: Many = None,
    **content: Unpack[ReasonArguments],
) -> MessageResult:
    """Give the thread to another agent or a pool, ending any lease."""
    to, pool_name = values.destination(to, pool)
    default = f"Reassigned to {to or f'the pool {pool_name}'}"
    said = gather(content, default)

    def act(change: Change, thread: ThreadRow) -> Message:
        transitions.refuse_closed(change, thread)
        former = thread.assigned_to or thread.lapsed_agent
        if to and thread.step == "work" and thread.base_commit:
            _tell_of_work(change, thread)
        transitions.hand_back(change, thread)
        _address_step(change, thread, to, pool_name)
        message = change.post(thread, "reassigned", "control", to, said)
        why = _why(said, default)
        transitions.notify(
            change, thread, to, [former], f"{former} no longer has this and should stop. {default}{why}"
        )
        transitions.notify(
            change, thread, to, [None if former == thread.created_by else thread.created_by], default + why
        )
        return message

    return _steer(context, thread, said, ["reassign", to, pool_name], act)


def _tell_of_work(change: Change, thread: ThreadRow) -> None:
    """For whoever takes a runner's thread over, while that still says whom to hand it back to."""
    from inbox._core.tasks import OF_THE_GOAL, task_of

    query = "SELECT 1 AS found FROM attempts WHERE thread_id = ? AND step = 'work' LIMIT 1"
    if task_of(change, thread.thread_id)["role"] in OF_THE_GOAL or not change.one(query, (thread.thread_id,)):
        return
    to, pool = queue_parts(thread.work_queue) if thread.work_queue else (thread.assigned_to, thread.pool)
    back = command("reassign", thread=thread.name, to=None if pool else to, pool=pool)
    when = "once its agent has stopped, in a few seconds, its" if thread.holder else "its"
    change.warn(
        "has_work",
        f"{when} work so far is on a branch. See it: {command('diff', thread=thread.name)}. "
        f"Carry on there: git switch {BRANCH_PREFIX}{thread.thread_id}. "
        f"To hand it back, commit and run: {back}",
    )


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
    told: list[str] = []

    def act(change: Change, thread: ThreadRow) -> Message:
        told.clear()
        return _reopen(change, thread, said, to, pool_name, told)

    result = _steer(context, thread, said, ["reopen", to, pool_name], act)
    if told:
        result.also_told = list(dict.fromkeys(told))
    return result


def reopen_run(
    context: Context,
    run: str,
    *,
    status: Many = "failed",
    to: str | None = None,
    pool: Many = None,
    **content: Unpack[ContentArguments],
) -> BroadcastResult:
    """Reopen the threads of a run that have one of these statuses."""
    to, pool_name = values.destination(to, pool, required=False)
    statuses, said = values.choices(status, "status", CLOSED, ["failed"]), gather(content, "Reopened")

    def act(change: Change, thread: ThreadRow) -> Message:
        return _reopen(change, thread, said, to, pool_name, [])

    return _steer_run(context, run, statuses, said, ["reopen", to, pool_name], act)


def _reopen(
    change: Change, thread: ThreadRow, content: Content, to: str | None, pool: str | None, told: list[str]
) -> Message:
    if thread.status not in CLOSED:
        raise InvalidState(
            f"{thread.thread_id} is {thread.status}, not closed",
            f"To tell its worker more: {command('send', thread=thread.thread_id, summary=TEXT)}",
            {"thread_id": thread.thread_id, "status": thread.status},
        )
    destination = (to, pool) if to or pool else _last_destination(thread)
    transitions.requeue(change, thread)
    if thread.landed_commit or thread.author == SYSTEM:
        # That work is on the branch now, so the next starts from the tip.
        thread.pinned_commit = thread.landed_commit = thread.base_commit = None
    thread.step, thread.round, thread.attempts = "work", 1, 0
    thread.approved_by = thread.turn_files = None
    _address_step(change, thread, *destination)
    message = change.post(thread, "reopened", "task", thread.assigned_to, content)
    why = _why(content, "Reopened")
    summary = f"Reopened for {_place(thread)}{why}"
    told += transitions.notify(change, thread, message.to_agent, [thread.created_by], summary)
    for dependent in dependencies.dependents_of(change, thread):
        summary = f"{thread.thread_id}, which this depends on, was reopened{why}"
        told += transitions.notify(change, dependent, None, [dependent.holder], summary)
    return message


def _last_destination(thread: ThreadRow) -> tuple[str | None, str | None]:
    """The last holder, who knows the work. A runner does not, and its name may never return."""
    if thread.work_queue:
        return queue_parts(thread.work_queue)
    if thread.assigned_to and not (thread.by_runner and thread.pool):
        return thread.assigned_to, None
    return None, thread.pool


def _address_step(change: Change, thread: ThreadRow, to: str | None, pool: str | None) -> None:
    """Say who takes the thread's current step, in this round and in later ones."""
    queue = queue_name(to, pool)
    if thread.step == "land":
        from inbox._core.steps import require_step

        require_step(thread, "work")
    elif thread.step == "review":
        if to and (to == thread.author or queue == thread.work_queue):
            raise values.own_review(to)
        thread.review_queue = queue
    elif thread.work_queue:
        if to and queue == thread.review_queue:
            raise values.own_review(to)
        thread.work_queue = queue
    transitions.address(change, thread, to, pool)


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

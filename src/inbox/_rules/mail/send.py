"""Opening a thread, and adding messages to open ones."""

from __future__ import annotations

from inbox._core import transitions
from inbox._core.change import new_id
from inbox._core.idempotency import key_queries, replay, replay_many
from inbox._core.rows import ThreadRow
from inbox._core.view import marks, messages_query, threads_query
from inbox._errors import InvalidInput, NoInbox, NotFound, quoted
from inbox._input import values
from inbox._input.content import gather
from inbox._input.task import Task
from inbox._model import DEFAULT_MAX_ROUNDS, HELD, KINDS, BroadcastResult
from inbox._wording import TEXT, command, option, template

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Unpack

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.view import View
    from inbox._input.content import ContentArguments, SenderArguments
    from inbox._input.values import Many
    from inbox._model import Message, MessageResult
    from inbox._store import Query, Row

_UNSET = dict.fromkeys(
    (
        *("assigned_to", "pool", "task_key", "plan_hash", "due_at", "lease_token", "lease_length"),
        *("active_at", "lapsed_agent", "claim_event_id", "question_event_id", "result_event_id"),
        *("work_queue", "review_queue", "land_branch", "author", "handin_event_id", "pinned_commit"),
        *("approved_by", "base_commit", "landing_base", "landing_tip", "landed_commit"),
        *("paths", "turn_files", "usage", "holder_session"),
    )
)
_ZERO = dict.fromkeys(
    (
        "attempts",
        "dependencies",
        "unfinished",
        "failed_dependencies",
        "has_dependents",
        "paused",
        "holds_paths",
        "holds_turn",
        "by_runner",
    ),
    0,
)
_BY_KEY = "SELECT thread_id FROM threads WHERE run_id = ? AND task_key = ?"
_LAST_UNANSWERED = (
    "thread_id = ? AND event_id < ? AND kind = 'question' AND answered = 0 ORDER BY event_id DESC LIMIT 1"
)


def open_thread(change: Change, task: Task, run: Row | None = None) -> tuple[ThreadRow, Message]:
    """What the task leaves open comes from the terms of its `run`."""
    to, pool = task.to, task.pool
    if not (to or pool):
        to, pool = values.destination(None, run["pool"] if run else None)
    row: Row = {
        "seq": change.last_event_id + 1,
        "thread_id": new_id("thr", 10),
        "subject": task.subject,
        "stage": "ready",
        "priority": task.priority,
        "created_by": change.agent,
        "run_id": task.run,
        "max_attempts": task.max_attempts,
        "created_at": change.now,
        "step": "work",
        "round": 1,
        "max_rounds": DEFAULT_MAX_ROUNDS,
        **_UNSET,
        **_ZERO,
    }
    thread = ThreadRow(row, stored=False)
    transitions.address(change, thread, to, pool)
    thread.paths = "\n".join(task.paths) or None
    if task.reviewer or task.review_pool:
        transitions.announce_work(change, task.reviewer, task.review_pool)
    if run or task.land or task.reviewer or task.review_pool or task.max_rounds:
        from inbox._core import terms

        terms.set_terms(thread, terms.effective(terms.own_terms(task), run))
    return thread, change.post(thread, "sent", "task", task.to, task.content)


def send_task(
    context: Context, sender: str, task: Task, depends_on: list[str], key: str | None
) -> MessageResult:
    request = ["send", *task.options(), depends_on, *values.named_options(key=key)]
    run_query = ("SELECT * FROM runs WHERE name = ?", (task.run,))

    def send(change: Change) -> MessageResult:
        needed = change.threads_by_id(depends_on)
        if replayed := replay(change, task.content, request):
            return replayed
        if key and (taken := change.one(_BY_KEY, (task.run, key))):
            add = command("send", thread=taken["thread_id"], summary=TEXT)
            raise InvalidInput(
                f"the run {quoted(task.run)} already has a thread with the key {quoted(key)}",
                f"Choose another key, or add to that thread: {add}",
                {"thread_id": taken["thread_id"]},
            )
        run = change.one(*run_query) if task.run else None
        thread, message = open_thread(change, task, run)
        thread.task_key = key
        if run or task.check:
            from inbox._core.tasks import set_task
            from inbox._core.terms import own_terms

            set_task(change, thread.thread_id, check_command=task.check, own_terms=",".join(own_terms(task)))
        if needed:
            from inbox._core import dependencies

            dependencies.replace(change, thread, needed)
            if thread.failed_dependencies:
                change.warn("cannot_start", f"it cannot start: {dependencies.why_stuck(change, thread)}")
        return transitions.written(change, thread, message)

    context.store.expect(
        transitions.known_query("agent" if task.to else "pool", task.to or task.pool or ""),
        *key_queries(sender, "", task.content.idempotency_key),
        *([run_query] if task.run else []),
    )
    if not (task.to or task.pool):
        try:
            return context.write(send)
        except NoInbox:
            values.destination(None, None)
    # A new database could not hold what it depends on.
    return context.write(send, sender=sender) if depends_on else context.write_creating(send, sender)


def send(
    context: Context,
    *,
    to: str | None = None,
    pool: Many = None,
    subject: str | None = None,
    priority: str | None = None,
    run: str | None = None,
    key: str | None = None,
    depends_on: Many = None,
    max_attempts: int | None = None,
    reviewer: str | None = None,
    review_pool: str | None = None,
    land: str | None = None,
    max_rounds: int | None = None,
    paths: Many = None,
    check: str | None = None,
    thread: str | None = None,
    kind: str | None = None,
    in_reply_to: str | None = None,
    **content: Unpack[SenderArguments],
) -> MessageResult:
    """Open a thread for an agent or a pool or, with `thread`, add an instruction to one."""
    options: dict[str, Any] = {
        "pool": pool,
        "subject": subject,
        "priority": priority,
        "run": run,
        "max_attempts": max_attempts,
        "reviewer": reviewer,
        "review_pool": review_pool,
        "land": land,
        "max_rounds": max_rounds,
        "paths": paths,
        "check": check,
    }
    if thread is not None:
        for keyword, value in {**options, "key": key, "depends_on": depends_on}.items():
            if value is not None:
                raise InvalidInput(
                    f"{option(keyword)} is for a new thread and cannot be used with {option('thread')}",
                    f"Leave it out. To change a thread, use {command('edit')} or {command('reassign')}.",
                )
        kind = "control" if kind is None else kind
        try:
            return reply(context, thread, to=to, kind=kind, in_reply_to=in_reply_to, **content)
        except NotFound as unknown:
            if to or in_reply_to or thread.startswith("thr_") or isinstance(unknown, NoInbox):
                raise
            hint = f"{template(unknown.hint)}. To open a thread for an agent, pass {option('to', 'AGENT')}."
            raise NotFound(unknown.message, hint, unknown.details) from None
    if in_reply_to is not None or (kind is not None and values.choice(kind, "kind", KINDS) != "task"):
        raise InvalidInput(
            f"{option('kind')} and {option('in_reply_to')} need {option('thread')}",
            f"Pass {option('thread', 'ID')}, or leave them out.",
        )
    if key is not None and run is None:
        raise InvalidInput(
            "a key names a thread within its run", f"Name the run too: {option('run', 'NAME')}"
        )
    sender, needed = context.named(), values.labels(depends_on, "depends_on")
    return send_task(
        context, sender, Task(content, to=to, **options), needed, None if key is None else values.key(key)
    )


def reply(
    context: Context,
    thread: str,
    *,
    to: str | None = None,
    kind: str = "answer",
    in_reply_to: str | None = None,
    **content: Unpack[SenderArguments],
) -> MessageResult:
    """Answer a question, by default the thread's latest unanswered one."""
    sender, thread_id = context.named(), values.label(thread, "thread")
    kind, to = values.choice(kind, "kind", KINDS), values.optional_name(to, "to")
    if kind == "result":
        raise InvalidInput(
            "a result closes its thread", f"Use: {command('done', thread=thread_id)} (or {command('fail')})"
        )
    in_reply_to = values.optional_label(in_reply_to, "in_reply_to")
    said = gather(content)

    def add(change: Change) -> MessageResult:
        thread = change.thread(thread_id)
        parent = change.message_head(thread, in_reply_to) if in_reply_to else None
        result = replay(change, said, ["append", thread_id, kind, to, in_reply_to])
        if result is None:
            transitions.refuse_closed(change, thread)
            if parent is None and kind == "answer":
                parent = _latest_unanswered(change, thread)
            if to not in (None, thread.created_by, thread.assigned_to):
                transitions.warn_if_unknown(change, "agent", to or "")
            if kind == "answer" and parent and parent["kind"] == "question" and not parent["awaited"]:
                change.warn("question_settled", "that question was already answered, or its asker went on")
            interrupted = None
            if thread.step != "work" and _changes_the_work(change, thread, kind, to, parent):
                interrupted = _return_to_work(change, thread)
                recipient = thread.assigned_to
            else:
                recipient = to or _other_party(change, thread, parent)
            if kind == "answer" and recipient == sender:
                change.warn(
                    "self_addressed",
                    f"{sender} answers itself here, and one's own messages wake no one; "
                    f"repeat it under another name, with {option('from_agent', 'NAME')}",
                )
            event_type = "replied" if kind == "answer" else "message"
            message = change.post(thread, event_type, kind, recipient, said, in_reply_to=parent)
            transitions.notify(
                change, thread, recipient, [interrupted], "It went back to work: stop its review."
            )
            by_holder = transitions.holds(change, thread)
            if by_holder:
                transitions.renew(change, thread)
            result = transitions.written(change, thread, message, by_holder)
        elif result.message.in_reply_to:
            parent = change.message_head(thread, result.message.in_reply_to)
        if kind == "answer":
            is_question = parent is not None and parent["kind"] == "question"
            result.question = change.whole(parent) if parent and is_question else None
        return result

    context.store.expect(
        threads_query([thread_id]),
        *key_queries(sender, "", said.idempotency_key),
        *([_unanswered_query(thread_id)] if kind == "answer" and not in_reply_to else []),
    )
    return context.write(add, sender=sender)


def _unanswered_query(thread_id: str, before: int = 2**62) -> Query:
    return messages_query(_LAST_UNANSWERED, (thread_id, before))


def _latest_unanswered(view: View, thread: ThreadRow) -> Row | None:
    query = _unanswered_query(thread.thread_id)
    while rows := view.all(*query):
        question = rows[0]
        author, before = question["from_agent"], question["event_id"]
        query = _unanswered_query(thread.thread_id, before)
        if author == view.agent and question["to_agent"] != author:
            continue
        # What a former holder asked must not draw the answer away from the one who has the work now.
        abandoned = thread.holder not in (None, author) and before < (thread.claim_event_id or 0)
        if author == thread.created_by or not abandoned:
            return question
    return None


def _other_party(view: View, thread: ThreadRow, parent: Row | None) -> str | None:
    if parent is not None and parent["kind"] == "question":
        return str(parent["from_agent"])
    if view.agent == thread.assigned_to or (thread.step != "work" and view.agent != thread.created_by):
        return thread.created_by
    return thread.author if thread.step == "land" else thread.assigned_to


def _changes_the_work(view: View, thread: ThreadRow, kind: str, to: str | None, parent: Row | None) -> bool:
    """Whether a message on a thread that was handed in is an instruction for its worker."""
    is_instruction = kind == "control" or (kind == "answer" and not (parent and parent["kind"] == "question"))
    is_remark = view.agent != thread.created_by and view.agent in (thread.assigned_to, thread.author)
    return is_instruction and to in (None, thread.author) and not is_remark


def _return_to_work(change: Change, thread: ThreadRow) -> str | None:
    """It costs no round. Returns the reviewer who had it, or was called for it."""
    from inbox._core.steps import enter

    transitions.refuse_while_landing(thread)
    reviewer = thread.assigned_to if thread.step == "review" else None
    enter(change, thread, "work")
    return reviewer


def broadcast(
    context: Context, *, run: str | None = None, **content: Unpack[ContentArguments]
) -> BroadcastResult:
    """Send one instruction to every held thread, or to those of `run`."""
    context.named()
    run, said = values.optional_label(run, "run"), gather(content)

    def tell(change: Change) -> BroadcastResult:
        if run is not None:
            transitions.require_run(change, run)
        if replayed := replay_many(change, said, ["broadcast", run]):
            return replayed
        in_run = ("", ()) if run is None else (" AND run_id = ?", (run,))
        threads = change.threads(
            f"SELECT * FROM threads WHERE stage IN ({marks(HELD)}) AND step = 'work'{in_run[0]}",
            (*HELD, *in_run[1]),
        )
        threads.sort(key=lambda thread: thread.seq)
        messages = [change.post(thread, "broadcast", "control", thread.holder, said) for thread in threads]
        if not threads:
            change.warn("nobody_reached", "no thread is held, so nobody got the message")
        return BroadcastResult(threads=change.records(threads), messages=messages)

    return context.write(tell)

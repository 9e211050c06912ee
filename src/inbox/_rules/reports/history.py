"""One thread: its conversation, its attempts and the threads around it."""

from __future__ import annotations

from inbox._core import dependencies
from inbox._core.context import Context
from inbox._core.rows import ThreadRow, View
from inbox._input import values
from inbox._model import Message, Record, Thread
from inbox._rules.reports.attempts import Attempt, attempts

_MOST_RELATED = 50
_REPORTS = ("done", "failed", "retry", "handed_in")


class Entry(Record):
    """A message with the type of its `event`. `skipped` counts the messages left out just before it.

    `is_output` says that a runner made its body of what a command printed.
    """

    message: Message
    event: str
    skipped: int
    is_output: bool


class Conversation(Record):
    """`entries` has the opening task and the latest messages. `work_pool` is where the work came from."""

    thread: Thread
    entries: list[Entry]
    open_questions: list[Message]
    work_pool: str | None


class Related(Record):
    """The first few of `count` threads."""

    threads: list[Thread]
    count: int


class Relations(Record):
    """`stranded` could never start if this thread were cancelled. `causes` keep it from ever starting."""

    dependencies: Related
    dependents: Related
    stranded: Related
    causes: Related
    attempts: list[Attempt]


def conversation(
    context: Context, thread: str, last: int, cut_after: int, message: str | None = None
) -> Conversation:
    """Return the first and the `last` messages, and `message` with its answers wherever that stands.

    Bodies come with at most one character more than `cut_after`.
    """
    thread_id, wanted = values.label(thread, "the thread's id"), values.optional_label(message, "the message")
    last, cut_after = values.count(last, "last"), values.count(cut_after, "cut_after")

    def look(view: View) -> Conversation:
        row = view.thread(thread_id)
        record = view.record(row)
        heads = view.all(
            "SELECT m.event_id, m.message_id, m.in_reply_to, m.awaited, e.type FROM messages m "
            "JOIN events e ON e.event_id = m.event_id WHERE m.thread_id = ? ORDER BY m.event_id",
            (thread_id,),
        )
        shown = [
            at
            for at, head in enumerate(heads)
            if at == 0
            or at >= len(heads) - last
            or (wanted and wanted in (head["message_id"], head["in_reply_to"]))
        ]
        messages = view.messages_at([heads[at]["event_id"] for at in shown], cut_after)
        entries = [
            Entry(
                message=each,
                event=heads[at]["type"],
                skipped=at - before - 1,
                is_output=heads[at]["type"] in _REPORTS
                and _ran_a_plain_command(row, record, each.from_agent),
            )
            for each, at, before in zip(messages, shown, [-1, *shown], strict=False)
        ]
        return Conversation(
            thread=record,
            entries=entries,
            open_questions=view.messages_at(
                [head["event_id"] for head in heads if head["awaited"]], cut_after
            ),
            work_pool=_work_pool(row),
        )

    return context.read(look)


def _ran_a_plain_command(row: ThreadRow, thread: Thread, sender: str) -> bool:
    """A coding agent, which reports tokens, writes Markdown. Any other command of a runner just prints."""
    is_runner = bool(row.by_runner) or sender.startswith("runner-")
    return is_runner and not (thread.usage and thread.usage.output_tokens)


def _work_pool(thread: ThreadRow) -> str | None:
    if thread.work_queue is None:
        return thread.pool
    kind, _, name = thread.work_queue.partition(":")
    return name if kind == "pool" else None


def relations(context: Context, thread: str) -> Relations:
    """Return the threads on either side of this one, and the attempts at it."""
    thread_id = values.label(thread, "the thread's id")

    def look(view: View) -> Relations:
        row = view.thread(thread_id)
        downstream = dependencies.downstream(view, row)
        return Relations(
            dependencies=_related(view, dependencies.needed_by(view, row)),
            dependents=_related(view, downstream.get(thread_id, [])),
            stranded=_related(view, _stranded(thread_id, downstream)),
            causes=_related(view, _causes(view, row)),
            attempts=attempts(view, [thread_id])[thread_id],
        )

    return context.read(look)


def _related(view: View, threads: list[ThreadRow]) -> Related:
    return Related(threads=view.records(threads[:_MOST_RELATED]), count=len(threads))


def _stranded(thread_id: str, downstream: dict[str, list[ThreadRow]]) -> list[ThreadRow]:
    """Only pending threads pass it on: one that has started no longer waits for its dependencies."""
    found: dict[str, ThreadRow] = {}
    todo = [thread_id]
    while todo:
        for dependent in downstream.get(todo.pop(), []):
            if dependent.stage == "waiting" and dependent.thread_id not in found:
                found[dependent.thread_id] = dependent
                todo.append(dependent.thread_id)
    return sorted(found.values(), key=lambda each: each.seq)


def _causes(view: View, thread: ThreadRow) -> list[ThreadRow]:
    if thread.stage != "stuck":
        return []
    return view.threads(
        "WITH RECURSIVE needed (thread_id) AS (SELECT depends_on FROM dependencies WHERE thread_id = ? "
        "UNION SELECT d.depends_on FROM needed n JOIN threads t ON t.thread_id = n.thread_id "
        "JOIN dependencies d ON d.thread_id = n.thread_id WHERE t.stage = 'stuck') "
        "SELECT t.* FROM needed n JOIN threads t ON t.thread_id = n.thread_id "
        "WHERE t.stage = 'failed' OR t.stage = 'cancelled' ORDER BY t.seq",
        (thread.thread_id,),
    )

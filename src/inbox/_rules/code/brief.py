"""A runner's brief, as an outline first and then a few messages at a time, so that none is too large."""

from __future__ import annotations

from inbox._core import cursors
from inbox._core.budget import cut
from inbox._core.context import Context
from inbox._core.rows import ThreadRow, status_of
from inbox._core.tasks import IS_TASK, run_of, task_of
from inbox._core.view import View
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._model import SYSTEM, Message, Record, Thread
from inbox._rules.code.split import parts_left
from inbox._rules.code.verdict import criteria_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._store import Row

_MOST_OTHERS = 50
_FAILURES = ("retry", "expired", "failed")
# Events whose message asks nothing of the worker.
_BOOKKEEPING = ("notice", "review_wanted", "released", "given_back", "ready", "cannot_start", "reassigned")
_SIZE = "COALESCE(length(m.body) + length(m.payload) + length(m.summary), 0) AS size"


class BriefEntry(Record):
    """A message, by its part in the brief.

    `role` is `task`, `reopened`, `handed_in` (the work under review), `returned` (why the work came back),
    `asked` (the lander's question to a reviewer), `new` (unseen, and since the claim),
    `failure`, `progress`, `talk`, or `aside` for what needs no reading.
    """

    event_id: int
    type: str
    role: str
    size: int


class Needed(Record):
    """A dependency, with the event of its result if it has one."""

    thread_id: str
    subject: str
    key: str | None
    event_id: int | None
    size: int


class Sibling(Record):
    key: str | None
    subject: str
    status: str


class Surroundings(Record):
    """What the plan says around a task, and the checks that judge it.

    `others` are the nearest in the plan.
    """

    role: str
    source: str | None
    goal: str | None
    criteria: list[str]
    context: list[str]
    check: str | None
    run_check: str | None
    others: list[Sibling]
    more_others: bool
    # Into how many parts the task may split itself.
    parts_left: int


class Outline(Record):
    surroundings: Surroundings
    thread: Thread
    entries: list[BriefEntry]
    dependencies: list[Needed]
    last_event_id: int


def brief_outline(context: Context, thread: str) -> Outline:
    """What the brief holds. The caller's messages on the thread count as read once this is delivered."""
    thread_id = values.label(thread, "thread")

    def look(view: View) -> Outline:
        thread = view.thread(thread_id)
        unread = cursors.unread_heads(view, thread)
        view.mark_read(unread)
        new = {row["event_id"] for row in unread if row["event_id"] > (thread.claim_event_id or 0)}
        needed = view.all(
            f"SELECT t.thread_id, t.subject, t.task_key AS key, m.event_id, {_SIZE} FROM dependencies d "
            "JOIN threads t ON t.thread_id = d.depends_on "
            "LEFT JOIN messages m ON m.event_id = t.result_event_id "
            "WHERE d.thread_id = ? ORDER BY d.position",
            (thread_id,),
        )
        return Outline(
            thread=view.record(thread),
            surroundings=_surroundings(view, thread, context.sees_everything),
            entries=_entries(view, thread, new),
            dependencies=[Needed(**row) for row in needed],
            last_event_id=view.last_event_id,
        )

    return context.read(look)


def _surroundings(view: View, thread: ThreadRow, sees_everything: bool) -> Surroundings:
    task, run = task_of(view, thread.thread_id), run_of(view, thread.run_id) or {}
    query = (
        "SELECT seq, task_key, substr(subject, 1, 200) AS subject, stage FROM threads t "
        f"WHERE run_id = ? AND seq <> ? AND {IS_TASK} AND (? = 1 OR pool || '' = ? OR work_queue || '' = ?) "
        "ORDER BY abs(seq - ?) LIMIT ?"
    )
    given = (int(sees_everything), thread.pool, thread.work_queue, thread.seq, _MOST_OTHERS + 1)
    rows = view.all(query, (thread.run_id, thread.seq, *given)) if run and task["role"] != "verify" else []
    criteria = run["criteria"].split("\n") if run.get("criteria") else []
    return Surroundings(
        role=task["role"],
        source=task["source"] or run.get("source"),
        goal=run.get("goal"),
        criteria=criteria_of(view, run["name"]) if run and task["role"] == "verify" else criteria,
        context=[each for each in (run.get("context"), task["context"]) if each],
        check=task["check_command"],
        run_check=run.get("check_command"),
        others=[
            Sibling(key=row["task_key"], subject=row["subject"], status=status_of(row["stage"]))
            for row in sorted(rows[:_MOST_OTHERS], key=lambda row: row["seq"])
        ],
        more_others=len(rows) > _MOST_OTHERS,
        parts_left=parts_left(view, thread) if task["role"] == "work" else 0,
    )


def _entries(view: View, thread: ThreadRow, new: set[int]) -> list[BriefEntry]:
    entries: list[BriefEntry] = []
    task = handed_in = None
    for row in view.all(
        f"SELECT m.event_id, e.type, m.kind, m.from_agent, m.to_agent, length(m.body) AS has_body, {_SIZE} "
        "FROM messages m JOIN events e ON e.event_id = m.event_id WHERE m.thread_id = ? ORDER BY m.event_id",
        (thread.thread_id,),
    ):
        # A notice to someone else, such as "stop work" to the former holder, must not be taken for an order.
        if row["type"] == "notice" and row["to_agent"] != thread.assigned_to:
            continue
        if row["type"] == "rewritten" and task:
            task.event_id, task.size = row["event_id"], row["size"]
            continue
        entry = BriefEntry(
            event_id=row["event_id"], type=row["type"], role=_role(thread, row, new), size=row["size"]
        )
        if row["kind"] == "task":
            entry.role = "reopened" if task else "task"
            task = entry
            for earlier in entries:
                earlier.role = "talk" if earlier.role == "returned" else earlier.role
        elif row["type"] == "handed_in":
            handed_in = entry
        elif row["type"] == "done" and handed_in:
            handed_in.role = "aside"  # the result repeats it
        entries.append(entry)
    return entries


def _role(thread: ThreadRow, row: Row, new: set[int]) -> str:
    handed_in, event_id = thread.handin_event_id or 0, row["event_id"]
    if event_id in new:
        return "new"
    if row["type"] == "handed_in":
        return "handed_in" if event_id == handed_in and thread.step == "review" else "talk"
    if (
        row["type"] == "review_wanted"
        and thread.step == "review"
        and event_id > handed_in
        and row["has_body"]
    ):
        return "asked"
    if row["type"] in _FAILURES:
        return "failure" if event_id > handed_in else "aside"
    if row["type"] in _BOOKKEEPING or row["type"].startswith("finished"):
        return "talk" if row["type"] in ("notice", "reassigned", "released") else "aside"
    if thread.step == "work" and 0 < handed_in < event_id and row["kind"] in ("control", "answer"):
        return "returned"
    if row["kind"] == "progress":
        return "progress"
    return "aside" if row["from_agent"] == SYSTEM and not handed_in else "talk"


def brief_messages(
    context: Context, thread: str, event_ids: list[int], cut_after: int | None = None
) -> list[Message]:
    """The thread's messages and its dependencies' results, each cut to `cut_after` bytes if that is given."""
    thread_id = values.label(thread, "thread")
    wanted = [values.count(each, "event_ids", 1, 2**63 - 1) for each in event_ids]
    room = None if cut_after is None else values.count(cut_after, "cut_after")

    def look(view: View) -> list[Message]:
        owners = view.all_in("SELECT thread_id, kind FROM messages WHERE event_id IN ({})", list(set(wanted)))
        needed = view.all("SELECT depends_on FROM dependencies WHERE thread_id = ?", (thread_id,))
        results = {(row["depends_on"], "result") for row in needed}
        allowed = [row for row in owners if row["thread_id"] == thread_id or tuple(row.values()) in results]
        if len(allowed) < len(set(wanted)):
            raise InvalidInput(f"not all of those messages are in the brief of {thread_id}", "Get it again.")
        messages = view.messages_within(wanted, room)
        for message in messages if room else ():
            cut(message, room or 0)
        return messages

    return context.read(look)

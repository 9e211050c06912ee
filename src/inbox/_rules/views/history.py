"""One thread: its conversation, its attempts and the threads around it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inbox._core import dependencies, findings
from inbox._core.context import Context
from inbox._core.rows import ThreadRow, queue_parts
from inbox._core.tasks import run_of, task_of
from inbox._core.view import View
from inbox._input import values
from inbox._model import CLOSED, SYSTEM, Message, Record, Thread
from inbox._results import Check, Finding
from inbox._rules.code import checks, revert
from inbox._rules.views.attempts import Tenure, attempts
from inbox._rules.views.costs import Cost, cost
from inbox._rules.views.hold_ups import shown

if TYPE_CHECKING:
    from inbox._store import Row

_MOST_RELATED = 50
_MOST_REMARKS = 3
_LINES_OF_A_FAILURE = 80
# The events by which a lander sends a thread back.
LANDING_RETURNS = ("conflict", "check_failed", "stacked")
_RETURNED_AT = {"rejected": "review", **dict.fromkeys(LANDING_RETURNS, "land")}


class Entry(Record):
    """A message with the type of its `event`. `skipped` counts the messages left out just before it."""

    message: Message
    event: str
    skipped: int


class Conversation(Record):
    """`entries` has the opening task and the latest messages. `work_pool` is where the work came from.

    Under review, `hand_in` is the result and `task` what it answers. `remarks` say why it was reworked.
    `check` is the command that it was seen to pass, and `referral` who passed the review on, and why.
    `failure` is that of the earlier tests, with its last lines. `goal` is what a planner plans for.
    `step` is the one that the thread is at, or at which it failed.
    """

    thread: Thread
    entries: list[Entry]
    open_questions: list[Message]
    work_pool: str | None
    task: Entry | None
    hand_in: Entry | None
    remarks: list[Entry]
    may_review: bool
    step: str
    check: str | None
    referral: Entry | None
    role: str
    goal: str | None
    findings: list[Finding]
    failure: Check | None
    was_judged: bool
    may_revert: bool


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
    reverts: Related
    # What lands those, unless a live run will.
    revert_command: str | None
    attempts: list[Tenure]
    # Of its run if it has one, since that is what a budget counts.
    cost: Cost | None
    has_log: bool
    checks: list[Check]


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
        in_review = row.step == "review" and row.status not in CLOSED
        heads = view.all(
            "SELECT m.event_id, m.message_id, m.in_reply_to, m.awaited, m.instruction, m.to_agent, e.type "
            "FROM messages m JOIN events e ON e.event_id = m.event_id "
            "WHERE m.thread_id = ? ORDER BY m.event_id",
            (thread_id,),
        )
        on_page = [
            at
            for at, head in enumerate(heads)
            if at == 0
            or at >= len(heads) - last
            or (wanted and wanted in (head["message_id"], head["in_reply_to"]))
        ]

        def entries(places: list[int]) -> list[Entry]:
            messages = view.messages_at([heads[at]["event_id"] for at in places], cut_after)
            return [
                Entry(message=each, event=heads[at]["type"], skipped=at - before - 1)
                for each, at, before in zip(messages, places, [-1, *places], strict=False)
            ]

        def latest(*events: str, after: int | None = None) -> Entry | None:
            places = [at for at, head in enumerate(heads) if head["type"] in events]
            return next(
                iter(entries([at for at in places[-1:] if heads[at]["event_id"] > (after or 0)])), None
            )

        role, found = task_of(view, thread_id)["role"], findings.standing(view, [thread_id])
        # A lander's findings say why it asks. An older release recorded none, and only its message does.
        is_unexplained = not found and (row.approved_by or not row.review_queue)
        referrals = ("escalated", "review_wanted") if is_unexplained else ("escalated",)

        return Conversation(
            thread=shown(view, [row])[0],
            entries=entries(on_page),
            open_questions=view.messages_at(
                [head["event_id"] for head in heads if head["awaited"]], cut_after
            ),
            work_pool=_work_pool(row),
            task=latest("sent", "rewritten") if in_review else None,
            hand_in=latest("handed_in") if in_review else None,
            remarks=entries(_reasons_for_rework(heads, row)) if in_review else [],
            may_review=in_review and view.agent in {row.created_by, row.assigned_to} - {row.author, None},
            step=_step_reached(view, row),
            check=_check_passed(view, row) if in_review else None,
            referral=latest(*referrals, after=row.handin_event_id) if in_review else None,
            role=role,
            goal=(run_of(view, row.run_id) or {}).get("goal") if role == "plan" else None,
            findings=found,
            failure=_failure_to_judge(view, found) if in_review else None,
            may_revert=row.status == "done" and revert.may_revert(view, row),
            was_judged=any(head["type"] in ("approved", "rejected") for head in heads),
        )

    return context.read(look)


def _failure_to_judge(view: View, found: list[Finding]) -> Check | None:
    asked = [each.check_id for each in found if each.check_id and findings.is_unanswered(each)][:1]
    for check in checks.checks_where(view, "check_id = ?", asked) if asked else ():
        output = view.all("SELECT output FROM checks WHERE check_id = ?", asked)[0]["output"]
        check.output = "".join(output.splitlines(keepends=True)[-_LINES_OF_A_FAILURE:])
        return check
    return None


def _reasons_for_rework(heads: list[Row], thread: ThreadRow) -> list[int]:
    """Return the places of what the worker was told between the last two hand-ins."""
    hand_ins = [at for at, head in enumerate(heads) if head["type"] == "handed_in"][-2:]
    return [
        at
        for at in (range(*hand_ins) if len(hand_ins) == 2 else ())
        if heads[at]["type"] in (*_RETURNED_AT, "reopened")
        or (
            heads[at]["type"] in ("message", "replied", "broadcast")
            and heads[at]["instruction"]
            and heads[at]["to_agent"] != thread.created_by
        )
    ][-_MOST_REMARKS:]


def _step_reached(view: View, thread: ThreadRow) -> str:
    """Sending a thread back puts it at work, even when that was its last round and so fails it."""
    if thread.status != "failed":
        return thread.step
    query = (
        "SELECT type, agent FROM events WHERE thread_id = ? AND event_id <= ? ORDER BY event_id DESC LIMIT 2"
    )
    result, cause = view.all(query, (thread.thread_id, thread.result_event_id))
    return _RETURNED_AT.get(cause["type"], thread.step) if result["agent"] == SYSTEM else thread.step


def _check_passed(view: View, thread: ThreadRow) -> str | None:
    """Only a record tells, since a runner leaves the run's check to the lander, which comes after review."""
    since_its_claim = (
        "created_at >= (SELECT MAX(created_at) FROM events "
        "WHERE thread_id = ? AND type = 'claimed' AND agent = ? AND event_id < ?)"
    )
    where = f"{checks.OF_THREAD} AND kind IN ('work', 'land') AND {since_its_claim}"
    given = (thread.thread_id, thread.thread_id, thread.author, thread.handin_event_id)
    latest = checks.checks_where(view, where, given, 1)
    return next((each.command for each in latest if each.has_passed), None)


def _work_pool(thread: ThreadRow) -> str | None:
    return queue_parts(thread.work_queue)[1] if thread.work_queue else thread.pool


def relations(context: Context, thread: str) -> Relations:
    """Return the threads on either side of this one, and the attempts at it."""
    thread_id = values.label(thread, "the thread's id")

    def look(view: View) -> Relations:
        row = view.thread(thread_id)
        downstream = dependencies.downstream(view, row)
        reverts = revert.reverts_of(view, row)
        unlanded = [each for each in reverts if each.status != "done"]
        return Relations(
            dependencies=related(view, dependencies.needed_by(view, row)),
            dependents=related(view, downstream.get(thread_id, [])),
            stranded=related(view, _stranded(thread_id, downstream)),
            causes=related(view, _causes(view, row)),
            reverts=related(view, reverts),
            revert_command=revert.landing_command(view, unlanded[0]) if unlanded else None,
            attempts=attempts(view, [thread_id])[thread_id],
            cost=cost(view, "run_id", row.run_id) if row.run_id else cost(view, "thread_id", thread_id),
            has_log=bool(
                view.one("SELECT 1 AS found FROM attempts WHERE thread_id = ? LIMIT 1", (thread_id,))
            ),
            checks=checks.of_thread(view, thread_id),
        )

    return context.read(look)


def related(view: View, threads: list[ThreadRow]) -> Related:
    return Related(threads=shown(view, threads[:_MOST_RELATED]), count=len(threads))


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

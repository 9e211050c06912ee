"""What a task's tests and its own check showed has to hold on the finished run, and not only as it lands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inbox._core import findings, steps, terms
from inbox._core.change import Change, insert_statement
from inbox._core.context import Context
from inbox._core.rows import LIVE, queue_name
from inbox._core.tasks import IS_RECHECK, MERGED, WITH_NEEDED, WITHDRAWN, free_key, run_of, set_task
from inbox._core.view import View
from inbox._input import values
from inbox._input.content import note
from inbox._input.task import Task
from inbox._model import MAX_BODY_BYTES, SYSTEM, Git, Record
from inbox._rules.code.runs import LAST_LANDED
from inbox._rules.mail.send import open_thread

if TYPE_CHECKING:
    from inbox._store import Row

_SUBJECT_BYTES = 200
_TASKS = """SELECT t.*, k.check_command, COALESCE(t.landed_commit, m.git_commit) AS head FROM threads t
    LEFT JOIN messages m ON m.event_id = t.result_event_id LEFT JOIN tasks k ON k.thread_id = t.thread_id"""
_FINISHED = f"""{_TASKS} WHERE t.run_id = ? AND t.stage = 'done' AND t.land_branch IS NOT NULL
    AND NOT {IS_RECHECK} AND NOT {WITHDRAWN} AND NOT {MERGED} ORDER BY t.result_event_id"""
_LEAVING = f"""t.thread_id IN (SELECT v.parent_id FROM tasks v JOIN threads y ON y.thread_id = v.thread_id
    WHERE y.run_id = t.run_id AND v.role = 'revert' AND y.{LIVE})"""
_LANDINGS = f"""SELECT t.thread_id, t.task_key, t.land_branch, t.landed_commit,
    CASE WHEN k.role = 'revert' THEN 1 WHEN {WITHDRAWN} OR {_LEAVING} THEN 0 ELSE 1 END AS is_wanted
    FROM threads t LEFT JOIN tasks k ON k.thread_id = t.thread_id
    WHERE t.run_id = ? AND t.stage = 'done' AND t.landed_commit IS NOT NULL AND NOT {MERGED}
    ORDER BY t.result_event_id"""
_BUILT_ON = f"""{WITH_NEEDED} {_TASKS} JOIN needed n ON n.thread_id = t.thread_id
    WHERE t.run_id = ? AND t.stage = 'done' AND t.land_branch IS NULL ORDER BY t.result_event_id"""
# Only a pool's dependent is sure to meet a runner, which judges it.
_IS_BUILT_ON = """SELECT 1 AS found FROM dependencies d JOIN threads t ON t.thread_id = d.thread_id
    WHERE d.depends_on = ? AND t.run_id = ? AND t.land_branch IS NULL AND t.result_event_id IS NULL
    AND t.pool IS NOT NULL AND t.stage <> 'stuck' LIMIT 1"""
# The tasks and commands of the failures that someone has accepted, or whose mending was reverted.
_DROPPED = f"""SELECT o.thread_id, c.command, c.kind FROM threads t
    JOIN findings a ON a.thread_id = t.thread_id
    JOIN checked own ON own.thread_id = t.thread_id JOIN checks c ON c.check_id = own.check_id
    JOIN checked o ON o.check_id = c.check_id
    WHERE t.run_id = ? AND t.stage = 'done' AND a.kind = 'check_lapsed' AND c.is_trusted = 1
    AND c.kind IN ('recheck', 'canary') AND (a.allowed_by IS NOT NULL OR {WITHDRAWN}) ORDER BY c.command"""
_ASKED = f"SELECT thread_id, result_event_id FROM threads t WHERE run_id = ? AND {IS_RECHECK}"
_FOR_AN_AGENT = (
    "If that is a fault, find the change that caused it, with git log. Make the check hold again, with any "
    "tests and scripts as they were. Keep what the later tasks were for, and bring back nothing that was "
    "reverted. If both cannot hold, ask. For the output, see: inbox show"
)


class FinishedTask(Record):
    """A task that is done. `commit` is the code as it was then, and is its own if it `has_changes`."""

    thread_id: str
    key: str | None
    # Where it has landed, if it has.
    branch: str | None
    commit: str | None
    has_changes: bool
    own_check: str | None
    # Whether someone has let it change protected files, and what the tests expect.
    edits_allowed: bool
    tests_allowed: bool
    # The commands that need not pass any more for its sake.
    dropped: list[str]
    # Whether someone has accepted that, since this task, the check passes whatever the tests say.
    canary_dropped: bool


class LandedCommit(Record):
    """A commit of a task, a repair or a revert. One that has been or is being reverted is not wanted."""

    thread_id: str
    key: str | None
    branch: str
    commit: str
    is_wanted: bool

    def name_in(self, run: str) -> str:
        """As a command takes it."""
        return f"{run}/{self.key}" if self.key else self.thread_id


class FinishedWork(Record):
    """`last` is the commit that the run landed last."""

    tasks: list[FinishedTask]
    landings: list[LandedCommit]
    last: str | None


def finished_tasks(context: Context, run: str) -> FinishedWork:
    run = values.label(run, "run")

    def look(view: View) -> FinishedWork:
        tasks = _records(view, run, view.all(_FINISHED, (run,)))
        landings = [
            LandedCommit(
                thread_id=row["thread_id"],
                key=row["task_key"],
                branch=row["land_branch"],
                commit=row["landed_commit"],
                is_wanted=bool(row["is_wanted"]),
            )
            for row in view.all(_LANDINGS, (run,))
        ]
        last = (view.one(LAST_LANDED, (run,)) or {}).get("landed_commit")
        return FinishedWork(tasks=tasks, landings=landings, last=last)

    return context.read(look)


def built_on(context: Context, thread: str) -> list[FinishedTask] | None:
    """In an `inbox run`, the tasks whose work a task that does not land builds on, at any remove.

    None if its own branch is not where that work ends up, as when another task is going to build on it.
    """
    thread_id = values.label(thread, "thread")

    def look(view: View) -> list[FinishedTask] | None:
        own = view.thread(thread_id)
        if own.land_branch or not (own.run_id and (run_of(view, own.run_id) or {}).get("pool")):
            return None
        given = (own.thread_id, own.run_id)
        return (
            None if view.one(_IS_BUILT_ON, given) else _records(view, own.run_id, view.all(_BUILT_ON, given))
        )

    return context.read(look)


def _records(view: View, run: str, rows: list[Row]) -> list[FinishedTask]:
    dropped: dict[str, list[str]] = {}
    canaries = set()
    for row in view.all(_DROPPED, (run,)):
        if row["kind"] == "canary":
            canaries.add(row["thread_id"])
        else:
            dropped.setdefault(row["thread_id"], []).append(row["command"])
    found = findings.standing(view, [row["thread_id"] for row in rows])
    allowed = {(each.thread_id, each.kind) for each in found if each.allowed_by}
    return [
        FinishedTask(
            thread_id=row["thread_id"],
            key=row["task_key"],
            branch=row["land_branch"],
            commit=row["head"],
            has_changes=bool(
                row["landed_commit"] if row["land_branch"] else row["head"] != row["base_commit"]
            ),
            own_check=row["check_command"],
            edits_allowed=(row["thread_id"], "protected") in allowed,
            tests_allowed=(row["thread_id"], "tests_changed") in allowed,
            dropped=dropped.get(row["thread_id"], []),
            canary_dropped=row["thread_id"] in canaries,
        )
        for row in rows
    ]


def open_recheck(
    context: Context,
    thread: str,
    *,
    check_ids: list[str],
    commit: str,
    summary: str,
    question: str,
    pool: str,
    own_check: str | None,
    since: str | None,
) -> str:
    """Ask about checks that fail on `commit`, the first of them this thread's. Returns the new thread's id.

    Its diff is what has landed `since` a commit. If the answer is no, it goes to `pool` to be mended.
    A run's later rechecks are for the creator, so that agents cannot go round for ever.
    """
    context.named()
    thread_id, check_ids = values.label(thread, "thread"), values.labels(check_ids, "check_ids")
    commit, asked = values.commit(commit), note(values.text(summary, "summary", MAX_BODY_BYTES))
    base = values.commit(since or commit)
    asked.body, asked.is_printed = values.text(question, "question", MAX_BODY_BYTES), True

    def write(change: Change) -> str:
        lapsed = change.thread(thread_id)
        earlier = change.all(_ASKED, (lapsed.run_id,))
        if still_open := [row for row in earlier if not row["result_event_id"]]:
            return str(still_open[0]["thread_id"])
        # The repository's hooks are known to take a subject that begins so.
        subject = f"{values.clipped(lapsed.subject, _SUBJECT_BYTES)} (recheck)"
        words = {"summary": subject, "body": f"{asked.summary} {_FOR_AN_AGENT}"}
        task = Task(words, pool=pool, run=lapsed.run_id, check=own_check)
        thread = open_thread(change, task, run_of(change, lapsed.run_id))[0]
        thread.task_key = free_key(change, lapsed.run_id, "recheck")
        # The question itself spends the first round.
        terms.set_terms(thread, {**terms.present_terms(lapsed), "max_rounds": lapsed.max_rounds + 1})
        set_task(change, thread.thread_id, check_command=task.check, own_terms="land_branch,max_rounds")
        first_check = next(iter(check_ids), None)
        findings.add(change, thread.thread_id, commit, "check_lapsed", asked.summary, first_check)
        for each in change.all_in("SELECT check_id FROM checks WHERE check_id IN ({})", check_ids):
            change.run(*insert_statement("checked", {**each, "thread_id": thread.thread_id}))
        thread.author, thread.pinned_commit = SYSTEM, commit
        thread.base_commit = base
        said = note(asked.summary)
        said.git = Git(branch=None, commit=commit)
        change.post(thread, "handed_in", "progress", thread.created_by, said, SYSTEM)
        thread.handin_event_id = thread.last_event_id
        judge = findings.judge_of(change, thread, "check_lapsed")
        steps.ask(change, thread, queue_name(thread.created_by, None) if earlier else judge, asked)
        return thread.thread_id

    return context.write(write)

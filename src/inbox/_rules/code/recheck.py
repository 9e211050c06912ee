"""What a task's tests and its own check showed has to hold on the finished run, and not only as it lands."""

from __future__ import annotations

import itertools

from inbox._core import findings, steps, terms
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.rows import queue_name
from inbox._core.tasks import IS_RECHECK, MERGED, WITHDRAWN, has_key, run_of, set_task
from inbox._core.view import View
from inbox._input import values
from inbox._input.content import note
from inbox._input.task import Task
from inbox._model import MAX_BODY_BYTES, SYSTEM, Git, Record
from inbox._rules.code.checks import check_output
from inbox._rules.code.runs import LAST_LANDED
from inbox._rules.mail.send import open_thread

_FINISHED = f"""SELECT t.*, k.check_command, COALESCE(t.landed_commit, m.git_commit) AS head FROM threads t
    JOIN messages m ON m.event_id = t.result_event_id LEFT JOIN tasks k ON k.thread_id = t.thread_id
    WHERE t.run_id = ? AND t.stage = 'done' AND t.land_branch IS NOT NULL AND NOT {IS_RECHECK}
    AND NOT {WITHDRAWN} AND NOT {MERGED} ORDER BY t.result_event_id"""
_RECHECKS = """FROM threads t JOIN tasks k ON k.thread_id = t.thread_id
    JOIN findings a ON a.thread_id = t.thread_id WHERE t.run_id = ? AND a.kind = 'check_lapsed'"""
# Someone has said that it need not pass any more, or has reverted what mended it.
_DROPPED = f"""SELECT k.check_command, t.seq {_RECHECKS} AND t.stage = 'done'
    AND (a.allowed_by IS NOT NULL OR {WITHDRAWN}) ORDER BY t.seq"""
_ASKED = f"SELECT t.thread_id, t.result_event_id {_RECHECKS} AND k.check_command = ?"
_FOR_AN_AGENT = (
    "If that is a fault, find the later change that broke it, with git log, and make it pass again. Keep "
    "what the later tasks were for, and bring back nothing that was reverted. If both cannot hold, ask."
)


class Finished(Record):
    """A task that is done. `commit` is the branch as it was then, and is its own if it `has_landed`."""

    thread_id: str
    key: str | None
    branch: str
    commit: str | None
    has_landed: bool
    own_check: str | None
    # The commands that need not pass any more for its sake.
    dropped: list[str]


class Finishes(Record):
    """`last` is the commit that the run landed last."""

    tasks: list[Finished]
    last: str | None


def finished_tasks(context: Context, run: str) -> Finishes:
    run = values.label(run, "run")

    def look(view: View) -> Finishes:
        dropped = {row["check_command"]: row["seq"] for row in view.all(_DROPPED, (run,))}
        tasks = [
            Finished(
                thread_id=row["thread_id"],
                key=row["task_key"],
                branch=row["land_branch"],
                commit=row["head"],
                has_landed=bool(row["landed_commit"]),
                own_check=row["check_command"],
                dropped=[command for command, seq in dropped.items() if row["result_event_id"] < seq],
            )
            for row in view.all(_FINISHED, (run,))
        ]
        return Finishes(tasks=tasks, last=(view.one(LAST_LANDED, (run,)) or {}).get("landed_commit"))

    return context.read(look)


def open_recheck(
    context: Context, thread: str, check_id: str, commit: str, summary: str, question: str, pool: str
) -> str:
    """Ask about a check that fails on `commit`. If the answer is no, the same thread mends that, in `pool`.

    A second time, the question is the creator's, so that agents cannot go round for ever. Returns its id.
    """
    context.named()
    thread_id, check_id = values.label(thread, "thread"), values.label(check_id, "check_id")
    commit, asked = values.commit(commit), note(values.text(summary, "summary", MAX_BODY_BYTES))
    asked.body, asked.is_printed = values.text(question, "question", MAX_BODY_BYTES), True
    command = check_output(context, check_id).command

    def write(change: Change) -> str:
        lapsed = change.thread(thread_id)
        earlier = change.all(_ASKED, (lapsed.run_id, command))
        if still_open := [row for row in earlier if not row["result_event_id"]]:
            return str(still_open[0]["thread_id"])
        # The repository's hooks are known to take this subject.
        words = {"summary": lapsed.subject, "body": f"{asked.summary} {_FOR_AN_AGENT}"}
        task = Task(words, pool=pool, run=lapsed.run_id)
        thread = open_thread(change, task, run_of(change, lapsed.run_id))[0]
        keys = (f"recheck-{at}" for at in itertools.count(1))
        thread.task_key = next(each for each in keys if not has_key(change, lapsed.run_id, each))
        # The question itself spends the first round.
        terms.set_terms(thread, {**terms.present_terms(lapsed), "max_rounds": lapsed.max_rounds + 1})
        set_task(change, thread.thread_id, check_command=command, own_terms="land_branch,max_rounds")
        findings.add(change, thread.thread_id, commit, "check_lapsed", asked.summary, check_id)
        # So its diff is what has landed since.
        thread.author, thread.pinned_commit, thread.base_commit = (
            SYSTEM,
            commit,
            lapsed.landed_commit or commit,
        )
        said = note("A check had stopped passing")
        said.git = Git(branch=None, commit=commit)
        change.post(thread, "handed_in", "progress", thread.created_by, said, SYSTEM)
        thread.handin_event_id = thread.last_event_id
        creator = queue_name(thread.created_by, None)
        steps.ask(
            change, thread, creator if earlier else findings.judge_of(change, thread, "check_lapsed"), asked
        )
        return thread.thread_id

    return context.write(write)

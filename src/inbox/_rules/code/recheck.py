"""A task's own check has to hold on the finished run, and not only as that task lands."""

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
from inbox._rules.code.runs import LAST_LANDED
from inbox._rules.mail.send import open_thread

_WITH_CHECK = """FROM threads t JOIN tasks k ON k.thread_id = t.thread_id
    WHERE t.run_id = ? AND k.check_command IS NOT NULL"""
_DONE = f"""SELECT t.thread_id, t.task_key, t.land_branch, k.check_command {_WITH_CHECK}
    AND t.stage = 'done' AND t.land_branch IS NOT NULL AND NOT {WITHDRAWN} AND NOT {MERGED} ORDER BY t.seq"""
# Someone has said that it need not pass any more, or has reverted what mended it.
_DROPPED = f"""SELECT k.check_command {_WITH_CHECK} AND t.stage = 'done' AND {IS_RECHECK}
    AND (t.author = '{SYSTEM}' OR {WITHDRAWN})"""
_PASSED = """SELECT command, branch FROM checks WHERE run_id = ? AND verdict = 'passed' AND is_trusted = 1
    AND (kind = 'own' AND git_commit = ?
        OR kind = 'own_again' AND created_at >= (SELECT created_at FROM events WHERE event_id = ?))"""
_ASKED = f"SELECT t.thread_id, t.result_event_id {_WITH_CHECK} AND k.check_command = ? AND {IS_RECHECK}"
_FOR_AN_AGENT = (
    "If that is a fault, find the later change that broke it, with git log, and make it pass again. Keep "
    "what the later tasks were for, and bring back nothing that was reverted. If both cannot hold, ask."
)


class Due(Record):
    thread_id: str
    key: str | None
    branch: str
    command: str


def checks_due(context: Context, run: str) -> list[Due]:
    """The own checks of a run's finished tasks that have not passed since its last commit, each once."""
    run = values.label(run, "run")

    def look(view: View) -> list[Due]:
        if not (last := view.one(LAST_LANDED, (run,))):
            return []
        dropped = {row["check_command"] for row in view.all(_DROPPED, (run,))}
        passed = view.all(_PASSED, (run, last["landed_commit"], last["result_event_id"]))
        seen, due = {(row["command"], row["branch"]) for row in passed}, []
        for row in view.all(_DONE, (run,)):
            command, branch = row["check_command"], row["land_branch"]
            if command not in dropped and (command, branch) not in seen:
                seen.add((command, branch))
                due.append(
                    Due(thread_id=row["thread_id"], key=row["task_key"], branch=branch, command=command)
                )
        return due

    return context.read(look)


def open_recheck(
    context: Context, thread: str, command: str, commit: str, check_id: str, question: str
) -> None:
    """Ask about a task's check that fails on `commit`. If the answer is no, the same thread mends it.

    A second time, the question is the creator's, so that agents cannot go round for ever.
    """
    context.named()
    thread_id, commit, check_id = (
        values.label(thread, "thread"),
        values.commit(commit),
        values.label(check_id, "check_id"),
    )
    body = values.text(question, "question", MAX_BODY_BYTES)

    def write(change: Change) -> None:
        lapsed = change.thread(thread_id)
        run, name = run_of(change, lapsed.run_id), lapsed.task_key or thread_id
        earlier = change.all(_ASKED, (lapsed.run_id, command))
        if not all(row["result_event_id"] for row in earlier):
            return
        summary = f"The own check of {name} passed when that task was done, and fails at {commit[:12]}."
        # The repository's hooks are known to take this subject.
        words = {"summary": lapsed.subject, "body": f"{summary} {_FOR_AN_AGENT}"}
        task = Task(words, pool=run and run["pool"], run=lapsed.run_id, check=command)
        thread = open_thread(change, task, run)[0]
        keys = (f"recheck-{at}" for at in itertools.count(1))
        thread.task_key = next(each for each in keys if not has_key(change, lapsed.run_id, each))
        terms.set_terms(thread, terms.present_terms(lapsed))
        set_task(change, thread.thread_id, check_command=task.check, own_terms="land_branch")
        findings.add(change, thread.thread_id, commit, "check_lapsed", summary, check_id)
        judge = (
            queue_name(thread.created_by, None)
            if earlier
            else findings.judge_of(change, thread, "check_lapsed")
        )
        said, asked = note(f"The own check of {name} need not pass any more"), note(summary)
        said.git, asked.body, asked.is_printed = Git(branch=None, commit=commit), body, True
        thread.author, thread.pinned_commit, thread.base_commit = SYSTEM, commit, commit
        change.post(thread, "handed_in", "progress", thread.created_by, said, SYSTEM)
        thread.handin_event_id = thread.last_event_id
        steps.ask(change, thread, judge, asked)

    context.write(write)

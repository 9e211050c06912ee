"""`revert`: opens a thread that undoes a landed task, which is then withdrawn.

It needs no repository. The thread hands in the landed commit itself, and whoever takes it from there, a
lander or after a conflict a runner, makes the commit that undoes that one.
"""

from __future__ import annotations

import itertools

from inbox._core import dependencies, steps, terms, transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.rows import ThreadRow, queue_parts
from inbox._core.tasks import children_of, has_key, run_of, set_task, task_of, wholes_of, with_parts
from inbox._core.view import View
from inbox._errors import InvalidState
from inbox._input import values
from inbox._input.content import note
from inbox._input.task import Task
from inbox._model import CLOSED, MAX_SUMMARY_BYTES, Git, Result, Thread
from inbox._rules.code import following, runs
from inbox._rules.mail.send import open_thread
from inbox._wording import command, worded

_MOVED_THE_BRANCH = "SELECT 1 AS found FROM events WHERE thread_id = ? AND type = 'landing' AND event_id > ?"
_SUBJECT_BYTES = 200
_FOR_AN_AGENT = (
    "Remove what that commit added, its own tests too, and put back what it removed. Keep all that has "
    "landed since, and make it work without the task. Do not build the task again in another way. "
    "In a runner's clone the commit is undone already, apart from any conflicts. In those, the task's "
    "own lines are to go: do not keep both sides."
)


class RevertResult(Result):
    """`threads` has a revert for each commit of the task: several, if it was split."""

    threads: list[Thread]
    # What depends on the task, directly or not, and stays on the branch.
    landed_dependents: list[Thread]
    # Its open dependents. Those that nobody had started are cancelled.
    started_dependents: list[Thread]
    cancelled: list[Thread]
    # What lands the reverts. None while their run is live.
    command: str | None


def revert(context: Context, thread: str, *, reason: str | None = None) -> RevertResult:
    """Undo a landed task through the lander and its checks. No later start of its plan builds it again."""
    context.named()
    thread_id = values.label(thread, "thread")
    why = "" if reason is None else values.text(reason, "reason", MAX_SUMMARY_BYTES).strip()

    def write(change: Change) -> RevertResult:
        task = change.thread(thread_id)
        _require_done_work(change, task)
        family = list(with_parts(change, task))
        opened: list[ThreadRow] = []
        for each in _to_undo(change, family):
            opened.append(_open(change, each, why, after=opened[-1:]))
        # Whoever depends on a split task depends on each of its parts.
        own = [*family, *wholes_of(change, task)]
        direct = (other for each in own for other in dependencies.dependents_of(change, each))
        started, unstarted = [], []
        for each in dict.fromkeys(direct):
            if each in own or each.status in CLOSED:
                continue
            if following.is_started(change, each):
                started.append(each)
                summary = f"{task.name}, which this depends on, is being reverted. {why}".strip()
                transitions.notify(change, each, None, [each.holder], summary)
            else:
                unstarted.append(each)
        cancelled = hold_back(change, dict.fromkeys(unstarted, task.name))
        return RevertResult(
            threads=change.records(opened),
            landed_dependents=change.records(_landed_after(change, own)),
            started_dependents=change.records(started),
            cancelled=change.records(cancelled),
            command=landing_command(change, opened[0]),
        )

    return context.write(write)


def hold_back(change: Change, needs: dict[ThreadRow, str]) -> list[ThreadRow]:
    """Withdraw threads that would build on nothing, and all that wait for them. Returns those.

    Each maps to the reverted task that it needs.
    """
    needs, threads = dict(needs), list(needs)
    for thread in threads:
        for other in dependencies.dependents_of(change, thread):
            if other not in needs and not following.is_started(change, other):
                needs[other] = thread.name
                threads.append(other)
    for thread, name in needs.items():
        reopen = worded(command("reopen", thread=thread.name))
        summary = f"It depends on {name}, which is withdrawn. To build it all the same: {reopen}"
        change.log(thread, "withdrawn", f"Withdrawn with {name}")
        transitions.close(change, thread, "cancelled", note(summary))
    dependencies.spread(change, *needs)
    return threads


def undone_commit(view: View, thread: ThreadRow) -> str | None:
    """The commit that a revert takes back. Its task names it, since a thread that is reopened forgets it."""
    if task_of(view, thread.thread_id)["role"] != "revert":
        return None
    return str(view.heads("event_id = ?", (thread.seq,))[0]["git_commit"])


def may_revert(view: View, thread: ThreadRow) -> bool:
    try:
        _require_done_work(view, thread)
        return bool(_to_undo(view, list(with_parts(view, thread))))
    except InvalidState:
        return False


def reverts_of(view: View, thread: ThreadRow) -> list[ThreadRow]:
    """Those that have undone a task or its parts, or still may."""
    return [found for each in with_parts(view, thread) if (found := _revert_of(view, each))]


def _refusal(thread: ThreadRow, reason: str, what: str, hint: str) -> InvalidState:
    details = {"thread_id": thread.thread_id, "status": thread.status, "reason": reason}
    return InvalidState(f"{thread.name} {what}", hint, details)


def _require_done_work(view: View, thread: ThreadRow) -> None:
    if (task := task_of(view, thread.thread_id))["role"] == "revert":
        again = command("reopen", thread=view.thread(task["parent_id"]).name)
        stop = command("cancel", thread=thread.name)
        hint = f"To have the task built again: {again}" if thread.status in CLOSED else f"To stop it: {stop}"
        raise _refusal(thread, "is_revert", "is itself a revert", hint)
    if thread.status == "done":
        return
    hint = "There is nothing to take back."
    if parts := [each.name for each in with_parts(view, thread) if each.landed_commit]:
        hint = f"Its parts {', '.join(parts)} have. Revert each, as in: {command('revert', thread=parts[-1])}"
    elif thread.status not in CLOSED:
        hint = f"To keep it from landing: {command('cancel', thread=thread.name)}"
    raise _refusal(thread, "not_landed", f"is {thread.status}, and has not landed", hint)


def _to_undo(view: View, family: list[ThreadRow]) -> list[ThreadRow]:
    """Those of a task and its parts that have a commit of their own and no revert, the latest first."""
    task, landed = family[0], [each for each in family if each.landed_commit]
    if not landed:
        raise _refusal(task, "not_landed", "is done, but landed no change", "There is nothing to take back.")
    # A change that was there already has another's commit for its landed one.
    own = [each for each in landed if view.one(_MOVED_THE_BRANCH, (each.thread_id, each.handin_event_id))]
    if not own:
        raise _refusal(
            task,
            "no_commit",
            f"has no commit of its own: {landed[0].land_branch} had its change already",
            "Revert the task that made that change, or else the commit, with git revert.",
        )
    reverts = {each: _revert_of(view, each) for each in own}
    if left := [each for each in own if not reverts[each]]:
        return sorted(left, key=lambda each: -(each.result_event_id or 0))
    if under_way := next((each for each in reverts.values() if each and each.status != "done"), None):
        hint = f"See how that stands: {command('show', thread=under_way.name)}"
        if lands := landing_command(view, under_way):
            hint = f"To land that: {lands}"
        raise _refusal(task, "reverting", f"is already being reverted, by {under_way.name}", hint)
    hint = f"To have it built again: {command('reopen', thread=task.name)}"
    raise _refusal(task, "reverted", "is already reverted", hint)


def _revert_of(view: View, thread: ThreadRow) -> ThreadRow | None:
    """The one that has undone what it last landed, or still may."""
    for each in children_of(view, thread.thread_id, "revert"):
        if each.seq > (thread.result_event_id or 0) and each.standing() not in dependencies.NEVER_DONE:
            return each
    return None


def _open(change: Change, landed: ThreadRow, why: str, after: list[ThreadRow]) -> ThreadRow:
    commit, run = landed.landed_commit or "", run_of(change, landed.run_id)
    to, pool = (None, run["pool"]) if run and run["pool"] else queue_parts(landed.work_queue or "")
    account = f"Takes back {landed.name}, which landed as {commit[:12]}."
    body = f"{account} {why}".strip() + f"\n\n{_FOR_AN_AGENT}"
    words = {"summary": f'Revert "{values.clipped(landed.subject, _SUBJECT_BYTES)}"', "body": body}
    # It goes first, so that what waits to land is checked without the task.
    task = Task(words, to=to, pool=pool, run=landed.run_id, priority="high")
    task.content.git = Git(branch=None, commit=commit)
    thread = open_thread(change, task, run)[0]
    thread.task_key = _free_key(change, landed)
    terms.set_terms(thread, terms.present_terms(landed))
    set_task(change, thread.thread_id, role="revert", parent_id=landed.thread_id, own_terms="land_branch")
    # The caller's word stands for the review. An agent's rework gets the task's reviewer.
    thread.author, thread.pinned_commit = change.agent, commit
    steps.enter(change, thread, "land")
    thread.approved_by = change.agent if thread.review_queue else None
    result = note(account)
    result.body = why
    change.post(thread, "handed_in", "progress", thread.created_by, result)
    thread.handin_event_id = thread.last_event_id
    dependencies.replace(change, thread, after)
    transitions.settle_dependents(change, thread)
    return thread


def _free_key(view: View, landed: ThreadRow) -> str | None:
    if not landed.task_key:
        return None
    keys = (f"revert-{landed.task_key}" + f"-{at}" * (at > 1) for at in itertools.count(1))
    return next(each for each in keys if not has_key(view, landed.run_id, each))


def _landed_after(view: View, own: list[ThreadRow]) -> list[ThreadRow]:
    links = (others for each in own for others in dependencies.downstream(view, each).values())
    found = {each for others in links for each in others if each.landed_commit}.difference(own)
    return sorted((each for each in found if not _revert_of(view, each)), key=lambda each: each.seq)


def landing_command(view: View, thread: ThreadRow) -> str | None:
    run = run_of(view, thread.run_id) or {}
    if run.get("state") == runs.RUNNING and run["alive_until"] > view.now:
        return None
    has_terms = run.get("state", runs.PLANNED) != runs.PLANNED
    check = run.get("check_command") or (None if has_terms else "COMMAND")
    given = {"check": check, "no_check": not check or None, "push": run.get("push"), "until_idle": True}
    return str(run.get("command") or worded(command("land", branch=thread.land_branch, **given)))

"""A run's terms: where its tasks land and who reviews them, unless a task says otherwise."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inbox._core import findings, steps, transitions
from inbox._core.change import Change
from inbox._core.rows import ThreadRow, from_json, queue_name
from inbox._core.tasks import run_of, task_of
from inbox._input.content import Content, note
from inbox._input.task import Task
from inbox._model import CLOSED, DEFAULT_MAX_ROUNDS

if TYPE_CHECKING:
    from inbox._store import Row

# These are columns of both `runs` and `threads`.
OF_THREADS = ("land_branch", "review_queue", "max_rounds")


def own_terms(task: Task) -> Row:
    review = queue_name(task.reviewer, task.review_pool) if task.reviewer or task.review_pool else None
    given = dict(zip(OF_THREADS, (task.land, review, task.max_rounds), strict=True))
    return {term: value for term, value in given.items() if value}


def present_terms(thread: ThreadRow) -> Row:
    return {term: vars(thread)[term] for term in OF_THREADS}


def effective(own: Row, run: Row | None) -> Row:
    terms = {term: own.get(term) or (run and run[term]) for term in OF_THREADS}
    return {**terms, "max_rounds": terms["max_rounds"] or DEFAULT_MAX_ROUNDS}


def set_terms(thread: ThreadRow, terms: Row) -> None:
    """Set a thread's columns. Nobody reviews their own work, so the creator does that in their place."""
    worker = thread.work_queue or queue_name(None if thread.pool else thread.assigned_to, thread.pool)
    vars(thread).update(terms, max_rounds=max(terms["max_rounds"], thread.round))
    if thread.review_queue == worker and not thread.pool:
        is_own = worker == queue_name(thread.created_by, None)
        thread.review_queue = None if is_own else queue_name(thread.created_by, None)
    has_steps = thread.land_branch or thread.review_queue or thread.step != "work"
    thread.work_queue = worker if has_steps else None


def change_terms(change: Change, thread: ThreadRow, terms: Row) -> None:
    """Put a thread that has not landed under other terms, and at the step that those ask for."""
    before = present_terms(thread)
    # Past the point of no return, the commit may already be on the branch.
    if terms == before or thread.landed_commit or thread.landing_tip:
        return
    is_done = thread.status == "done"
    if is_done and (before["land_branch"] or not terms["land_branch"] or not _has_changes(change, thread)):
        return
    set_terms(thread, terms)
    change.save(thread)
    is_unchecked = before["land_branch"] and not thread.land_branch and _was_left_to_lander(change, thread)
    if is_done:
        _hand_in_result(change, thread)
    elif thread.status in CLOSED or (thread.step == "work" and not is_unchecked):
        return
    if thread.review_queue != before["review_queue"]:
        thread.approved_by = None
    elif thread.step == "review" and not (is_done or is_unchecked):
        return
    if is_unchecked and thread.step == "work":
        transitions.hand_back(change, thread)
    elif is_unchecked:
        steps.enter(change, thread, "work")
    elif question := _open_question(change, thread):
        steps.ask(change, thread, *question)
    elif thread.review_queue and not thread.approved_by:
        steps.enter(change, thread, "review")
        steps.call_reviewer(change, thread, f"{thread.author} handed in work that waits for your review")
    elif thread.land_branch and thread.pinned_commit:
        steps.enter(change, thread, "land")
    else:
        steps.finish(change, thread)
    if thread.status not in CLOSED:
        change.log(thread, "edited", note(f"Under new terms, it waits for the {thread.step} step").summary)
    transitions.settle_dependents(change, thread)


def _open_question(change: Change, thread: ThreadRow) -> tuple[str, Content] | None:
    """What its review is about if that is a finding, and whose question that now is."""
    query = """SELECT e.event_id FROM events e JOIN messages m ON m.event_id = e.event_id
        WHERE e.thread_id = ? AND e.type = 'review_wanted' AND e.event_id > ? AND m.body <> ''
        ORDER BY e.event_id DESC LIMIT 1"""
    found = findings.unanswered(change, thread) if thread.step == "review" else []
    if not (found and (asked := change.one(query, (thread.thread_id, thread.handin_event_id)))):
        return None
    judge = findings.judge_of(change, thread, found[0].kind)
    if thread.assigned_to == thread.created_by and not thread.pool:
        judge = queue_name(thread.created_by, None)  # what has come to the creator stays there
    return judge, steps.content_at(change, asked["event_id"])


def _was_left_to_lander(change: Change, thread: ThreadRow) -> bool:
    """Whether it has a check that its worker skipped, or is going to skip, since a lander would run it."""
    if thread.step == "work" and not (thread.holder and thread.by_runner):
        return False
    records = (task_of(change, thread.thread_id), run_of(change, thread.run_id))
    return any(each and each["check_command"] for each in records)


def _has_changes(change: Change, thread: ThreadRow) -> bool:
    changes = change.heads("event_id = ?", (thread.result_event_id,))[0]["changes"]
    return bool(thread.base_commit and changes and from_json(changes)["files"])


def _hand_in_result(change: Change, thread: ThreadRow) -> None:
    """Take the result of a thread that was done on a branch of its own for a hand-in."""
    result = steps.content_at(change, thread.result_event_id or 0)
    thread.author, thread.pinned_commit = thread.assigned_to, result.git.commit if result.git else None
    transitions.requeue(change, thread)
    change.log(
        thread, "reopened", f"It was done on its own branch, and is now to land on {thread.land_branch}"
    )
    change.post(thread, "handed_in", "progress", thread.created_by, result, thread.author)
    thread.handin_event_id = thread.last_event_id

"""Brings a run's threads in line with its plan. Those that nobody has started follow the file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from inbox._core import dependencies, terms, transitions
from inbox._core.change import Change
from inbox._core.idempotency import fingerprint
from inbox._core.rows import ThreadRow
from inbox._core.tasks import OF_THE_GOAL, set_task
from inbox._errors import InvalidState
from inbox._input.content import Content, note
from inbox._input.plan_tasks import Entry
from inbox._input.plan_values import listed, plain_words
from inbox._input.task import Task
from inbox._wording import command, option

if TYPE_CHECKING:
    from inbox._store import Row

LATEST_TASK = "thread_id = ? AND kind = 'task' ORDER BY event_id DESC LIMIT 1"


def digest(task: Task) -> str:
    """Of what a task asks for. Commits carry it, so it must stay true."""
    content = Content(plain_words(task.content.summary))
    content.body, content.payload = plain_words(task.content.body), task.content.payload
    files = [each.sha256 or each.path for each in task.content.attachments]
    return fingerprint([plain_words(task.subject), task.check, files], content)[:16]


def is_started(change: Change, thread: ThreadRow) -> bool:
    """Whether anyone was given the thread's present words. Reopening it makes a new start."""
    if thread.status != "pending" or thread.step != "work":
        return True
    claimed = thread.claim_event_id
    return claimed is not None and claimed > change.heads(LATEST_TASK, (thread.thread_id,))[0]["event_id"]


def is_ticked_off(thread: ThreadRow) -> bool:
    return thread.status == "done" and thread.claim_event_id is None


def differs(change: Change, thread: ThreadRow, stored: Row | None, task: Task) -> bool:
    if stored and stored["digest"]:
        return bool(stored["digest"] != digest(task))
    if (stored["check_command"] if stored else None) != task.check:
        return True
    # It was sent by hand, or by a release that may have read less of the file or divided it otherwise.
    first = change.message_rows("event_id = ?", (thread.seq,))[0]
    known = set(plain_words(f"{task.subject} {task.content.body} {task.context or ''}").split())
    is_same = plain_words(first["summary"]) == plain_words(task.content.summary)
    return not (is_same and known.issuperset(plain_words(first["body"]).split()))


def refuse_differing(run: str, keys: list[str]) -> None:
    if keys:
        first = f"{run}/{keys[0]}"
        raise InvalidState(
            f"the plan has other words for tasks that have already started or ended: {listed(keys)}",
            f"If it is new work, give it a new key, or a new run with {option('run', 'NAME')}. To do a task "
            f"again in its new words: {command('reopen', thread=first)} (cancel it first if it is "
            "open), then "
            "this command. Or put the old words back. Nothing was changed.",
            {"run_id": run, "keys": keys, "reason": "plan_changed"},
        )


def follow(change: Change, thread: ThreadRow, task: Task, has_new_words: bool) -> None:
    """Give a thread that has not started what the file now says, apart from its terms and dependencies."""
    thread.priority, thread.paths = task.priority, "\n".join(task.paths) or None
    thread.max_attempts, thread.holds_paths = max(task.max_attempts, thread.attempts + 1), 0
    if (task.to or task.pool) and (task.to, task.pool) != (thread.assigned_to, thread.pool):
        transitions.address(change, thread, task.to, task.pool)
        thread.work_queue = None
        terms.set_terms(thread, terms.present_terms(thread))
    if has_new_words:
        thread.subject = task.subject
        old = change.heads(LATEST_TASK, (thread.thread_id,))[0]
        change.post(thread, "rewritten", "task", thread.assigned_to, task.content, in_reply_to=old)
    change.save(thread)


def tick_off(change: Change, thread: ThreadRow) -> None:
    thread.assigned_to, thread.claim_event_id = change.agent, None
    transitions.close(change, thread, "done", note("Ticked off in the plan, so nobody worked on it."))
    transitions.settle_dependents(change, thread)


def untick(change: Change, thread: ThreadRow, task: Task, pool: str | None) -> None:
    transitions.requeue(change, thread)
    transitions.address(change, thread, task.to, None if task.to else task.pool or thread.pool or pool)
    change.post(thread, "reopened", "task", thread.assigned_to, task.content)
    transitions.settle_dependents(change, thread)


def drop(change: Change, thread: ThreadRow) -> None:
    """It leaves the run as well, which is then not the less done for it."""
    transitions.close(change, thread, "cancelled", note(f"Taken out of the plan of {thread.run_id}."))
    thread.run_id = thread.task_key = None
    transitions.settle_dependents(change, thread)


def link(change: Change, thread: ThreadRow, needed: list[ThreadRow]) -> None:
    if needed != dependencies.needed_by(change, thread):
        if thread.has_dependents:
            dependencies.refuse_cycle(change, thread, needed)
        dependencies.replace(change, thread, needed)
        transitions.settle_dependents(change, thread)


def chains(order: Iterable[Entry]) -> dict[str, int]:
    """For each key, how many tasks the longest chain behind it has. `order` has dependents last."""
    found: dict[str, int] = {}
    for entry in reversed(list(order)):
        length = found.setdefault(entry.key, 0) + 1
        found |= {other: max(found.get(other, 0), length) for other in entry.depends_on}
    return found


def retarget(
    change: Change, thread: ThreadRow, own: Mapping[str, object] | None, stored: Row | None, run: Row
) -> None:
    """Apply the run's terms. `own` are those that the plan gives the thread, if it is in the plan."""
    if stored and stored["role"] in OF_THE_GOAL:
        return
    present, known = terms.present_terms(thread), stored["own_terms"] if stored else None
    if own is None:
        own = present if known is None else {term: present[term] for term in known.split(",") if term}
    # Of a thread from before its run had terms, it is unknown which were its own. So none is dropped.
    fallback = {term: run[term] or (present[term] if known is None else None) for term in terms.OF_THREADS}
    wanted = terms.effective(dict(own), fallback)
    terms.change_terms(change, thread, wanted)


def describe(change: Change, thread: ThreadRow, task: Task, stored: Row | None, **more: object) -> None:
    """Store what the plan says of a task beyond its thread, if that is new."""
    own = ",".join(terms.own_terms(task))
    columns = {
        "digest": digest(task),
        "context": task.context,
        "check_command": task.check,
        "own_terms": own,
        **more,
    }
    if stored is None or any(stored[name] != value for name, value in columns.items()):
        set_task(change, thread.thread_id, **columns)

"""Keeps each thread's counts of unfinished and hopeless dependencies true, and tells those concerned."""

from __future__ import annotations

from collections import deque

from inbox._errors import InvalidInput
from inbox._input.content import note
from inbox._model import SYSTEM
from inbox._wording import option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow, View

_HOPELESS = ("failed", "cancelled", "stuck")
_LINKS_DOWNSTREAM = """
    WITH RECURSIVE links (thread_id, depends_on) AS (
        SELECT thread_id, depends_on FROM dependencies WHERE depends_on = ?
        UNION SELECT d.thread_id, d.depends_on FROM links
        JOIN dependencies d ON d.depends_on = links.thread_id
    ) SELECT * FROM links"""


def replace(change: Change, thread: ThreadRow, needed: Sequence[ThreadRow]) -> None:
    if thread.dependencies:
        change.run("DELETE FROM dependencies WHERE thread_id = ?", (thread.thread_id,))
    for position, other in enumerate(needed):
        other.has_dependents = 1
        change.run(
            "INSERT INTO dependencies (thread_id, depends_on, position) VALUES (?, ?, ?)",
            (thread.thread_id, other.thread_id, position),
        )
    thread.dependencies = len(needed)
    thread.unfinished = sum(other.counted != "done" for other in needed)
    thread.hopeless = sum(other.counted in _HOPELESS for other in needed)
    change.save(thread)


def refuse_cycle(view: View, thread: ThreadRow, needed: Sequence[ThreadRow]) -> None:
    after = {row["thread_id"] for row in view.all(_LINKS_DOWNSTREAM, (thread.thread_id,))}
    circular = {thread.thread_id, *after}.intersection(other.thread_id for other in needed)
    if circular:
        raise InvalidInput(
            f"{thread.thread_id} cannot depend on {min(circular)}: that would make a cycle",
            f"Leave {min(circular)} out of {option('depends_on')}.",
        )


def needed_by(view: View, thread: ThreadRow) -> list[ThreadRow]:
    return _linked(view, "depends_on", "thread_id", thread, "d.position") if thread.dependencies else []


def dependents_of(view: View, thread: ThreadRow) -> list[ThreadRow]:
    return _linked(view, "thread_id", "depends_on", thread, "t.seq") if thread.has_dependents else []


def _linked(view: View, far: str, near: str, thread: ThreadRow, order: str) -> list[ThreadRow]:
    return view.threads(
        f"SELECT t.* FROM dependencies d JOIN threads t ON t.thread_id = d.{far} "
        f"WHERE d.{near} = ? ORDER BY {order}",
        (thread.thread_id,),
    )


def downstream(view: View, thread: ThreadRow) -> dict[str, list[ThreadRow]]:
    """The dependents of the thread, and theirs, loaded at once rather than a round trip for each."""
    rows = view.all(_LINKS_DOWNSTREAM, (thread.thread_id,)) if thread.has_dependents else []
    links = zip(rows, view.threads_by_id([row["thread_id"] for row in rows]), strict=True)
    dependents: dict[str, list[ThreadRow]] = {}
    for row, dependent in sorted(links, key=lambda link: link[1].seq):
        dependents.setdefault(row["depends_on"], []).append(dependent)
    return dependents


def spread(change: Change, origin: ThreadRow) -> None:
    """Carry a change in a thread's standing to everything that depends on it."""
    todo: deque[tuple[ThreadRow, ThreadRow | None]] = deque([(origin, None)])
    links = None
    while todo:
        thread, cause = todo.popleft()
        before, now = thread.counted, thread.standing()
        thread.counted = now
        if now != before:
            _announce(change, thread, before, cause)
        unfinished = (now != "done") - (before != "done")
        hopeless = (now in _HOPELESS) - (before in _HOPELESS)
        if not thread.has_dependents or not (unfinished or hopeless):
            continue
        # Being done reaches one level; being hopeless reaches all of them.
        if hopeless and links is None:
            links = downstream(change, thread)
        dependents = dependents_of(change, thread) if links is None else links.get(thread.thread_id, [])
        for dependent in dependents:
            dependent.unfinished += unfinished
            dependent.hopeless += hopeless
            change.save(dependent)
            todo.append((dependent, thread))


def _announce(change: Change, thread: ThreadRow, before: str, cause: ThreadRow | None) -> None:
    if thread.counted == "stuck":
        why = _blame(cause) if cause else why_stuck(change, thread)
        summary = f"Cannot start: {why}. Reopen that, change what this depends on, or cancel this."
        change.post(thread, "cannot_start", "control", thread.created_by, note(summary), SYSTEM)
    elif thread.counted == "ready" and before in ("waiting", "stuck"):
        summary = "Ready to claim: it waits on nothing any more."
        if thread.assigned_to:
            change.post(thread, "ready", "control", thread.assigned_to, note(summary), SYSTEM)
        else:
            change.log(thread, "ready", summary, SYSTEM)


def why_stuck(view: View, thread: ThreadRow) -> str:
    return _blame(next(other for other in needed_by(view, thread) if other.counted in _HOPELESS))


def _blame(cause: ThreadRow) -> str:
    state = {"failed": "failed", "cancelled": "was cancelled", "stuck": "can never start"}[cause.counted]
    key = f" [{cause.task_key}]" if cause.task_key else ""
    return f"it depends on {cause.thread_id}{key}, which {state}"

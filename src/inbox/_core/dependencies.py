"""Keeps each thread's counts of its dependencies true, and tells those whom a change concerns."""

from __future__ import annotations

from collections import deque

from inbox._core import cursors
from inbox._errors import InvalidInput
from inbox._input.content import note
from inbox._model import CLOSED, SYSTEM, Dependency
from inbox._wording import command, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View

NEVER_DONE = ("failed", "cancelled", "stuck")
# One change sends a leader this many notices of threads that cannot start, and one more for the rest.
_MOST_NOTICES = 10
_MOST_STEPS = 20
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
    thread.failed_dependencies = sum(other.counted in NEVER_DONE for other in needed)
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


def results_for(view: View, thread: ThreadRow, most: int | None, budget: int | None) -> list[Dependency]:
    """The first `most` dependencies of a thread, each with its result."""
    needed = needed_by(view, thread)[:most]
    closing = [other.result_event_id for other in needed if other.result_event_id]
    results = {message.thread_id: message for message in view.messages_within(closing, budget)}
    return [
        Dependency(
            thread_id=other.thread_id,
            subject=other.subject,
            key=other.task_key,
            result=results.get(other.thread_id),
        )
        for other in needed
    ]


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


def waive(change: Change, thread: ThreadRow) -> None:
    """Let the dependents that land on the same branch start. It is red, and one of them may mend it."""
    freed = [each for each in _by_waiver(change, thread, 0) if each.land_branch == thread.land_branch]
    _set_waived(change, thread, freed, 1)
    spread(change, *freed)


def _end_waivers(change: Change, thread: ThreadRow) -> list[ThreadRow]:
    """They last only while the thread waits to land."""
    if not thread.handin_event_id or (thread.step == "land" and thread.status not in CLOSED):
        return []
    _set_waived(change, thread, bound := _by_waiver(change, thread, 1), 0)
    return bound


def _by_waiver(view: View, thread: ThreadRow, waived: int) -> list[ThreadRow]:
    query = (
        "SELECT t.* FROM dependencies d JOIN threads t ON t.thread_id = d.thread_id "
        "WHERE d.depends_on = ? AND d.waived = ? ORDER BY t.seq"
    )
    return view.threads(query, (thread.thread_id, waived)) if thread.has_dependents else []


def _set_waived(change: Change, thread: ThreadRow, dependents: list[ThreadRow], waived: int) -> None:
    for each in dependents:
        query = "UPDATE dependencies SET waived = ? WHERE thread_id = ? AND depends_on = ?"
        change.run(query, (waived, each.thread_id, thread.thread_id))
        each.unfinished += -1 if waived else 1
        change.save(each)


def spread(change: Change, *origins: ThreadRow) -> None:
    """Carry changes in threads' standing to everything that depends on them."""
    # Each with the failed or cancelled thread at the root of its trouble, if that is known.
    todo: deque[tuple[ThreadRow, ThreadRow | None]] = deque((origin, None) for origin in origins)
    todo.extend((each, None) for origin in origins for each in _end_waivers(change, origin))
    links: dict[str, list[ThreadRow]] = {}
    began: dict[ThreadRow, str] = {}
    causes: dict[ThreadRow, ThreadRow | None] = {}
    while todo:
        thread, cause = todo.popleft()
        before, now = thread.counted, thread.standing()
        thread.counted = now
        began.setdefault(thread, before)
        if now == "stuck" != before:
            causes[thread] = cause
        unfinished = (now != "done") - (before != "done")
        lost = (now in NEVER_DONE) - (before in NEVER_DONE)
        if not thread.has_dependents or not (unfinished or lost):
            continue
        # Being done reaches one level; a failure reaches all of them.
        if lost and thread.thread_id not in links:
            links |= downstream(change, thread)
        for dependent in links.get(thread.thread_id) or dependents_of(change, thread):
            dependent.unfinished += unfinished
            dependent.failed_dependencies += lost
            change.save(dependent)
            todo.append((dependent, thread if now in ("failed", "cancelled") else cause))
    # Only now, since a thread may look stuck until each of several changes has reached it.
    stuck: dict[str, list[ThreadRow]] = {}
    roots: dict[ThreadRow, ThreadRow] = {}
    freed = []
    for thread, before in began.items():
        if thread.counted == "stuck" != before:
            cause = roots[thread] = causes[thread] or root_cause(change, thread, roots)
            _announce_stuck(change, thread, cause, stuck.setdefault(thread.created_by, []))
        elif thread.counted == "ready" and before in ("waiting", "stuck"):
            _announce_ready(change, thread)
        if before == "stuck" != thread.counted:
            freed.append(thread)
    for leader, threads in stuck.items():
        if (untold := len(threads) - _MOST_NOTICES) > 0:
            listing = "inbox list --status pending"
            summary = f"Cannot start: {untold} more thread(s), this one among them. See: {listing}"
            change.post(threads[-1], "cannot_start", "control", leader, note(summary), SYSTEM)
    _withdraw_notices(change, [thread for thread in freed if thread.status == "pending"])


def _announce_stuck(change: Change, thread: ThreadRow, cause: ThreadRow, so_far: list[ThreadRow]) -> None:
    content = note(
        f"Cannot start: {_blame(cause)}. Reopen that, change what this depends on, or cancel this."
    )
    so_far.append(thread)
    if len(so_far) <= _MOST_NOTICES:
        change.post(thread, "cannot_start", "control", thread.created_by, content, SYSTEM)
    else:
        change.log(thread, "cannot_start", content.summary, SYSTEM)


def _announce_ready(change: Change, thread: ThreadRow) -> None:
    summary = "Ready to claim: it waits on nothing any more."
    if thread.assigned_to:
        change.post(thread, "ready", "control", thread.assigned_to, note(summary), SYSTEM)
    else:
        change.log(thread, "ready", summary, SYSTEM)


def _withdraw_notices(change: Change, threads: list[ThreadRow]) -> None:
    """An unread "Cannot start" that is no longer true counts as read, unless older mail lies before it."""
    leaders = {thread.thread_id: thread.created_by for thread in threads}
    for row in change.all_in(
        "SELECT m.event_id, m.message_id, m.thread_id, m.kind, m.from_agent, m.to_agent, m.unread, e.type "
        "FROM messages m JOIN events e ON e.event_id = m.event_id "
        "WHERE m.thread_id IN ({}) AND m.unread + 0 = 1 ORDER BY m.event_id",
        list(leaders),
    ):
        if leaders.get(row["thread_id"]) != row["to_agent"]:
            continue
        if row["type"] == "cannot_start":
            cursors.advance(change, [row], row["to_agent"])
        else:
            del leaders[row["thread_id"]]


def root_cause(
    view: View, thread: ThreadRow, known: Mapping[ThreadRow, ThreadRow] | None = None
) -> ThreadRow:
    """The failed or cancelled thread because of which this one can never start."""
    while thread.standing() == "stuck":
        if known and thread in known:
            return known[thread]
        thread = _nearest_cause(view, thread)
    return thread


def _nearest_cause(view: View, thread: ThreadRow) -> ThreadRow:
    lost = [other for other in needed_by(view.unnarrowed or view, thread) if other.counted in NEVER_DONE]
    return min(lost, key=lambda other: other.counted == "stuck")


def why_each_is_stuck(view: View, threads: Sequence[ThreadRow]) -> list[str]:
    """Like `why_stuck`, at a cost that no backlog raises: of a long chain, it names a link further up."""
    nearest = {thread: _nearest_cause(view, thread) for thread in threads}
    reasons = []
    for thread in threads:
        while thread.standing() == "stuck" and (
            thread in nearest or len(nearest) < len(threads) + _MOST_STEPS
        ):
            nearest[thread] = thread = nearest.get(thread) or _nearest_cause(view, thread)
        reasons.append(_blame(thread))
    return reasons


def why_stuck(view: View, thread: ThreadRow) -> str:
    return _blame(root_cause(view, thread))


def stuck_hint(view: View, thread: ThreadRow) -> str:
    reopen = command("reopen", thread=root_cause(view, thread).thread_id)
    edit = command("edit", thread=thread.thread_id, depends_on="IDS")
    return f"Reopen that thread: {reopen}. Or change the list: {edit}"


def _blame(cause: ThreadRow) -> str:
    state = {"failed": "failed", "cancelled": "was cancelled"}.get(cause.status, "cannot start")
    return f"it depends on {cause.name}, which {state}"

"""Reading the queues of threads that wait to land."""

from __future__ import annotations

from inbox._core import pauses, steps
from inbox._core.change import queue_topic
from inbox._core.context import Context
from inbox._core.rows import OPEN_STAGES, ThreadRow, View, landing_pool, marks
from inbox._core.wait import Wait
from inbox._errors import InvalidInput, NoMatchingWork, quoted
from inbox._input import values
from inbox._model import HELD, Pause, Record, Result, Thread

_MOST_LISTED = 1000
_QUEUE = (
    f"SELECT * FROM threads WHERE land_branch = ? AND stage IN ('ready', {marks(HELD)}) AND step = 'land'"
)


class Candidate(Record):
    """A thread that waits to land. `hand_in` is the id of the event that pinned `commit`."""

    thread_id: str
    key: str | None
    subject: str
    commit: str
    hand_in: int
    creator_agrees: bool
    # Set if a lander began to move the branch for this thread.
    landing_base: str | None
    landing_tip: str | None


class Candidates(Result):
    """In the order in which they land. `is_busy` means that another lander holds some of them."""

    candidates: list[Candidate]
    is_busy: bool


class HandIn(Record):
    """A commit that a thread handed in. `current` is the one that has passed, or still may, if any."""

    thread_id: str
    commit: str
    current: str | None
    is_done: bool


class BranchQueue(Record):
    branch: str
    threads: list[Thread]
    # Whether a lander is checking or landing some of them now.
    is_busy: bool
    pauses: list[Pause]
    landed: list[Thread]


def wait_to_land(context: Context, branch: str, passed_over: list[int], seconds: float) -> Candidates:
    """Return the queue once a hand-in that is not `passed_over` can be taken, or after `seconds`."""
    branch, wait = values.branch(branch, "branch"), Wait(context, values.timeout(seconds))
    known = {values.event_cursor(each) for each in listed(passed_over, "passed_over")}

    def queue(view: View) -> Candidates:
        threads = in_turn(view, branch, _MOST_LISTED + len(known))
        return Candidates(
            candidates=list(map(candidate, threads)), is_busy=bool(held_by_lander(view, branch))
        )

    def news() -> Candidates | None:
        found = wait.read(queue)
        return None if found.is_busy or all(each.hand_in in known for each in found.candidates) else found

    try:
        topics = [queue_topic("pool", landing_pool(branch))]
        return wait.until(topics, news, lambda: wait.empty("timeout", "nothing waits to land", "Wait again."))
    except NoMatchingWork as error:
        if error.details["reason"] != "timeout":
            raise
    return context.read(queue)


def hand_ins_beside(context: Context, branch: str) -> list[HandIn]:
    """Return the hand-ins on which a change that waits for this branch could be stacked."""
    branch = values.branch(branch, "branch")
    not_done = (*OPEN_STAGES, "failed", "cancelled")

    def look(view: View) -> list[HandIn]:
        oldest = view.threads(f"{_QUEUE} ORDER BY seq LIMIT 1", (branch, *HELD))
        select = (
            "SELECT t.thread_id, t.stage, t.step, t.pinned_commit, m.git_commit FROM threads t "
            "JOIN events e ON e.thread_id = t.thread_id JOIN messages m ON m.event_id = e.event_id "
            "WHERE t.pinned_commit IS NOT NULL AND e.type = 'handed_in' AND m.git_commit IS NOT NULL AND "
        )
        rows = view.all(f"{select} t.stage IN ({marks(not_done)})", not_done)
        # A thread that is done may have had a commit turned down on its way.
        since = oldest[0].seq if oldest else view.last_event_id
        rows += view.all(
            f"{select} t.stage = 'done' AND t.last_event_id > ? AND m.git_commit <> t.pinned_commit", (since,)
        )
        return [
            HandIn(
                thread_id=row["thread_id"],
                commit=row["git_commit"],
                current=row["pinned_commit"]
                if row["stage"] == "done" or (row["stage"] in OPEN_STAGES and row["step"] != "work")
                else None,
                is_done=row["stage"] == "done",
            )
            for row in rows
        ]

    return context.read(look)


def landing_queues(context: Context, most: int = 50) -> list[BranchQueue]:
    """For each branch on which open threads will land: who waits, what holds it up, what landed last."""
    most = values.count(most, "most", most=_MOST_LISTED)

    def look(view: View) -> list[BranchQueue]:
        rows = view.all(
            f"SELECT DISTINCT land_branch FROM threads WHERE stage IN ({marks(OPEN_STAGES)}) "
            "AND land_branch IS NOT NULL ORDER BY land_branch LIMIT ?",
            (*OPEN_STAGES, most),
        )
        held_up = [each for each in pauses.active(view) if each.scope == "branch"]
        landed = (
            "SELECT * FROM threads WHERE land_branch = ? AND stage = 'done' AND landed_commit IS NOT NULL "
            "ORDER BY last_event_id DESC LIMIT 5"
        )
        return [
            BranchQueue(
                branch=branch,
                threads=view.records(in_turn(view, branch, most)),
                is_busy=bool(held_by_lander(view, branch)),
                pauses=[each for each in held_up if each.name == branch],
                landed=view.records(view.threads(landed, (branch,))),
            )
            for branch in (row["land_branch"] for row in rows)
        ]

    return context.read(look)


def in_turn(view: View, branch: str, most: int = 2**31) -> list[ThreadRow]:
    """Return the threads at the land step: any whose landing was cut short, then by priority and age."""
    order = "ORDER BY landing_tip IS NULL, priority DESC, seq"
    return view.threads(f"{_QUEUE} {order} LIMIT ?", (branch, *HELD, most))


def held_by_lander(view: View, branch: str) -> list[ThreadRow]:
    query = f"SELECT * FROM threads WHERE land_branch = ? AND stage IN ({marks(HELD)}) AND step = 'land'"
    return view.threads(query, (branch, *HELD))


def candidate(thread: ThreadRow) -> Candidate:
    return Candidate(
        thread_id=thread.thread_id,
        key=thread.task_key,
        subject=thread.subject,
        commit=thread.pinned_commit or "",
        hand_in=thread.handin_event_id or 0,
        creator_agrees=steps.creator_agrees(thread),
        landing_base=thread.landing_base,
        landing_tip=thread.landing_tip,
    )


def listed(value: object, name: str) -> list[object]:
    if not isinstance(value, list):
        raise InvalidInput(f"{name} cannot be {quoted(value)}", "Pass a list.")
    return value

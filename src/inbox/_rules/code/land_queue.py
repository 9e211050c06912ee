"""Reading the queues of threads that wait to land."""

from __future__ import annotations

from inbox._core.change import queue_topic
from inbox._core.context import Context
from inbox._core.rows import OPEN_STAGES, ThreadRow, landing_pool
from inbox._core.tasks import run_of
from inbox._core.view import View, batches, marks
from inbox._core.wait import Wait
from inbox._errors import InvalidInput, NoMatchingWork, quoted
from inbox._input import values
from inbox._model import HELD, Record, Result

_AT_WORK = """SELECT 1 AS found FROM threads WHERE stage IN ('claimed', 'in_progress')
    AND step || '' = 'work' AND by_runner = 1 AND land_branch || '' = ? LIMIT 1"""
_MOST_LISTED = 1000
# Written so that only the index of steps fits: a branch may have a long backlog that is still at work.
_AT_LAND = "SELECT * FROM threads WHERE step <> 'work' AND step = 'land' AND land_branch || '' = ?"


class Candidate(Record):
    """A thread that waits to land. `hand_in` is the id of the event that pinned `commit`."""

    thread_id: str
    key: str | None
    run: str | None
    # The check that its run demands.
    run_check: str | None
    commit: str
    hand_in: int
    # Set if a lander began to move the branch for this thread.
    landing_base: str | None
    landing_tip: str | None


class Candidates(Result):
    """In the order in which they land. `is_busy` means that another lander holds some of them."""

    candidates: list[Candidate]
    is_busy: bool
    # Whether a runner is at work on another thread for the branch.
    has_more_coming: bool


class HandIn(Record):
    """A commit that a thread handed in. `current` is the one that has passed, or still may, if any."""

    thread_id: str
    commit: str
    current: str | None
    is_done: bool
    land: str | None


def wait_to_land(context: Context, branch: str, passed_over: list[int], seconds: float) -> Candidates:
    """Return the queue once a hand-in that is not `passed_over` can be taken, or after `seconds`."""
    branch, wait = values.branch(branch, "branch"), Wait(context, values.timeout(seconds))
    known = {values.event_cursor(each) for each in listed(passed_over, "passed_over")}

    def queue(view: View) -> Candidates:
        threads = in_turn(view, branch, _MOST_LISTED + len(known))
        return Candidates(
            candidates=candidates(view, threads),
            is_busy=bool(held_by_lander(view, branch)),
            has_more_coming=bool(threads and view.one(_AT_WORK, (branch,))),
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


def hand_ins_among(context: Context, commits: list[str]) -> list[HandIn]:
    """Return each time that one of these commits was handed in."""
    wanted = values.labels(commits, "commits")

    def look(view: View) -> list[HandIn]:
        found = []
        for batch in batches(wanted):
            for row in view.all(
                "SELECT t.thread_id, t.stage, t.step, t.pinned_commit, t.land_branch, m.git_commit "
                "FROM messages m JOIN events e ON e.event_id = m.event_id "
                "JOIN threads t ON t.thread_id = m.thread_id "
                f"WHERE m.kind = 'progress' AND m.git_commit IN ({marks(batch)}) AND e.type = 'handed_in' "
                "AND t.pinned_commit IS NOT NULL",
                batch,
            ):
                is_done = row["stage"] == "done"
                stands = is_done or (row["stage"] in OPEN_STAGES and row["step"] != "work")
                current = row["pinned_commit"] if stands else None
                found.append(
                    HandIn(
                        thread_id=row["thread_id"],
                        commit=row["git_commit"],
                        current=current,
                        is_done=is_done,
                        land=row["land_branch"],
                    )
                )
        return found

    return context.read(look)


def in_turn(view: View, branch: str, most: int = 2**31) -> list[ThreadRow]:
    """Return the threads at the land step: any whose landing was cut short, then by priority and age."""
    order = "ORDER BY landing_tip IS NULL, priority DESC, seq"
    # A move that was begun must be settled, even if a dependency has been reopened since.
    may_land = "(stage NOT IN ('waiting', 'stuck') OR landing_tip IS NOT NULL)"
    query = f"{_AT_LAND} AND stage IN ({marks(OPEN_STAGES)}) AND {may_land} {order} LIMIT ?"
    return view.threads(query, (branch, *OPEN_STAGES, most))


def held_by_lander(view: View, branch: str) -> list[ThreadRow]:
    return view.threads(f"{_AT_LAND} AND stage IN ({marks(HELD)})", (branch, *HELD))


def candidates(view: View, threads: list[ThreadRow]) -> list[Candidate]:
    runs = {name: run_of(view, name) for name in {each.run_id for each in threads}}
    return [
        Candidate(
            thread_id=thread.thread_id,
            key=thread.task_key,
            run=thread.run_id,
            run_check=(runs[thread.run_id] or {}).get("check_command"),
            commit=thread.pinned_commit or "",
            hand_in=thread.handin_event_id or 0,
            landing_base=thread.landing_base,
            landing_tip=thread.landing_tip,
        )
        for thread in threads
    ]


def listed(value: object, name: str) -> list[object]:
    if not isinstance(value, list):
        raise InvalidInput(f"{name} cannot be {quoted(value)}", "Pass a list.")
    return value

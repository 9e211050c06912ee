"""What `inbox run` needs: how its run stands, in one snapshot."""

from __future__ import annotations

from inbox._core import pauses
from inbox._core.context import Context
from inbox._core.rows import OPEN_STAGES, status_of
from inbox._core.tasks import IS_TASK, run_of
from inbox._core.view import View, marks
from inbox._input import values
from inbox._model import HELD, STATUSES, Record, Thread, Usage
from inbox._results import Need, Pause
from inbox._rules.code.usage import total
from inbox._rules.code.verdict import verdict_of
from inbox._rules.views.needs import Finder

_MOST_ITEMS = 100
_ALIKE = "stage, step, assigned_to, pool, work_queue, review_queue, land_branch"


class Group(Record):
    """Open threads that stand alike. A queue is `agent:NAME` or `pool:NAME`; `queue` is the present step's.

    `stage` is the status, except that a pending thread is `ready`, `waiting` or `stuck`.
    """

    count: int
    stage: str
    step: str
    queue: str
    work_queue: str
    review_queue: str | None
    land: str | None


class Progress(Record):
    """`asking` has the open questions and the unclaimed reviews, `review_pools` the pools of those."""

    counts: dict[str, int]
    groups: list[Group]
    held: list[Thread]
    asking: list[Need]
    review_pools: dict[str, str]
    # Whether a backoff or a lease will run out.
    has_timer: bool
    has_ended_done: bool
    # Whether the latest verdict on its goal was a rejection.
    is_unmet: bool
    # The threads of other runs whose paths are in the way of a task.
    path_holders: list[str]
    pauses: list[Pause]
    usage: Usage
    last_event_id: int

    @property
    def live(self) -> list[Group]:
        """The groups that may still get done."""
        return [group for group in self.groups if group.stage != "stuck"]


def run_progress(context: Context, run: str) -> Progress:
    run = values.label(run, "run")

    def look(view: View) -> Progress:
        counts, groups = dict.fromkeys(STATUSES, 0), []
        for row in view.all(
            f"SELECT {_ALIKE}, COUNT(*) AS n, COUNT(CASE WHEN {IS_TASK} THEN 1 END) AS tasks "
            f"FROM threads t WHERE run_id = ? GROUP BY {_ALIKE}",
            (run,),
        ):
            counts[status_of(row["stage"])] += row["tasks"]
            if row["stage"] in OPEN_STAGES:
                queue = f"pool:{row['pool']}" if row["pool"] else f"agent:{row['assigned_to']}"
                groups.append(
                    Group(
                        count=row["n"],
                        stage=row["stage"],
                        step=row["step"],
                        queue=queue,
                        work_queue=row["work_queue"] or queue,
                        review_queue=row["review_queue"],
                        land=row["land_branch"],
                    )
                )
        held = view.threads(
            f"SELECT * FROM threads WHERE stage IN ({marks(HELD)}) AND run_id = ? ORDER BY seq", (*HELD, run)
        )
        finder = Finder(view, run, _MOST_ITEMS)
        reviews = finder.reviews()
        reviewed = view.threads_by_id([each.thread_id for each in reviews])
        timer = view.one("SELECT 1 AS found FROM threads WHERE due_at > 0 AND run_id = ? LIMIT 1", (run,))
        return Progress(
            counts=counts,
            groups=groups,
            held=view.records(held),
            asking=[*finder.questions(), *reviews],
            review_pools={each.thread_id: each.pool for each in reviewed if each.pool},
            has_timer=timer is not None,
            has_ended_done=(run_of(view, run) or {}).get("state") == "done",
            is_unmet=bool((verdict := verdict_of(view, run)) and not verdict.met),
            path_holders=_path_holders(view, run),
            pauses=pauses.active(view),
            usage=total(view, "t.run_id = ?", (run,)),
            last_event_id=view.last_event_id,
        )

    return context.read(look)


def _path_holders(view: View, run: str) -> list[str]:
    ready = view.threads(
        "SELECT * FROM threads WHERE run_id = ? AND stage = 'ready' "
        "AND COALESCE(paths, turn_files) IS NOT NULL ORDER BY seq LIMIT ?",
        (run, _MOST_ITEMS),
    )
    holders = view.threads_by_id(sorted({holder for each in ready if (holder := view.in_way_of(each))}))
    return [each.thread_id for each in holders if each.run_id != run]

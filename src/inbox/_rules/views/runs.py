"""Runs: their progress, and as much of a run's graph and timeline as a person can take in."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from inbox._core.context import Context
from inbox._core.rows import ThreadRow, timestamp
from inbox._core.tasks import IS_TASK, run_of
from inbox._core.transitions import require_run
from inbox._core.view import View, marks
from inbox._input import values
from inbox._model import CLOSED, HELD, Record, Thread
from inbox._rules.mail.list import latest
from inbox._rules.views.attempts import Tenure, attempts
from inbox._rules.views.costs import Cost, cost
from inbox._rules.views.hold_ups import shown
from inbox._rules.views.threads import run_ids, status_counts

if TYPE_CHECKING:
    from inbox._store import Row

# Where a person looks first when a run is too large to draw. The stages of a group take turns.
_BY_INTEREST = (
    ("blocked", "in_progress", "claimed", "failed"),
    ("ready",),
    ("stuck", "waiting"),
    ("cancelled", "done"),
)
_MOST_NEIGHBOURS = 4  # on either side of such a thread
_DEPENDENTS = (
    "SELECT depends_on, COUNT(*) AS n FROM dependencies WHERE depends_on IN ({}) GROUP BY depends_on"
)
_WAITING_FOR = """
    SELECT DISTINCT t.thread_id, t.seq FROM dependencies d JOIN threads t ON t.thread_id = d.thread_id
    WHERE d.depends_on IN ({}) AND t.run_id || '' = ? AND t.unfinished > 0 ORDER BY t.seq LIMIT ?"""
# The failed and cancelled threads that keep a part of a run from starting, in whichever run they are.
_BLOCKERS = """
    SELECT d.depends_on FROM threads t JOIN dependencies d ON d.thread_id = t.thread_id
    WHERE t.run_id = ? AND t.stage = 'stuck'
    AND (SELECT stage FROM threads n WHERE n.thread_id = d.depends_on) IN ('failed', 'cancelled')
    GROUP BY d.depends_on ORDER BY COUNT(*) DESC, d.depends_on LIMIT ?"""


class Run(Record):
    """`counts` are those of its tasks, without its planner, verifiers and reverts."""

    run_id: str
    counts: dict[str, int]
    created_at: str
    updated_at: str
    cost: Cost | None

    @property
    def size(self) -> int:
        return sum(self.counts.values())


class RunDetail(Record):
    """`graph` has all the run's tasks and those that they depend on or, of a large run, the busy part.

    `dependents` counts the threads that depend on each of them, drawn or not.
    `under_way` are the open threads that are no tasks: a planner, a verifier or a revert.
    `timeline` has one page of attempts, at the threads `worked_on`. The seconds are those of all attempts.
    """

    run: Run
    graph: list[Thread]
    criteria: list[str]
    dependents: dict[str, int]
    under_way: list[Thread]
    timeline: list[Tenure]
    worked_on: list[Thread]
    has_earlier: bool
    attempts: int
    seconds_worked: float
    seconds_waited: float


def runs(context: Context, limit: int, offset: int = 0) -> list[Run]:
    """List runs with their counts, the most recently changed first."""
    limit, offset = values.count(limit, "limit"), values.count(offset, "offset", 0)
    return context.read(lambda view: _summaries(view, run_ids(view, limit, offset)))


def _summaries(view: View, ids: Sequence[str]) -> list[Run]:
    by_run: dict[str, list[Row]] = {run_id: [] for run_id in ids}
    for row in view.all_in(
        f"SELECT run_id, stage, COUNT(CASE WHEN {IS_TASK} THEN 1 END) AS threads, MIN(created_at) AS began, "
        "MAX(updated_at) AS changed FROM threads t WHERE run_id IN ({}) GROUP BY run_id, stage",
        ids,
    ):
        by_run[row["run_id"]].append(row)
    return [
        Run(
            run_id=run_id,
            counts=status_counts(rows),
            created_at=timestamp(min(row["began"] for row in rows)),
            updated_at=timestamp(max(row["changed"] for row in rows)),
            cost=cost(view, "run_id", run_id),
        )
        for run_id, rows in by_run.items()
    ]


def detail(context: Context, run: str, most_drawn: int, limit: int, offset: int = 0) -> RunDetail:
    """Return a run's graph and timeline. `limit` and `offset` count threads: held ones, then the latest."""
    run_id, most_drawn = values.label(run, "the run"), values.count(most_drawn, "most_drawn")
    start = values.count(offset, "offset", 0)
    end = start + values.count(limit, "limit")

    def look(view: View) -> RunDetail:
        require_run(view, run_id)
        summary = _summaries(view, [run_id])[0]
        drawn = (_whole if summary.size <= most_drawn else _busy_part)(view, run_id, most_drawn)
        others = view.threads(f"SELECT * FROM threads t WHERE run_id = ? AND NOT ({IS_TASK})", (run_id,))
        drawn = [each for each in drawn if each not in others]
        rows = view.all(
            "SELECT thread_id FROM threads WHERE run_id = ? AND claim_event_id IS NOT NULL "
            f"ORDER BY CASE WHEN stage IN ({marks(HELD)}) THEN 0 ELSE 1 END, last_event_id DESC",
            (run_id, *HELD),
        )
        claimed = [row["thread_id"] for row in rows]
        history = attempts(view, claimed)
        every = list(chain.from_iterable(history.values()))
        on_page = (attempt for thread_id in claimed[start:end] for attempt in history[thread_id])
        dependents = view.all_in(_DEPENDENTS, [each.thread_id for each in drawn])
        return RunDetail(
            run=summary,
            graph=shown(view, sorted(drawn, key=lambda thread: thread.seq)),
            under_way=shown(view, [each for each in others if each.status not in CLOSED]),
            criteria=((run_of(view, run_id) or {}).get("criteria") or "").splitlines(),
            dependents={row["depends_on"]: row["n"] for row in dependents},
            timeline=sorted(on_page, key=lambda attempt: attempt.started_at),
            worked_on=view.records(view.threads_by_id(claimed[start:end])),
            has_earlier=len(claimed) > end,
            attempts=len(every),
            seconds_worked=sum(attempt.seconds("working") for attempt in every),
            seconds_waited=sum(attempt.seconds("waiting") for attempt in every),
        )

    return context.read(look)


def _whole(view: View, run_id: str, most: int) -> list[ThreadRow]:
    outside = view.all(
        "SELECT DISTINCT d.depends_on FROM threads t JOIN dependencies d ON d.thread_id = t.thread_id "
        "JOIN threads needed ON needed.thread_id = d.depends_on "
        "WHERE t.run_id = ? AND COALESCE(needed.run_id, '') <> ? ORDER BY d.depends_on LIMIT ?",
        (run_id, run_id, most),
    )
    own = view.threads("SELECT * FROM threads WHERE run_id = ?", (run_id,))
    return own + view.threads_by_id([row["depends_on"] for row in outside])


def _busy_part(view: View, run_id: str, most: int) -> list[ThreadRow]:
    """Choose blockers, then threads by interest, each group with its neighbours while there is room."""
    blockers = [row["depends_on"] for row in view.all(_BLOCKERS, (run_id, most // 3))]
    chosen = dict.fromkeys(blockers)
    for group in _BY_INTEREST:
        # Of the work that waits, the nearest to what it waits for comes first.
        level = list(chosen) if "waiting" in group else []
        while level and len(chosen) < most:
            rows = view.all(_WAITING_FOR.format(marks(level)), (*level, run_id, most))
            level = [row["thread_id"] for row in rows if row["thread_id"] not in chosen]
            chosen |= dict.fromkeys(level)
        if len(chosen) >= most:
            break
        by_stage = [latest(view, [("run_id = ? AND stage = ?", (run_id, stage))], most) for stage in group]
        centres = [each.thread_id for turn in zip_longest(*by_stage) for each in turn if each]
        chosen |= dict.fromkeys(centres)
        for thread_id in (*blockers, *centres):
            for wanted, given in (("depends_on", "thread_id"), ("thread_id", "depends_on")):
                if len(chosen) < most:
                    query = f"SELECT {wanted} FROM dependencies WHERE {given} = ? LIMIT ?"
                    chosen |= {row[wanted]: None for row in view.all(query, (thread_id, _MOST_NEIGHBOURS))}
    return view.threads_by_id(list(chosen)[:most])

"""Runs: their progress, and as much of a run's graph and timeline as a person can take in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inbox._core.rows import ThreadRow, View, timestamp
from inbox._input import values
from inbox._model import Thread
from inbox._rules.list import latest
from inbox._rules.reports.history import Attempt, attempts
from inbox._rules.reports.threads import status_counts
from inbox._rules.send import require_run

if TYPE_CHECKING:
    from inbox._store import Row

# Where a person looks first when a run is too large to draw.
_BY_INTEREST = (
    "blocked",
    "failed",
    "in_progress",
    "claimed",
    "stuck",
    "ready",
    "waiting",
    "cancelled",
    "done",
)
_MOST_NEIGHBOURS = 4  # on either side of such a thread


@dataclass
class Run:
    run_id: str
    counts: dict[str, int]
    created_at: str
    updated_at: str

    @property
    def size(self) -> int:
        return sum(self.counts.values())


@dataclass
class RunDetail:
    run: Run
    # All its threads and those they depend on or, of a large run, the busy part. Oldest first.
    graph: list[Thread]
    cannot_start: set[str]
    timeline: list[tuple[Thread, Attempt]]
    has_earlier: bool


def run_ids(view: View, limit: int, offset: int = 0) -> list[str]:
    """The most recently changed first."""
    rows = view.all(
        "SELECT run_id FROM threads WHERE run_id IS NOT NULL GROUP BY run_id "
        "ORDER BY MAX(last_event_id) DESC LIMIT ? OFFSET ?",
        (limit, offset),
    )
    return [row["run_id"] for row in rows]


def summaries(view: View, ids: Sequence[str]) -> list[Run]:
    by_run: dict[str, list[Row]] = {run_id: [] for run_id in ids}
    for row in view.all_in(
        "SELECT run_id, stage, COUNT(*) AS threads, MIN(created_at) AS began, MAX(updated_at) AS changed "
        "FROM threads WHERE run_id IN ({}) GROUP BY run_id, stage",
        ids,
    ):
        by_run[row["run_id"]].append(row)
    return [
        Run(
            run_id,
            status_counts(rows),
            timestamp(min(row["began"] for row in rows)),
            timestamp(max(row["changed"] for row in rows)),
        )
        for run_id, rows in by_run.items()
    ]


def detail(view: View, run_id: str, most_drawn: int, limit: int, offset: int) -> RunDetail:
    """`limit` and `offset` count the timeline's threads, from the latest claimed."""
    run_id = values.label(run_id, "the run")
    require_run(view, run_id)
    run = summaries(view, [run_id])[0]
    drawn = (_whole if run.size <= most_drawn else _busy_part)(view, run_id, most_drawn)
    claimed = view.threads(
        "SELECT * FROM threads WHERE run_id = ? AND claim_event_id IS NOT NULL "
        "ORDER BY claim_event_id DESC LIMIT ? OFFSET ?",
        (run_id, limit + 1, offset),
    )
    worked_on = view.records(claimed[:limit])
    history = attempts(view, [thread.thread_id for thread in worked_on])
    timeline = [(thread, attempt) for thread in worked_on for attempt in history[thread.thread_id]]
    return RunDetail(
        run,
        view.records(sorted(drawn, key=lambda thread: thread.seq)),
        {thread.thread_id for thread in drawn if thread.stage == "stuck"},
        sorted(timeline, key=lambda entry: entry[1].started_at),
        len(claimed) > limit,
    )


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
    centres: list[ThreadRow] = []
    for stage in _BY_INTEREST:
        if (room := most // 5 - len(centres)) > 0:
            centres += latest(view, [("run_id = ? AND stage = ?", (run_id, stage))], room)
    chosen = dict.fromkeys(thread.thread_id for thread in centres)
    for thread in centres:
        for wanted, given in (("depends_on", "thread_id"), ("thread_id", "depends_on")):
            query = f"SELECT {wanted} FROM dependencies WHERE {given} = ? LIMIT ?"
            chosen |= {row[wanted]: None for row in view.all(query, (thread.thread_id, _MOST_NEIGHBOURS))}
    return view.threads_by_id(list(chosen)[:most])

"""What has come to need a person since a destination's last notice, and each destination's place."""

from __future__ import annotations

from collections.abc import Iterator

from inbox._core import pauses
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.rows import timestamp
from inbox._core.view import View
from inbox._input import values
from inbox._model import SYSTEM, Record

_SUMMARY_BYTES = 500
_HELD = "'claimed', 'in_progress', 'blocked'"
_GOES_ON = (
    f"SELECT 1 AS found FROM threads WHERE run_id = ? AND stage IN ('ready', 'waiting', {_HELD}) LIMIT 1"
)
_ABOUT_MESSAGES = (
    "SELECT t.thread_id, t.task_key, t.run_id, t.subject, t.assigned_to, "
    "m.from_agent, m.to_agent, m.summary, m.created_at FROM threads t JOIN messages m ON {} "
    "AND ? IN ('', t.run_id) ORDER BY m.event_id"
)
# Each is for what still stands, and came about after an event.
_QUERIES = {
    "question": "m.thread_id = t.thread_id WHERE m.awaited = 1 AND m.event_id + 0 > ?",
    # While a runner reviews for a pool, the pool's other reviews only wait their turn.
    "review": "m.event_id = t.handin_event_id WHERE t.step <> 'work' AND t.step = 'review' "
    "AND t.stage = 'ready' AND EXISTS (SELECT 1 FROM events e WHERE e.thread_id = t.thread_id "
    "AND e.event_id > ? AND e.type IN "
    "('handed_in', 'review_wanted', 'escalated', 'reassigned', 'released', 'expired')) "
    f"AND NOT EXISTS (SELECT 1 FROM threads o WHERE o.pool = t.pool AND o.stage IN ({_HELD}) "
    "AND o.step = 'review' AND o.by_runner = 1)",
    "failure": "m.event_id = t.result_event_id WHERE t.stage = 'failed' AND t.last_event_id > ? "
    "AND t.result_event_id > ?",
}


class Need(Record):
    """One thing for a person: a `question`, `review`, `failure`, `pause`, `budget` or `run_finished`."""

    kind: str
    summary: str
    since: str
    run_id: str | None = None
    thread_id: str | None = None
    key: str | None = None
    subject: str | None = None
    agent: str | None = None
    to_agent: str | None = None
    # Of a pause or a spent budget: as in `Pause`.
    scope: str | None = None
    name: str | None = None
    reason: str | None = None
    # Of a finished run: its threads that are `done`, `failed`, `cancelled` or that `cannot_start`.
    counts: dict[str, int] | None = None


class Needs(Record):
    needs: list[Need]
    event_id: int


def start_notifying(context: Context, destination: str) -> None:
    """Give a new destination its place. Runs that finished before then are no news to it."""
    destination = values.label(destination, "destination")

    def start(change: Change) -> None:
        change.run(
            "INSERT INTO notifiers (destination, first_event_id, last_event_id) VALUES (?, ?, 0) "
            "ON CONFLICT (destination) DO NOTHING",
            (destination, change.last_event_id),
        )

    context.write(start, durable=False, sender=SYSTEM)


def notified(context: Context, destination: str, event_id: int) -> None:
    """Move a destination's place. Should a power cut undo that, a notice only comes twice."""
    given = (values.event_cursor(event_id), values.label(destination, "destination"))
    update = "UPDATE notifiers SET last_event_id = ? WHERE destination = ? AND last_event_id < ?"
    context.write(lambda change: change.run(update, (*given, given[0])), durable=False, sender=SYSTEM)


def new_needs(
    context: Context, destination: str, *, run: str | None = None, nothing_through: int = 0
) -> Needs:
    """What still stands and is new to the destination. The caller found nothing up to `nothing_through`."""
    destination, run = values.label(destination, "destination"), values.optional_label(run, "run")
    seen = values.event_cursor(nothing_through) or 0

    def look(view: View) -> Needs:
        needs: list[Need] = []
        if seen < view.last_event_id:
            place = view.one("SELECT * FROM notifiers WHERE destination = ?", (destination,))
            first, last = (
                (place["first_event_id"], place["last_event_id"]) if place else (view.last_event_id, 0)
            )
            after = max(last, seen)
            needs += [*_of_threads(view, run, after), *_pauses(view, after)]
            needs += _finished_runs(view, run, max(first, after))
        return Needs(needs=needs, event_id=view.last_event_id)

    return context.read(look)


def _of_threads(view: View, run: str | None, after: int) -> Iterator[Need]:
    for kind, condition in _QUERIES.items():
        for row in view.all(_ABOUT_MESSAGES.format(condition), (*[after] * condition.count("?"), run or "")):
            yield Need(
                kind=kind,
                summary=values.clipped(row["summary"], _SUMMARY_BYTES),
                since=timestamp(row["created_at"]),
                run_id=row["run_id"],
                thread_id=row["thread_id"],
                key=row["task_key"],
                subject=values.clipped(row["subject"], _SUMMARY_BYTES),
                agent=row["assigned_to"] if kind == "failure" else row["from_agent"],
                to_agent=row["assigned_to"] if kind == "review" else row["to_agent"],
            )


def _pauses(view: View, after: int) -> Iterator[Need]:
    abandoned = pauses.abandoned(view)
    for row in view.all(
        "SELECT * FROM pauses p WHERE ? = 0 OR EXISTS (SELECT 1 FROM events e "
        "WHERE e.event_id > ? AND e.type = 'paused' AND e.created_at = p.since) ORDER BY since, name",
        (after, after),
    ):
        if row in abandoned:
            continue
        yield Need(
            kind="budget" if row["reason"] == "budget" else "pause",
            summary=values.clipped(row["summary"], _SUMMARY_BYTES),
            since=timestamp(row["since"]),
            agent=row["agent"],
            scope=row["scope"],
            name=row["name"],
            reason=row["reason"],
        )


def _finished_runs(view: View, run: str | None, after: int) -> Iterator[Need]:
    """The runs in which a thread has closed, and in which nothing can go on."""
    for row in view.all(
        "SELECT run_id, MAX(updated_at) AS ended_at FROM threads "
        "WHERE stage IN ('done', 'failed', 'cancelled') AND last_event_id > ? AND result_event_id > ? "
        "AND run_id IS NOT NULL AND ? IN ('', run_id) GROUP BY run_id ORDER BY ended_at",
        (after, after, run or ""),
    ):
        name = row["run_id"]
        if view.one(_GOES_ON, (name,)):
            continue
        stages = view.all("SELECT stage, COUNT(*) AS n FROM threads WHERE run_id = ? GROUP BY stage", (name,))
        found = {each["stage"].replace("stuck", "cannot_start"): each["n"] for each in stages}
        counts = {status: found.get(status, 0) for status in ("done", "failed", "cancelled", "cannot_start")}
        summary = ", ".join(
            f"{count} {status.replace('_', ' ')}" for status, count in counts.items() if count
        )
        yield Need(
            kind="run_finished", summary=summary, since=timestamp(row["ended_at"]), run_id=name, counts=counts
        )

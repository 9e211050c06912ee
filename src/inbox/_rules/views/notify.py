"""What has come to need a person since a destination's last notice, and each destination's place."""

from __future__ import annotations

from collections.abc import Iterator

from inbox._core import pauses
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.rows import LIVE, timestamp
from inbox._core.view import View
from inbox._input import values
from inbox._model import SYSTEM, Record
from inbox._results import Need, Pause
from inbox._rules.views.needs import Finder

_MOST_NEEDS = 100_000


class FinishedRun(Record):
    """`counts` has its threads that are `done`, `failed`, `cancelled` or that `cannot_start`."""

    run_id: str
    since: str
    counts: dict[str, int]


class Needs(Record):
    needs: list[Need | Pause | FinishedRun]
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
        needs: list[Need | Pause | FinishedRun] = []
        if seen < view.last_event_id:
            place = view.one("SELECT * FROM notifiers WHERE destination = ?", (destination,))
            first, last = (
                (place["first_event_id"], place["last_event_id"]) if place else (view.last_event_id, 0)
            )
            after = max(last, seen)
            finder = Finder(view, run, _MOST_NEEDS, after)
            needs += [*finder.questions(), *finder.reviews(), *finder.failures()[::-1], *_pauses(view, after)]
            needs += [*finder.lapses(), *finder.killed_runs()]
            needs += _finished_runs(view, run, max(first, after))
        return Needs(needs=needs, event_id=view.last_event_id)

    return context.read(look)


def _pauses(view: View, after: int) -> list[Pause]:
    if not (standing := pauses.active(view)) or not after:
        return standing
    query = "SELECT created_at FROM events WHERE event_id > ? AND type = 'paused'"
    begun = {timestamp(row["created_at"]) for row in view.all(query, (after,))}
    return [pause for pause in standing if pause.since in begun]


def _finished_runs(view: View, run: str | None, after: int) -> Iterator[FinishedRun]:
    """The runs in which a thread has closed, and in which nothing can go on."""
    for row in view.all(
        "SELECT run_id, MAX(updated_at) AS ended_at FROM threads "
        "WHERE stage IN ('done', 'failed', 'cancelled') AND last_event_id > ? AND result_event_id > ? "
        "AND run_id IS NOT NULL AND ? IN ('', run_id) GROUP BY run_id ORDER BY ended_at",
        (after, after, run or ""),
    ):
        name = row["run_id"]
        if view.one(f"SELECT 1 AS found FROM threads WHERE run_id = ? AND {LIVE} LIMIT 1", (name,)):
            continue
        stages = view.all("SELECT stage, COUNT(*) AS n FROM threads WHERE run_id = ? GROUP BY stage", (name,))
        found = {each["stage"].replace("stuck", "cannot_start"): each["n"] for each in stages}
        counts = {status: found.get(status, 0) for status in ("done", "failed", "cancelled", "cannot_start")}
        yield FinishedRun(run_id=name, since=timestamp(row["ended_at"]), counts=counts)

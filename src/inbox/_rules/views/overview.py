"""The board's first page: what waits for the person in charge, and what has just happened."""

from __future__ import annotations

from inbox._core import dependencies
from inbox._core.context import Context
from inbox._core.rows import event_record
from inbox._core.view import View
from inbox._input import values
from inbox._model import STATUSES, Event, Message, Record
from inbox._results import Need, Pause
from inbox._rules.views.needs import Finder

# Orders failures by time, and keeps apart those of one moment. Event ids would not do: they start again
# in a new inbox at the same path, while a browser still remembers the old ones.
_PLACE = "(t.updated_at * 1000 + t.seq - t.seq / 1000 * 1000)"
_MOST_RANGES = 100
_COUNTS = """
    SELECT (SELECT COUNT(*) FROM messages WHERE awaited = 1) AS question,
    (SELECT COUNT(*) FROM threads WHERE step <> 'work' AND step = 'review' AND stage = 'ready') AS review,
    (SELECT COUNT(*) FROM threads WHERE lapsed_agent IS NOT NULL) AS lapsed,
    (SELECT COUNT(*) FROM threads WHERE stage = 'stuck') AS cannot_start"""


class Overview(Record):
    """One snapshot of all that waits for a decision. `counts` is by reason, and `totals` by status.

    Setting aside the range `failure_places` hides the failures among `items`, and no other.
    """

    position: int
    items: list[Need]
    counts: dict[str, int]
    totals: dict[str, int]
    pauses: list[Pause]
    failure_places: list[int]


class Activity(Record):
    event: Event
    subject: str | None


def position(context: Context) -> int:
    """Return the id of the latest event."""
    return context.read(lambda view: view.last_event_id)


def overview(context: Context, set_aside: list[int], limit: int) -> Overview:
    """List up to `limit` things of each sort. `set_aside` has the ends of each range of failures to omit."""
    bounds = [values.count(each, "set_aside", 0, 2**63 - 1) for each in set_aside[: 2 * _MOST_RANGES]]
    ranges, limit = len(bounds) // 2, values.count(limit, "limit")
    failed, given = "t.stage = 'failed'" + f" AND {_PLACE} NOT BETWEEN ? AND ?" * ranges, bounds[: 2 * ranges]

    def look(view: View) -> Overview:
        finder = Finder(view, None, limit + 1)
        groups = finder.groups()
        items = [item for group in groups for item in group[:limit] if item.reason != "failed"]
        failures, places = _failures(finder, failed, given, limit)
        counts = view.all(f"{_COUNTS}, (SELECT COUNT(*) FROM threads t WHERE {failed}) AS failed", given)[0]
        for item in items:
            if item.reason == "cannot_start":
                cause = dependencies.root_cause(view, view.thread(item.thread_id))
                fate = "failed" if cause.status == "failed" else "was cancelled"
                item.summary = f"It needs “{values.clipped(cause.subject, 200)}”, which {fate}"
        return Overview(
            position=view.last_event_id,
            items=items + failures,
            # Nothing counts all of these, so one more than `limit` stands for "more".
            counts={
                **counts,
                "unclaimed": sum(each.reason == "unclaimed" for group in groups for each in group),
            },
            totals={each: view.tx.state[each] for each in STATUSES},
            pauses=finder.pauses(),
            failure_places=places,
        )

    return context.read(look)


def _failures(finder: Finder, where: str, given: list[int], limit: int) -> tuple[list[Need], list[int]]:
    """Return the latest failures, and a range of places that holds them and no other that `where` allows."""
    rows = finder.view.all(
        f"SELECT {_PLACE} AS place, thread_id FROM threads t WHERE {where} ORDER BY place DESC LIMIT ?",
        (*given, limit + 1),
    )
    items = finder.failed(finder.view.threads_by_id([row["thread_id"] for row in rows[:limit]]))
    first = rows[limit]["place"] + 1 if len(rows) > limit else 0
    return items, [first, rows[0]["place"]] if rows else []


def still_open(context: Context, messages: list[str]) -> dict[str, str]:
    """Return the thread of each of these messages that is an open question, or a hand-in under review."""
    wanted = values.labels(messages, "messages")
    query = (
        "SELECT m.message_id, m.thread_id FROM messages m JOIN threads t ON t.thread_id = m.thread_id "
        "WHERE m.message_id IN ({}) AND (m.awaited = 1 "
        "OR (t.handin_event_id = m.event_id AND t.step = 'review' AND t.result_event_id IS NULL))"
    )
    return context.read(
        lambda view: {row["message_id"]: row["thread_id"] for row in view.all_in(query, wanted)}
    )


def already_sent(context: Context, idempotency_key: str) -> Message | None:
    """Return the message that the caller has sent with this key, if there is one."""
    identity = (context.named(), values.label(idempotency_key, "idempotency_key"))
    query = "SELECT event_id FROM idempotency_keys WHERE agent = ? AND scope = '' AND idempotency_key = ?"

    def look(view: View) -> Message | None:
        row = view.one(query, identity)
        return view.messages_at([row["event_id"]], 0)[0] if row else None

    return context.read(look)


def activity(context: Context, limit: int) -> list[Activity]:
    """List the latest events, each with its thread's subject."""
    limit = values.count(limit, "limit")
    query = (
        "SELECT e.*, t.subject FROM events e LEFT JOIN threads t ON t.thread_id = e.thread_id "
        "WHERE e.type NOT IN ('notice', 'resumed') ORDER BY e.event_id DESC LIMIT ?"
    )
    rows = context.read(lambda view: view.all(query, (limit,)))
    return [Activity(subject=row.pop("subject"), event=event_record(row)) for row in rows]

"""What waits for the person in charge, and what has just happened."""

from __future__ import annotations

from inbox._core.context import Context
from inbox._core.rows import View, event_record, timestamp
from inbox._input import values
from inbox._model import Attention, Event, Message, Record

# Orders failures by time, and keeps apart those of one moment. Event ids would not do: they start again
# in a new inbox at the same path, while a browser still remembers the old ones.
_PLACE = "(t.updated_at * 1000 + t.seq - t.seq / 1000 * 1000)"
_MOST_RANGES = 100


class Failures(Record):
    """Failed threads that were not set aside, the latest first.

    `places` is the range to set aside in order to hide `items`, and no failure that is not among them.
    """

    items: list[Attention]
    count: int
    places: list[int]


class Activity(Record):
    event: Event
    subject: str | None


def position(context: Context) -> int:
    """Return the id of the latest event."""
    return context.read(lambda view: view.last_event_id)


def attention_counts(context: Context) -> dict[str, int]:
    """Count each sort of thing that `status` lists the first few of, failures aside."""
    query = (
        "SELECT (SELECT COUNT(*) FROM messages WHERE awaited = 1) AS question, "
        "(SELECT COUNT(*) FROM threads WHERE lapsed_agent IS NOT NULL) AS lapsed, "
        "(SELECT COUNT(*) FROM threads WHERE stage = 'stuck') AS cannot_start"
    )
    return context.read(lambda view: view.all(query)[0])


def failures(context: Context, set_aside: list[int], limit: int) -> Failures:
    """List failures. `set_aside` has the first and the last place of each range to leave out."""
    bounds = [values.count(each, "set_aside", 0, 2**63 - 1) for each in set_aside[: 2 * _MOST_RANGES]]
    ranges, limit = len(bounds) // 2, values.count(limit, "limit")
    where, given = "t.stage = 'failed'" + f" AND {_PLACE} NOT BETWEEN ? AND ?" * ranges, bounds[: 2 * ranges]

    def look(view: View) -> Failures:
        rows = view.all(
            "SELECT f.*, m.message_id, m.to_agent, m.summary, m.created_at FROM ("
            f"SELECT {_PLACE} AS place, thread_id, task_key, subject, assigned_to, result_event_id "
            f"FROM threads t WHERE {where} ORDER BY place DESC LIMIT ?"
            ") AS f JOIN messages m ON m.event_id = f.result_event_id ORDER BY f.place DESC",
            (*given, limit + 1),
        )
        items = [
            Attention(
                reason="failed",
                key=row["task_key"],
                agent=row["assigned_to"],
                since=timestamp(row["created_at"]),
                **{name: row[name] for name in ("thread_id", "subject", "to_agent", "message_id", "summary")},
            )
            for row in rows[:limit]
        ]
        first = rows[limit]["place"] + 1 if len(rows) > limit else 0
        count = view.all(f"SELECT COUNT(*) AS threads FROM threads t WHERE {where}", given)[0]["threads"]
        return Failures(items=items, count=count, places=[first, rows[0]["place"]] if rows else [])

    return context.read(look)


def still_open(context: Context, questions: list[str]) -> dict[str, str]:
    """Return the thread of each of these questions that still waits for its answer."""
    query = "SELECT message_id, thread_id FROM messages WHERE awaited = 1 AND message_id IN ({})"
    wanted = values.labels(questions, "questions")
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

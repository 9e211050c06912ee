"""Read cursors. They only move forward, and only over messages that an answer has shown."""

from __future__ import annotations

from inbox._core.view import MESSAGE_HEAD, batches, marks
from inbox._model import SYSTEM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._model import Message
    from inbox._store import Query, Row

# The agent's cursor on a thread; `{}` stands for the thread's id.
CURSOR = "COALESCE((SELECT last_read_event_id FROM thread_reads r WHERE r.thread_id = {} AND r.agent = ?), 0)"
_UNREAD = f"thread_id = ? AND event_id > {CURSOR.format('?')} AND from_agent <> ? AND read_ahead = 0"
# Whatever would pass over unread mail leaves the cursor where it is.
_MOVE = f"""
    INSERT INTO thread_reads (thread_id, agent, last_read_message_id, last_read_event_id)
    SELECT ?, ?, ?, ? WHERE (SELECT 1 FROM messages WHERE thread_id = ? AND to_agent = ?
        AND event_id > {CURSOR.format("?")} AND event_id < ? AND unread + 0 = 1 LIMIT 1) IS NULL
    ON CONFLICT (thread_id, agent) DO UPDATE SET
        last_read_message_id = excluded.last_read_message_id,
        last_read_event_id = excluded.last_read_event_id, counted_through = 0
    WHERE excluded.last_read_event_id > thread_reads.last_read_event_id"""
_NEW_MAIL = """SELECT COUNT(*) AS n FROM messages WHERE thread_id = ? AND event_id > ?
    AND from_agent <> ? AND read_ahead = 0 AND COALESCE(to_agent, ?) = ?"""
# With up to this many unread messages, one query both counts them and finds the instructions.
_FEW = 20
_MOST_WARNED_OF = 5


def _unread_query(
    agent: str | None, thread_id: str, with_pool: bool, columns: str, where: str, order: str = ""
) -> Query:
    """The agent's own mail and the pool's are two ranges of an index, which holds nobody else's."""
    select, given = f"SELECT {columns} FROM messages WHERE {_UNREAD} AND {where}", [thread_id, thread_id]
    given += [agent or ""] * 2
    if not with_pool:
        return f"{select} AND to_agent = ? {order}", [*given, agent]
    both = f"{select} AND to_agent = ? UNION ALL {select} AND to_agent IS NULL {order}"
    return both, [*given, agent, *given]


def _may_work_on(view: View, thread: ThreadRow) -> bool:
    return view.agent != thread.created_by or view.agent == thread.assigned_to


def unread_heads(
    view: View, thread: ThreadRow, where: str = "1 = 1", limit: int | None = None, latest: bool = False
) -> list[Row]:
    """The agent's unread messages on a thread, oldest first: the first `limit`, or the `latest` ones.

    What was sent to the pool is for anyone who may work on the thread.
    """
    order = f"ORDER BY event_id{' DESC' * latest}" + ("" if limit is None else f" LIMIT {limit:d}")
    with_pool = _may_work_on(view, thread)
    rows = view.all(*_unread_query(view.agent, thread.thread_id, with_pool, MESSAGE_HEAD, where, order))
    return rows[::-1] if latest else rows


def count_unread(view: View, thread: ThreadRow, where: str = "1 = 1") -> int:
    query = _unread_query(view.agent, thread.thread_id, _may_work_on(view, thread), "COUNT(*) AS n", where)
    return sum(row["n"] for row in view.all(*query))


def tally_query(agent: str | None, thread_id: str) -> Query:
    """The query with which `unread_tally` begins."""
    return _unread_query(agent, thread_id, True, MESSAGE_HEAD, "1 = 1", f"ORDER BY event_id LIMIT {_FEW + 1}")


def unread_tally(change: Change, thread: ThreadRow) -> tuple[int, list[Row]]:
    """How many messages its worker has not read, and the latest few instructions among them."""
    rows = change.all(*tally_query(change.agent, thread.thread_id))
    if len(rows) <= _FEW:
        return len(rows), [row for row in rows if row["instruction"]][-_MOST_WARNED_OF:]
    return _count_on(change, thread), unread_heads(change, thread, "instruction = 1", _MOST_WARNED_OF, True)


def _count_on(change: Change, thread: ThreadRow) -> int:
    """Counts on from this claim's last count, so a holder who never reads pays only for what is new."""
    where, place = "WHERE thread_id = ? AND agent = ?", (thread.thread_id, change.agent)
    last = change.one(
        f"SELECT counted, counted_through FROM thread_reads {where} AND counted_through > ?",
        (*place, thread.claim_event_id or 0),
    )
    if last is None:
        count = count_unread(change, thread)
    else:
        pool = change.agent if _may_work_on(change, thread) else ""
        new = change.all(
            _NEW_MAIL, (thread.thread_id, last["counted_through"], change.agent, pool, change.agent)
        )
        count = last["counted"] + new[0]["n"]
    change.run(
        f"UPDATE thread_reads SET counted = ?, counted_through = ? {where}",
        (count, change.last_event_id, *place),
    )
    return count


def forget_counts(change: Change, thread_id: str) -> None:
    """Needed when a message stops or starts being someone's unread mail while no cursor moves."""
    change.run("UPDATE thread_reads SET counted_through = 0 WHERE thread_id = ?", (thread_id,))


def mark_shown(view: View, thread: ThreadRow, shown: Sequence[Row]) -> list[Message]:
    """Count a thread's `shown` rows as read. Returns the unread messages before them, to be shown as well."""
    event_ids = {row["event_id"] for row in shown}
    earlier = unread_heads(view, thread, f"event_id < {max(event_ids):d}") if shown else []
    passed = [row for row in earlier if row["event_id"] not in event_ids]
    view.mark_read([*passed, *shown])
    return view.messages_at([row["event_id"] for row in passed])


def taken_queries(shown: Sequence[Row]) -> list[Query]:
    """Queries that find any of the unread rows that has been read since."""
    return [
        (f"SELECT 1 AS taken FROM messages WHERE event_id IN ({marks(batch)}) AND unread = 0", batch)
        for batch in batches([row["event_id"] for row in shown if row["unread"]])
    ]


def _may_come_early(row: Row) -> bool:
    return row["kind"] == "question" or (row["kind"], row["from_agent"]) == ("control", SYSTEM)


def advance(change: Change, shown: Sequence[Row], agent: str | None = None) -> None:
    """Mark the rows read. A question or a call to review may pass older mail, which stays unread."""
    if agent is None:
        agent = change.agent
        change.see_agent()
    mail = [row for row in shown if row["unread"] and row["to_agent"] == agent]
    for batch in batches([row["event_id"] for row in mail]):
        # Counted again here, since another process of this name may have read some meanwhile.
        still_unread = f"event_id IN ({marks(batch)}) AND unread = 1 AND COALESCE(to_agent, '') = ?"
        change.run(
            f"UPDATE recipients SET unread = unread - (SELECT COUNT(*) FROM messages WHERE {still_unread}) "
            "WHERE kind = 'agent' AND name = ?",
            (*batch, agent, agent),
        )
        change.run(f"UPDATE messages SET unread = 0 WHERE {still_unread}", (*batch, agent))
    in_order = sorted(shown, key=lambda row: row["event_id"])
    latest = {row["thread_id"]: row for row in in_order if not _may_come_early(row)}
    early = filter(_may_come_early, in_order)
    later = [row for row in early if row["event_id"] >= latest.get(row["thread_id"], row)["event_id"]]
    for row in (*latest.values(), *later):
        place = (row["thread_id"], agent)
        change.run(_MOVE, (*place, row["message_id"], row["event_id"], *place, *place, row["event_id"]))
    for row in (row for row in later if row["to_agent"] == agent):
        change.run(
            f"UPDATE messages SET read_ahead = 1 WHERE event_id = ? AND event_id > {CURSOR.format('?')}",
            (row["event_id"], row["thread_id"], agent),
        )
        forget_counts(change, row["thread_id"])

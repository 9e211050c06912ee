"""Read cursors. They only move forward, and only over messages that an answer has shown."""

from __future__ import annotations

from inbox._core.rows import batches, heads_query, marks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow, View
    from inbox._model import Message
    from inbox._store import Query, Row

# The agent's cursor on a thread; `{}` stands for the thread's id.
CURSOR = "COALESCE((SELECT last_read_event_id FROM thread_reads r WHERE r.thread_id = {} AND r.agent = ?), 0)"
# COALESCE also steers the query onto the thread's own index, whatever else the agent has unread.
_UNREAD = (
    f"thread_id = ? AND event_id > {CURSOR.format('?')} "
    "AND from_agent <> ? AND COALESCE(to_agent, ?) = ? ORDER BY event_id"
)
_MOVE = """
    INSERT INTO thread_reads (thread_id, agent, last_read_message_id, last_read_event_id) VALUES (?, ?, ?, ?)
    ON CONFLICT (thread_id, agent) DO UPDATE SET
        last_read_message_id = excluded.last_read_message_id, last_read_event_id = excluded.last_read_event_id
    WHERE excluded.last_read_event_id > thread_reads.last_read_event_id"""


def unread_heads(view: View, thread: ThreadRow) -> list[Row]:
    """The agent's unread messages on a thread. What was sent to the pool is for anyone who may work on it."""
    only_leads = view.agent == thread.created_by and view.agent != thread.assigned_to
    return view.all(*unread_query(view.agent, thread.thread_id, only_leads))


def unread_query(agent: str | None, thread_id: str, only_leads: bool = False) -> Query:
    return heads_query(_UNREAD, (thread_id, thread_id, agent, agent, "" if only_leads else agent, agent))


def mark_shown(view: View, shown: Sequence[Row], unread: Sequence[Row]) -> list[Message]:
    """Count one thread's `shown` rows as read. Returns the `unread` ones passed over, to be shown as well."""
    event_ids = {row["event_id"] for row in shown}
    last = max(event_ids, default=0)
    passed = [row for row in unread if row["event_id"] < last and row["event_id"] not in event_ids]
    view.mark_read([*passed, *shown])
    return view.messages_at([row["event_id"] for row in passed])


def advance(change: Change, shown: Sequence[Row]) -> None:
    agent = change.agent
    mail = [row["event_id"] for row in shown if row["unread"] and row["to_agent"] == agent]
    for batch in batches(mail):
        # Counted again here, since another process of this name may have read some meanwhile.
        still_unread = f"event_id IN ({marks(batch)}) AND unread = 1"
        change.run(
            f"UPDATE recipients SET unread = unread - (SELECT COUNT(*) FROM messages WHERE {still_unread}) "
            "WHERE kind = 'agent' AND name = ?",
            (*batch, agent),
        )
        change.run(f"UPDATE messages SET unread = 0 WHERE {still_unread}", batch)
    latest = {row["thread_id"]: row for row in sorted(shown, key=lambda row: row["event_id"])}
    for thread_id, row in latest.items():
        change.run(_MOVE, (thread_id, agent, row["message_id"], row["event_id"]))
    change.see_agent()

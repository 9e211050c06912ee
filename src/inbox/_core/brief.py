"""What a claim returns: the thread's messages and its dependencies' results, within the caller's budget."""

from __future__ import annotations

from inbox._core import cursors
from inbox._core.view import messages_query
from inbox._model import ClaimedLease, ClaimResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._model import Dependency, Message
    from inbox._store import Query, Row

# More messages of one sort, or more dependencies, than this cannot fit a budget, so they are not loaded.
MOST_BUDGETED = 100


def rows_query(thread: Query, budget: int | None) -> Query:
    """The latest messages of the thread whose id the SQL expression `thread` gives."""
    limit = "" if budget is None else f" LIMIT {MOST_BUDGETED}"
    return messages_query(f"thread_id = ({thread[0]}) ORDER BY event_id DESC{limit}", thread[1], budget)


def load_rows(view: View, thread: ThreadRow, budget: int | None, latest_rows: list[Row]) -> list[Row]:
    """The messages that the brief may show, oldest first. `latest_rows` may be those of a `rows_query`."""
    is_loaded = latest_rows and latest_rows[0]["thread_id"] == thread.thread_id
    rows = latest_rows if is_loaded else view.all(*rows_query(("?", [thread.thread_id]), budget))
    if budget is not None and len(rows) == MOST_BUDGETED:
        latest = "thread_id = ? AND {} ORDER BY event_id DESC LIMIT {}"
        wanted = [
            *cursors.unread_heads(view, thread, limit=MOST_BUDGETED),
            *view.heads(latest.format("kind = 'task'", 1), (thread.thread_id,)),
            *view.heads(latest.format("kind <> 'progress'", MOST_BUDGETED), (thread.thread_id,)),
        ]
        event_ids = {thread.seq, thread.handin_event_id or thread.seq, *(row["event_id"] for row in wanted)}
        missing = list(event_ids - {row["event_id"] for row in rows})
        rows += view.rows_at(missing, budget)
    return sorted(rows, key=lambda row: row["event_id"])


def brief(change: Change, thread: ThreadRow, rows: list[Row], budget: int | None) -> ClaimResult:
    assert thread.lease_token is not None and thread.claim_event_id is not None
    # A task that replies to another was edited, and stands in its place.
    replaced = {row["in_reply_to"] for row in rows if row["kind"] == "task"}
    current = [row for row in rows if row["kind"] != "task" or row["message_id"] not in replaced]
    result = ClaimResult(
        thread=change.record(thread),
        event_id=thread.claim_event_id,
        lease=ClaimedLease(agent=change.agent, expires_at=thread.expires_at, lease_token=thread.lease_token),
        messages=change.messages(current),
        dependencies=_dependencies(change, thread, budget) if thread.dependencies else [],
        unread=0,
        more=False,
    )
    change.mark_read(rows if budget is None else _shorten(change, thread, result, rows, budget))
    return result


def _dependencies(view: View, thread: ThreadRow, budget: int | None) -> list[Dependency]:
    from inbox._core.dependencies import results_for

    return results_for(view, thread, None if budget is None else MOST_BUDGETED, budget)


def _shorten(
    change: Change, thread: ThreadRow, result: ClaimResult, rows: list[Row], budget: int
) -> list[Row]:
    """Fit the brief to the budget. Returns the rows that then count as read."""
    from inbox._core.budget import fits, share, size

    by_id = {message.message_id: message for message in result.messages}
    is_whole = len(rows) < MOST_BUDGETED
    if is_whole and fits(result.to_dict(), budget) and len(result.dependencies) == thread.dependencies:
        return rows
    unread = cursors.unread_heads(change, thread, limit=MOST_BUDGETED + 1)
    tasks = [message for message in result.messages if message.kind == "task"]
    labels = {
        each.thread_id: size([each.thread_id, each.subject, each.key]) + 40 for each in result.dependencies
    }
    wanted: list[Message] = [
        *(tasks[-1], tasks[0]),
        *(by_id[row["message_id"]] for row in rows if row["event_id"] == thread.handin_event_id),
        *(by_id[row["message_id"]] for row in unread if row["message_id"] in by_id),
        *(each for each in reversed(result.messages) if each.kind != "progress"),
        *(each.result for each in result.dependencies if each.result),
    ]
    needed = len({message.message_id for message in wanted})
    wanted = list({each.message_id: each for each in (*wanted, *reversed(result.messages))}.values())
    room = max(budget - size(result.thread.to_dict()), budget // 2)
    fitted = share(wanted, room, [labels.get(message.thread_id, 0) for message in wanted], needed)
    kept = {message.message_id for message in wanted[:fitted]}
    result.messages = [message for message in result.messages if message.message_id in kept]
    result.dependencies = [
        each for each in result.dependencies if not each.result or each.result.message_id in kept
    ]
    result.more = fitted < len(wanted) or len(result.dependencies) < thread.dependencies

    kept |= {row["message_id"] for row in rows} - by_id.keys()  # a replaced task need not be read
    first_missed = next((row["event_id"] for row in unread if row["message_id"] not in kept), None)
    if first_missed is None:
        return rows
    rest = f"event_id >= {first_missed:d}"
    result.unread = cursors.count_unread(change, thread, rest)
    # The pool's messages become the claimer's own, so that `read` delivers them.
    change.tally("agent", change.agent).unread += cursors.count_unread(
        change, thread, f"{rest} AND to_agent IS NULL"
    )
    change.run(
        "UPDATE messages SET to_agent = ?, unread = 1 "
        f"WHERE thread_id = ? AND to_agent IS NULL AND {rest} AND from_agent <> ?",
        (change.agent, thread.thread_id, change.agent),
    )
    return [row for row in rows if row["event_id"] < first_missed]

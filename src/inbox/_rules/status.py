"""`status`: the whole team at a glance, and what the caller should do next."""

from __future__ import annotations

from inbox._core import pauses
from inbox._core.mail import own_counts
from inbox._core.rows import timestamp
from inbox._input import values
from inbox._model import CLOSED, DEFAULT_LIMIT, HELD, STATUSES, Agent, Attention, StatusResult
from inbox._rules.claim import any_in_stage
from inbox._rules.list import in_stages, latest
from inbox._wording import TEXT, command, worded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow, View
    from inbox._store import Row

_MOST_IDLE_AGENTS = 200


def status(context: Context, *, limit: int = DEFAULT_LIMIT) -> StatusResult:
    """Counts, agents and what needs attention: up to `limit` items of each sort."""
    limit = values.count(limit, "limit")

    def look(view: View) -> StatusResult:
        held = in_stages(view, HELD)
        groups = [
            _questions(view, limit + 1),
            _failures(view, limit + 1),
            _lapses(view, limit + 1),
            _stuck(view, limit + 1),
        ]
        attention = [item for group in groups for item in group[:limit]]
        result = StatusResult(
            counts={each: view.tx.state[each] for each in STATUSES},
            agents=_agents(view, held),
            attention=sorted(
                attention, key=lambda item: view.agent is not None and item.to_agent != view.agent
            ),
            more=any(len(group) > limit for group in groups),
        )
        if paused := pauses.active(view):
            result.pauses = paused
        if view.agent:
            mine = [thread for thread in held if thread.assigned_to == view.agent]
            own = own_counts(view)
            result.holding, result.unread = view.records(mine), own["unread"]
            result.next = worded(_next_command(view, view.agent, mine, own, result.attention))
        return result

    return context.read(look)


def _agents(view: View, held: list[ThreadRow]) -> list[Agent]:
    holdings: dict[str, list[str]] = {}
    for thread in held:
        holdings.setdefault(thread.assigned_to or "", []).append(thread.thread_id)
    query = "SELECT name, last_seen FROM recipients WHERE kind = 'agent'"
    rows = view.all(f"{query} ORDER BY COALESCE(last_seen, 0) DESC, name LIMIT ?", (_MOST_IDLE_AGENTS,))
    rows += view.all_in(query + " AND name IN ({})", list(holdings.keys() - {row["name"] for row in rows}))
    return [
        Agent(
            agent=row["name"],
            last_seen=timestamp(row["last_seen"]) if row["last_seen"] else None,
            holding=holdings.get(row["name"], []),
        )
        for row in rows
    ]


def _item(
    reason: str, thread: ThreadRow, message: Row | None, agent: str | None, summary: str = ""
) -> Attention:
    return Attention(
        reason=reason,
        thread_id=thread.thread_id,
        key=thread.task_key,
        subject=thread.subject,
        agent=agent,
        to_agent=message["to_agent"] if message else thread.created_by,
        message_id=message["message_id"] if message else None,
        summary=message["summary"] if message else summary,
        since=timestamp(message["created_at"] if message else thread.updated_at),
    )


def _questions(view: View, limit: int) -> list[Attention]:
    """The caller's own first, then the longest waiting."""
    rows = view.heads(
        "awaited = 1 ORDER BY CASE WHEN to_agent = ? THEN 0 ELSE 1 END, event_id LIMIT ?", (view.agent, limit)
    )
    threads = view.threads_by_id([row["thread_id"] for row in rows])
    return [
        _item("question", thread, row, row["from_agent"]) for thread, row in zip(threads, rows, strict=True)
    ]


def _failures(view: View, limit: int) -> list[Attention]:
    threads = latest(view, [("stage = ?", ["failed"])], limit)
    rows = view.all_in(
        "SELECT event_id, message_id, to_agent, summary, created_at FROM messages WHERE event_id IN ({})",
        [thread.result_event_id for thread in threads],
    )
    results = {row["event_id"]: row for row in rows}
    return [
        _item("failed", thread, results[thread.result_event_id], thread.assigned_to) for thread in threads
    ]


def _lapses(view: View, limit: int) -> list[Attention]:
    return [
        _item("lapsed", thread, None, thread.lapsed_agent, f"The lease of {thread.lapsed_agent} lapsed")
        for thread in latest(view, [("lapsed_agent IS NOT NULL", [])], limit)
    ]


def _stuck(view: View, limit: int) -> list[Attention]:
    return [
        _item(
            "cannot_start",
            thread,
            None,
            thread.assigned_to,
            "It depends on work that failed or was cancelled",
        )
        for thread in latest(view, [("stage = ?", ["stuck"])], limit)
    ]


def _next_command(view: View, agent: str, held: list[ThreadRow], own: Row, attention: list[Attention]) -> str:
    if not held and any_in_stage(view, "agent", agent, "ready"):
        return command("claim")
    if own["unread"]:
        return command("read")
    for item in attention:
        if item.reason == "question" and item.to_agent == agent and item.agent != agent:
            return command("reply", thread=item.thread_id, summary=TEXT)
    for thread in sorted(held, key=lambda thread: thread.paused):
        # A lease is paused again by waiting on after the answer was read.
        awaits = thread.paused and view.heads("event_id = ? AND awaited = 1", (thread.question_event_id,))
        return command("wait-reply" if awaits else "show", thread=thread.thread_id)
    for item in attention:
        if item.reason == "lapsed" and item.agent == agent:
            return command("claim", thread=item.thread_id)
        if item.reason == "cannot_start" and item.to_agent == agent:
            return command("show", thread=item.thread_id)
    if own["open_threads"] and not any_in_stage(view, "agent", agent, "waiting"):
        return command("read", wait=True)
    if not own["open_threads"] and view.one(
        "SELECT 1 AS found FROM threads WHERE created_by = ? LIMIT 1", (agent,)
    ):
        return command("list")
    finished = latest(view, [("assigned_to = ? AND stage = ?", (agent, stage)) for stage in CLOSED], 1)
    # The claim itself says so if the agent was dismissed.
    return command("claim", pool=[each.pool for each in finished if each.pool], wait=True)

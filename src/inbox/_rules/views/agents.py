"""Every agent: what it holds, what waits for it, and whether it has lost a lease."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from inbox._core.context import Context
from inbox._core.rows import PENDING_STAGES, ThreadRow, timestamp
from inbox._core.view import View, marks
from inbox._input import values
from inbox._model import HELD, Record, Thread
from inbox._rules.mail.list import latest
from inbox._rules.views.hold_ups import shown

if TYPE_CHECKING:
    from inbox._store import Row

_MOST_HELD_SHOWN = 4
# Each lapse, with the agent of the claim before it. inbox also fails a thread that is sent back in its last
# round, but that one is pending by then.
_LAPSES = """
    SELECT thread_id, created_at, (
        SELECT c.agent FROM events c WHERE c.thread_id = e.thread_id AND c.event_id < e.event_id
            AND c.type = 'claimed' ORDER BY c.event_id DESC LIMIT 1
    ) AS holder FROM events e WHERE agent = 'inbox' AND (type = 'expired' OR type = 'failed' AND (
        SELECT b.status FROM events b WHERE b.thread_id = e.thread_id AND b.event_id < e.event_id
        ORDER BY b.event_id DESC LIMIT 1) <> 'pending')"""


class Lapse(Record):
    thread: Thread
    lapsed_at: str


class AgentRow(Record):
    """`held` has the first of the `holds` threads, blocked ones first. `waiting` are pending for the agent.

    `lapses` has the latest of the `lapsed` leases that ran out since the agent was last seen.
    """

    agent: str
    last_seen: str | None
    held: list[Thread]
    holds: int
    waiting: int
    lapses: list[Lapse]
    lapsed: int


def agents(context: Context, limit: int, offset: int = 0) -> list[AgentRow]:
    """List agents: those with a lapse, then those with work, then the rest, each in counting order."""
    start = values.count(offset, "offset", 0)
    page = slice(start, start + values.count(limit, "limit"))

    def look(view: View) -> list[AgentRow]:
        known = view.all("SELECT name, last_seen FROM recipients WHERE kind = 'agent'")
        seen = {row["name"]: row["last_seen"] or 0 for row in known}
        lapses: dict[str, list[Row]] = {}
        for row in view.all(f"{_LAPSES} ORDER BY event_id DESC"):
            if row["created_at"] >= seen.get(row["holder"], 0):
                lapses.setdefault(row["holder"], []).append(row)
        holds, waiting = _counts(view, HELD), _counts(view, PENDING_STAGES)
        order = sorted(
            seen,
            key=lambda name: (name not in lapses, name not in holds, name not in waiting, _counted(name)),
        )
        return [
            _row(view, name, seen[name], holds.get(name, 0), waiting.get(name, 0), lapses.get(name, []))
            for name in order[page]
        ]

    return context.read(look)


def _row(view: View, name: str, seen: int, holds: int, waiting: int, lapses: list[Row]) -> AgentRow:
    held: list[ThreadRow] = []
    for stage in reversed(HELD):
        if room := min(holds, _MOST_HELD_SHOWN) - len(held):
            held += latest(view, [("assigned_to = ? AND stage = ?", (name, stage))], room)
    last = lapses[:_MOST_HELD_SHOWN]
    lost = shown(view, view.threads_by_id([row["thread_id"] for row in last]))
    return AgentRow(
        agent=name,
        last_seen=timestamp(seen) if seen else None,
        held=shown(view, held),
        holds=holds,
        waiting=waiting,
        lapses=[
            Lapse(thread=thread, lapsed_at=timestamp(row["created_at"]))
            for thread, row in zip(lost, last, strict=True)
        ],
        lapsed=len(lapses),
    )


def _counts(view: View, stages: tuple[str, ...]) -> dict[str, int]:
    query = f"SELECT assigned_to, COUNT(*) AS threads FROM threads WHERE stage IN ({marks(stages)})"
    return {row["assigned_to"]: row["threads"] for row in view.all(f"{query} GROUP BY assigned_to", stages)}


def _counted(name: str) -> str:
    """Return a key that sorts worker-2 before worker-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)

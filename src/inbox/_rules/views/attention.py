"""What waits for someone's decision, as `status` lists it."""

from __future__ import annotations

from inbox._core import pauses, presence
from inbox._core.dependencies import why_each_is_stuck
from inbox._core.rows import timestamp
from inbox._results import Attention
from inbox._rules.mail.list import latest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._store import Row

# After this long without a sign of it, an agent may be gone for good. Microseconds.
_QUIET = 600 * 1_000_000


class Attending:
    """Finds up to `limit` items of each sort, within `run` if one is given."""

    def __init__(self, view: View, run: str | None, limit: int) -> None:
        self.view, self.run, self.limit = view, run, limit

    def groups(self) -> list[list[Attention]]:
        sorts = (self.questions, self.reviews, self._failures, self._lapses, self._stuck, self._unclaimed)
        return [find() for find in sorts]

    def _latest(self, where: str, *given: object) -> list[ThreadRow]:
        if self.run is not None:
            where, given = f"{where} AND run_id = ?", (*given, self.run)
        return latest(self.view, [(where, given)], self.limit)

    def questions(self) -> list[Attention]:
        """The caller's own first, then the longest waiting."""
        rows = self.view.heads(
            "awaited = 1 "
            "AND ? IN ('', (SELECT run_id FROM threads t WHERE t.thread_id = messages.thread_id)) "
            "ORDER BY CASE WHEN to_agent = ? THEN 0 ELSE 1 END, event_id LIMIT ?",
            (self.run or "", self.view.agent, self.limit),
        )
        threads = self.view.threads_by_id([row["thread_id"] for row in rows])
        return [
            _item("question", thread, row["from_agent"], row)
            for thread, row in zip(threads, rows, strict=True)
        ]

    def reviews(self) -> list[Attention]:
        """`to_agent` is the named reviewer, or None for a pool. The caller's own come first."""
        threads = self.view.threads(
            "SELECT * FROM threads WHERE step <> 'work' AND step = 'review' AND stage = 'ready' "
            "AND ? IN ('', run_id) "
            "ORDER BY CASE WHEN assigned_to = ? THEN 0 WHEN pool IS NULL THEN 1 ELSE 2 END, seq LIMIT ?",
            (self.run or "", self.view.agent, self.limit),
        )
        handed_in = self._heads([thread.handin_event_id for thread in threads])
        return [
            _item(
                "review", each, each.author, {**handed_in[each.handin_event_id], "to_agent": each.assigned_to}
            )
            for each in threads
        ]

    def _failures(self) -> list[Attention]:
        threads = self._latest("stage = ?", "failed")
        results = self._heads([thread.result_event_id for thread in threads])
        return [_item("failed", each, each.assigned_to, results[each.result_event_id]) for each in threads]

    def _heads(self, event_ids: list[int | None]) -> dict[int | None, Row]:
        query = (
            "SELECT event_id, message_id, to_agent, summary, created_at FROM messages WHERE event_id IN ({})"
        )
        return {row["event_id"]: row for row in self.view.all_in(query, event_ids)}

    def _lapses(self) -> list[Attention]:
        return [
            _item("lapsed", thread, thread.lapsed_agent, f"The lease of {thread.lapsed_agent} lapsed")
            for thread in self._latest("lapsed_agent IS NOT NULL")
        ]

    def _stuck(self) -> list[Attention]:
        threads = self._latest("stage = ?", "stuck")
        return [
            _item("cannot_start", thread, thread.assigned_to, why)
            for thread, why in zip(threads, why_each_is_stuck(self.view, threads), strict=True)
        ]

    def _unclaimed(self) -> list[Attention]:
        return [*self._of_lost_runners(), *self._for_absent_agents(), *self._in_unserved_pools()]

    def _of_lost_runners(self) -> list[Attention]:
        asking = self.view.threads(
            "SELECT * FROM threads WHERE stage = 'blocked' AND by_runner = 1 AND ? IN ('', run_id)",
            (self.run or "",),
        )
        return [
            _item("unclaimed", thread, thread.holder, f"Its runner {thread.holder} is gone")
            for thread in sorted(asking, key=lambda thread: thread.seq)
            if presence.has_lost_its_runner(self.view, thread)
        ]

    def _in_unserved_pools(self) -> list[Attention]:
        """A pause is listed by itself. Work gets as long to be taken as an agent gets to turn up."""
        view = self.view
        pools = view.all(
            "SELECT name FROM recipients WHERE kind = 'pool' AND (SELECT 1 FROM threads t "
            "WHERE t.pool = recipients.name AND t.stage = 'ready' LIMIT 1) IS NOT NULL ORDER BY name"
        )
        explained = presence.served_pools(view, _QUIET) | pauses.held_queues(view) if pools else set()
        items: list[Attention] = []
        for name in (row["name"] for row in pools if row["name"] not in explained):
            oldest = view.threads(
                "SELECT * FROM threads WHERE pool = ? AND stage = ? AND step = 'work' AND updated_at < ? "
                "AND lapsed_agent IS NULL AND ? IN ('', run_id) ORDER BY last_event_id LIMIT ?",
                (name, "ready", view.now - _QUIET, self.run or "", self.limit - len(items)),
            )
            items += [_item("unclaimed", thread, None, f"Nobody serves the pool {name}") for thread in oldest]
        return items

    def _for_absent_agents(self) -> list[Attention]:
        """Ready work for an agent that is not around. One that was never seen gets that long to turn up."""
        view, since = self.view, self.view.now - _QUIET
        items: list[Attention] = []
        for agent in view.all(
            "SELECT name, last_seen FROM recipients WHERE kind = 'agent' AND open_threads > 0 "
            "AND COALESCE(last_seen, 0) < ? AND (SELECT 1 FROM threads t "
            "WHERE t.assigned_to = recipients.name AND t.stage = 'ready' LIMIT 1) IS NOT NULL",
            (since,),
        ):
            name, seen = agent["name"], agent["last_seen"]
            summary = (
                f"{name} has not been seen since {timestamp(seen)[:19]}Z"
                if seen
                else f"{name} was never seen"
            )
            oldest = view.threads(
                "SELECT * FROM threads WHERE assigned_to = ? AND stage = ? AND step = 'work' "
                "AND ? IN ('', run_id) ORDER BY last_event_id LIMIT ?",
                (name, "ready", self.run or "", self.limit),
            )
            items += [
                _item("unclaimed", thread, name, summary)
                for thread in oldest
                if (seen or thread.updated_at < since) and not thread.lapsed_agent
            ]
            if len(items) >= self.limit:
                break
        return items


def _item(reason: str, thread: ThreadRow, agent: str | None, cause: Row | str) -> Attention:
    """`cause` is the message behind it, or a summary."""
    if isinstance(cause, str):
        cause = {
            "to_agent": thread.created_by,
            "message_id": None,
            "summary": cause,
            "created_at": thread.updated_at,
        }
    return Attention(
        reason=reason,
        thread_id=thread.thread_id,
        key=thread.task_key,
        subject=thread.subject,
        agent=agent,
        to_agent=cause["to_agent"],
        message_id=cause["message_id"],
        summary=cause["summary"],
        since=timestamp(cause["created_at"]),
    )


def quiet_leaders(view: View, attention: list[Attention]) -> list[str]:
    """The leaders, other than the caller, who have not been seen lately and whom a thread waits on."""
    awaited = {
        item.to_agent
        for item in attention
        if item.reason in ("question", "review")
        and item.to_agent == view.thread(item.thread_id).created_by != view.agent
    }
    rows = view.all_in(
        "SELECT name, last_seen FROM recipients WHERE kind = 'agent' AND name IN ({})", list(awaited)
    )
    return sorted(row["name"] for row in rows if (row["last_seen"] or 0) < view.now - _QUIET)

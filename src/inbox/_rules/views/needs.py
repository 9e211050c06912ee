"""What waits for a person, with its remedy. Every front end reads it from here."""

from __future__ import annotations

from inbox._core import pauses, presence
from inbox._core.rows import LIVE, timestamp
from inbox._core.tasks import SUPERSEDED
from inbox._results import Need, Pause
from inbox._rules.mail.list import latest
from inbox._wording import shell_word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._store import Row

# After this long without a sign of it, an agent may be gone for good. Microseconds.
_QUIET = 600 * 1_000_000
_HELD = "'claimed', 'in_progress', 'blocked'"
_REMEDIES = {
    "question": 'inbox reply {0} "..."',
    "review": 'inbox {look} {0}, then inbox approve {0} or inbox reject {0} "..."',
    "failed": "inbox logs {0}, then inbox reopen {0}",
    "lapsed": "inbox show {0}",
    "cannot_start": "inbox show {0}",
    "unclaimed": "inbox reassign {0} --pool POOL",
}
# While a runner reviews for a pool, the pool's other reviews only wait their turn.
_NEW_REVIEW = f"""EXISTS (SELECT 1 FROM events e WHERE e.thread_id = t.thread_id AND e.event_id > ?
    AND e.type IN ('handed_in', 'review_wanted', 'escalated', 'reassigned', 'released', 'expired'))
    AND NOT EXISTS (SELECT 1 FROM threads o WHERE o.pool = t.pool AND o.stage IN ({_HELD})
    AND o.step = 'review' AND o.by_runner = 1)"""
_NEW_LAPSE = """EXISTS (SELECT 1 FROM events e WHERE e.thread_id = threads.thread_id AND e.event_id > ?
    AND e.type = 'expired')"""
_STILL_NEEDED = f"NOT EXISTS (SELECT 1 FROM threads t WHERE t.thread_id = threads.thread_id AND {SUPERSEDED})"
# A kill leaves no event, so it is new to whoever has seen no later one.
_KILLED_SINCE = """SELECT name FROM runs WHERE state = 'running' AND alive_until >= COALESCE(
    (SELECT created_at FROM events WHERE event_id <= ? ORDER BY event_id DESC LIMIT 1), 0)"""
_IDLE_RUNS = f"""SELECT * FROM runs WHERE state <> 'planned' AND ? IN ('', name)
    AND (state <> 'running' OR alive_until < ?)
    AND (SELECT 1 FROM threads t WHERE t.run_id = runs.name AND {LIVE} LIMIT 1) IS NOT NULL
    ORDER BY updated_at"""


class Finder:
    """Finds up to `limit` needs of each sort, within `run` if one is given.

    With `after`, it finds only the questions, reviews, failures, lapses and kills since that event.
    """

    def __init__(self, view: View, run: str | None, limit: int, after: int | None = None) -> None:
        self.view, self.run, self.limit, self.after = view, run, limit, after

    def pauses(self) -> list[Pause]:
        """What holds up many threads at once. A run's command is not for a token that sees only its own."""
        view = self.view
        idle = [] if view.unnarrowed else view.all(_IDLE_RUNS, (self.run or "", view.now))
        return [*map(_of_idle_run, idle), *filter(self._concerns_run, pauses.active(view))]

    def _concerns_run(self, pause: Pause) -> bool:
        query = f"SELECT 1 AS found FROM threads WHERE run_id = ? AND land_branch = ? AND {LIVE} LIMIT 1"
        return not self.run or pause.scope != "branch" or bool(self.view.one(query, (self.run, pause.name)))

    def killed_runs(self) -> list[Pause]:
        names = {row["name"] for row in self.view.all(_KILLED_SINCE, (self.after or 0,))}
        return [each for each in self.pauses() if each.reason == "killed" and each.name in names]

    def groups(self) -> list[list[Need]]:
        sorts = (self.questions, self.reviews, self.failures, self.lapses, self._stuck, self._unclaimed)
        return [find() for find in sorts]

    def _latest(self, where: str, *given: object) -> list[ThreadRow]:
        if self.run is not None:
            where, given = f"{where} AND run_id = ?", (*given, self.run)
        return latest(self.view, [(where, given)], self.limit)

    def questions(self) -> list[Need]:
        """The caller's own first, then the longest waiting."""
        rows = self.view.heads(
            "awaited = 1 AND event_id + 0 > ? "
            "AND ? IN ('', (SELECT run_id FROM threads t WHERE t.thread_id = messages.thread_id)) "
            "ORDER BY CASE WHEN to_agent = ? THEN 0 ELSE 1 END, event_id LIMIT ?",
            (self.after or 0, self.run or "", self.view.agent, self.limit),
        )
        threads = self.view.threads_by_id([row["thread_id"] for row in rows])
        return [
            _need("question", thread, row["from_agent"], row)
            for thread, row in zip(threads, rows, strict=True)
        ]

    def reviews(self) -> list[Need]:
        """`to_agent` is the named reviewer, or None for a pool. The caller's own come first."""
        is_new, given = ("1 = 1", []) if self.after is None else (_NEW_REVIEW, [self.after])
        threads = self.view.threads(
            "SELECT * FROM threads t WHERE step <> 'work' AND step = 'review' AND stage = 'ready' "
            f"AND {is_new} AND ? IN ('', run_id) "
            "ORDER BY CASE WHEN assigned_to = ? THEN 0 WHEN pool IS NULL THEN 1 ELSE 2 END, seq LIMIT ?",
            (*given, self.run or "", self.view.agent, self.limit),
        )
        if not threads:
            return []
        from inbox._core import findings  # not at the top, since `status` must start fast

        handed_in = self._heads([thread.handin_event_id for thread in threads])
        # One that the lander asked for is about what the lander found.
        found = findings.standing(self.view, [thread.thread_id for thread in threads])
        asked = {
            each.thread_id: {"summary": each.summary}
            for each in reversed(found)
            if findings.is_unanswered(each)
        }
        return [
            _need(
                "review",
                each,
                each.author,
                {
                    **handed_in[each.handin_event_id],
                    "to_agent": each.assigned_to,
                    **asked.get(each.thread_id, {}),
                },
            )
            for each in threads
        ]

    def failures(self) -> list[Need]:
        after = self.after or 0
        where = f"stage = ? AND last_event_id > ? AND result_event_id > ? AND {_STILL_NEEDED}"
        return self.failed(self._latest(where, "failed", after, after))

    def failed(self, threads: list[ThreadRow]) -> list[Need]:
        results = self._heads([thread.result_event_id for thread in threads])
        return [_need("failed", each, each.assigned_to, results[each.result_event_id]) for each in threads]

    def _heads(self, event_ids: list[int | None]) -> dict[int | None, Row]:
        query = (
            "SELECT event_id, message_id, to_agent, summary, created_at FROM messages WHERE event_id IN ({})"
        )
        return {row["event_id"]: row for row in self.view.all_in(query, event_ids)}

    def lapses(self) -> list[Need]:
        is_new, given = ("1 = 1", []) if self.after is None else (_NEW_LAPSE, [self.after])
        return [
            _need("lapsed", thread, thread.lapsed_agent, f"The lease of {thread.lapsed_agent} lapsed")
            for thread in self._latest(f"lapsed_agent IS NOT NULL AND {is_new}", *given)
        ]

    def _stuck(self) -> list[Need]:
        if not (threads := self._latest("stage = ?", "stuck")):
            return []
        from inbox._core.dependencies import why_each_is_stuck

        return [
            _need("cannot_start", thread, thread.assigned_to, why)
            for thread, why in zip(threads, why_each_is_stuck(self.view, threads), strict=True)
        ]

    def _unclaimed(self) -> list[Need]:
        return [*self._of_lost_runners(), *self._for_absent_agents(), *self._in_unserved_pools()]

    def _of_lost_runners(self) -> list[Need]:
        asking = self.view.threads(
            "SELECT * FROM threads WHERE stage = 'blocked' AND by_runner = 1 AND ? IN ('', run_id)",
            (self.run or "",),
        )
        return [
            _need("unclaimed", thread, thread.holder, f"Its runner {thread.holder} is gone")
            for thread in sorted(asking, key=lambda thread: thread.seq)
            if presence.has_lost_its_runner(self.view, thread)
        ]

    def _in_unserved_pools(self) -> list[Need]:
        """A pause is listed by itself. Work gets as long to be taken as an agent gets to turn up."""
        view = self.view
        pools = view.all(
            "SELECT name FROM recipients WHERE kind = 'pool' AND (SELECT 1 FROM threads t "
            "WHERE t.pool = recipients.name AND t.stage = 'ready' LIMIT 1) IS NOT NULL ORDER BY name"
        )
        explained = presence.served_pools(view, _QUIET) | pauses.held_queues(view) if pools else set()
        items: list[Need] = []
        for name in (row["name"] for row in pools if row["name"] not in explained):
            oldest = view.threads(
                "SELECT * FROM threads WHERE pool = ? AND stage = ? AND step = 'work' AND updated_at < ? "
                "AND lapsed_agent IS NULL AND ? IN ('', run_id) ORDER BY last_event_id LIMIT ?",
                (name, "ready", view.now - _QUIET, self.run or "", self.limit - len(items)),
            )
            items += [_need("unclaimed", thread, None, f"Nobody serves the pool {name}") for thread in oldest]
        return items

    def _for_absent_agents(self) -> list[Need]:
        """Ready work for an agent that is not around. One that was never seen gets that long to turn up."""
        view, since = self.view, self.view.now - _QUIET
        items: list[Need] = []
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
                _need("unclaimed", thread, name, summary)
                for thread in oldest
                if (seen or thread.updated_at < since) and not thread.lapsed_agent
            ]
            if len(items) >= self.limit:
                break
        return items


def _need(reason: str, thread: ThreadRow, agent: str | None, cause: Row | str) -> Need:
    """`cause` is the message behind it, or a summary."""
    if isinstance(cause, str):
        cause = {
            "to_agent": thread.created_by,
            "message_id": None,
            "summary": cause,
            "created_at": thread.updated_at,
        }
    return Need(
        reason=reason,
        thread_id=thread.thread_id,
        run_id=thread.run_id,
        key=thread.task_key,
        subject=thread.subject,
        agent=agent,
        to_agent=cause["to_agent"],
        message_id=cause["message_id"],
        summary=cause["summary"],
        since=timestamp(cause["created_at"]),
        remedy=_REMEDIES[reason].format(
            shell_word(thread.name), look="diff" if thread.pinned_commit else "show"
        ),
    )


def _of_idle_run(run: Row) -> Pause:
    was_killed = run["state"] == "running"
    return Pause(
        scope="run",
        name=run["name"],
        reason="killed" if was_killed else "stopped",
        summary=f"The run {run['name']} {'was killed' if was_killed else 'has stopped'}, with tasks to do",
        agent=run["leader"],
        since=timestamp(run["updated_at"]),
        until=None,
        remedy=run["command"],
    )


def quiet_leaders(view: View, attention: list[Need]) -> list[str]:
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

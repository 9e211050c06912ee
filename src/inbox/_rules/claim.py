"""Taking a thread under a lease, and the brief that comes with it."""

from __future__ import annotations

from inbox._core import cursors, transitions
from inbox._core.change import new_id, queue_topic
from inbox._core.rows import threads_query, timestamp
from inbox._core.wait import Wait, optional_wait
from inbox._errors import InvalidState, NoMatchingWork
from inbox._input import values
from inbox._model import DEFAULT_LEASE_SECONDS, ClaimedLease, ClaimResult, Dependency
from inbox._wording import command, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow, View
    from inbox._input.values import Many
    from inbox._model import Message
    from inbox._store import Query, Row

# The threads that wait in an agent's or a pool's queue.
_QUEUES = {"agent": "assigned_to = ?", "pool": "pool = ?"}
# More dependencies than this cannot fit a budget, so their results are not even loaded.
_MOST_BUDGETED_DEPENDENCIES = 100


def claim(
    context: Context,
    thread: str | None = None,
    *,
    pool: Many = None,
    lease_seconds: float = DEFAULT_LEASE_SECONDS,
    wait: bool = False,
    timeout_seconds: float | None = None,
    idempotency_key: str | None = None,
) -> ClaimResult:
    """Take `thread`, or the next ready one, under a lease. Returns the whole brief."""
    return _Claim(
        context, thread, pool, lease_seconds, optional_wait(wait, timeout_seconds), idempotency_key
    ).run()


class _Claim:
    def __init__(
        self,
        context: Context,
        thread_id: str | None,
        pool: Many,
        lease_seconds: float,
        seconds: float | None,
        key: str | None,
    ) -> None:
        self.context = context
        self.agent = context.named()
        self.thread_id = values.optional_label(thread_id, "thread")
        self.pools = values.names(pool, "pool")
        self.length = values.lease_length(lease_seconds)
        self.key = values.optional_label(key, "idempotency_key")
        self.queues = [("agent", self.agent), *(("pool", name) for name in self.pools)]
        self.waits = seconds is not None
        self.wait = Wait(context, seconds or 0)

    def run(self) -> ClaimResult:
        topics = [queue_topic(*queue) for queue in self.queues]
        return self.wait.until(
            [f"thread:{self.thread_id}"] if self.thread_id else topics, self._look, self._empty
        )

    def _look(self) -> ClaimResult | None:
        # Many may wake for one thread, so later looks take the lock only if there is something to take.
        if self.wait.start >= 0:
            self.context.store.expect(self._query())
            if self.wait.read(self._candidate) is None:
                return None
        self.context.store.expect(self._query())
        return self.context.write(self._take)

    def _take(self, change: Change) -> ClaimResult | None:
        self.wait.observe(change)
        if self.thread_id:
            change.thread(self.thread_id)
        if self.key is not None and (replayed := self._replay(change, self.key)):
            return replayed
        thread = self._candidate(change)
        if thread is None:
            if self.wait.seconds:
                change.see_agent()  # an idle worker shows in `status`, and its name becomes known
            return None
        transitions.move(change, thread, "claimed")
        thread.assigned_to, thread.lapsed_agent, thread.question_event_id = self.agent, None, None
        thread.attempts += 1
        thread.by_runner, thread.runner_finishes = int(self.context.caller.is_runner), 0
        thread.lease_token, thread.lease_length = new_id("lease", 20), self.length
        change.restart_lease(thread)
        if thread.claim_event_id is not None:
            change.run(
                "DELETE FROM idempotency_keys WHERE agent = ? AND scope = ?", (self.agent, thread.thread_id)
            )
        summary = f"Claimed by {self.agent} (attempt {thread.attempts} of {thread.max_attempts})"
        thread.claim_event_id = change.log(thread, "claimed", summary)
        if thread.created_by == self.agent:
            change.warn(
                "self_addressed",
                f"{self.agent} also created this thread, and one's own messages wake no one; "
                "give the leader and the worker different names",
            )
        return _brief(change, thread, self.context.caller.budget)

    def _replay(self, change: Change, key: str) -> ClaimResult | None:
        from inbox._core.idempotency import earlier_use, fingerprint

        def still_held(use: Row) -> bool:
            thread = change.thread(use["thread_id"])
            return thread.holder is not None and thread.claim_event_id == use["event_id"]

        digest = fingerprint([self.thread_id, sorted(self.pools), self.length])
        use = earlier_use(change, "claim", key, digest, still_held)
        if use is None:
            return None
        result = _brief(change, change.thread(use["thread_id"]), self.context.caller.budget)
        result.replayed = True
        return result

    def _query(self) -> Query:
        if self.thread_id:
            return threads_query([self.thread_id])
        first_of = (
            "SELECT * FROM (SELECT * FROM threads WHERE stage = 'ready' AND {} "
            "ORDER BY priority DESC, seq LIMIT 1) AS head"
        )
        heads = " UNION ALL ".join(first_of.format(_QUEUES[kind]) for kind, _ in self.queues)
        return heads, [name for _, name in self.queues]

    def _candidate(self, view: View) -> ThreadRow | None:
        if self.thread_id:
            return self._named(view, view.thread(self.thread_id))
        heads = view.threads(*self._query())
        if not heads and is_dismissed(view, self.agent, self.pools):
            raise self.wait.empty("dismissed", "no more work is coming", "Stop here.")
        return min(heads, key=lambda thread: (-thread.priority, thread.seq), default=None)

    def _named(self, view: View, thread: ThreadRow) -> ThreadRow | None:
        transitions.refuse_closed(view, thread)
        is_mine = thread.assigned_to in (None, self.agent)
        if thread.stage == "waiting" and is_mine and self.wait.seconds:
            return None
        if thread.stage in ("waiting", "stuck"):
            raise _not_ready(view, thread)
        if thread.holder or not is_mine:
            raise transitions.lease_conflict(view, thread, claiming=True)
        return thread

    def _empty(self) -> NoMatchingWork:
        if self.thread_id:
            hint = f"Wait again: {command('claim', thread=self.thread_id, wait=True)}"
            return self.wait.empty("timeout", f"{self.thread_id} is not ready yet", hint)
        pools = f" or in {', '.join(self.pools)}" if self.pools else ""
        message = f"no thread is ready for {self.agent}{pools}"
        hint = f"Wait for one: {command('claim', pool=self.pools, wait=True)}"
        if not self.pools:
            hint += f" (add {option('pool', 'NAME')} for a pool's work)"
        return self.wait.empty("timeout" if self.waits else "empty", message, hint)


def any_in_stage(view: View, kind: str, name: str, *stages: str) -> bool:
    column = "assigned_to" if kind == "agent" else "pool"
    query = f"SELECT 1 AS found FROM threads WHERE {column} = ? AND stage = ? LIMIT 1"
    return any(view.one(query, (name, stage)) for stage in stages)


def is_dismissed(view: View, agent: str, pools: list[str]) -> bool:
    """Whether the agent, or every one of its pools, was dismissed and has nothing left that may yet start."""

    def dismissed(kind: str, name: str) -> bool:
        row = view.recipient(kind, name)
        return bool(row and row["dismissed"]) and not any_in_stage(view, kind, name, "ready", "waiting")

    if dismissed("agent", agent):
        return True
    pools_dismissed = bool(pools) and all(dismissed("pool", pool) for pool in pools)
    return pools_dismissed and not any_in_stage(view, "agent", agent, "ready", "waiting")


def _not_ready(view: View, thread: ThreadRow) -> InvalidState:
    from inbox._core.dependencies import needed_by, why_stuck

    name = thread.thread_id
    waiting_on = [other.thread_id for other in needed_by(view, thread) if other.status != "done"][:20]
    hint = f"Wait for it: {command('claim', thread=name, wait=True)}"
    if thread.hopeless:
        cause = why_stuck(view, thread)
        hint = f"Reopen that thread, or change the list: {command('edit', thread=name, depends_on='IDS')}"
    elif waiting_on:
        cause = f"it waits on {', '.join(waiting_on)}"
    else:
        cause = f"it will be retried at {timestamp(thread.due_at or 0)}"
    details = {"thread_id": name, "status": "pending", "waiting_on": waiting_on}
    return InvalidState(f"{name} is not ready: {cause}", hint, details)


def _brief(change: Change, thread: ThreadRow, budget: int | None) -> ClaimResult:
    assert thread.lease_token is not None and thread.claim_event_id is not None
    rows = change.message_rows("thread_id = ? ORDER BY event_id", (thread.thread_id,), budget)
    result = ClaimResult(
        thread=change.record(thread),
        event_id=thread.claim_event_id,
        lease=ClaimedLease(agent=change.agent, expires_at=thread.expires_at, lease_token=thread.lease_token),
        messages=change.messages(rows),
        dependencies=_dependencies(change, thread, budget) if thread.dependencies else [],
        unread=0,
        more=False,
    )
    change.mark_read(rows if budget is None else _shorten(change, thread, result, rows, budget))
    return result


def _dependencies(view: View, thread: ThreadRow, budget: int | None) -> list[Dependency]:
    from inbox._core.dependencies import needed_by

    needed = needed_by(view, thread)[: None if budget is None else _MOST_BUDGETED_DEPENDENCIES]
    closing = [other.result_event_id for other in needed if other.result_event_id]
    results = {message.thread_id: message for message in view.messages_at(closing, budget)}
    return [
        Dependency(
            thread_id=other.thread_id,
            subject=other.subject,
            key=other.task_key,
            result=results.get(other.thread_id),
        )
        for other in needed
    ]


def _shorten(
    change: Change, thread: ThreadRow, result: ClaimResult, rows: list[Row], budget: int
) -> list[Row]:
    """Fit the brief to the budget. Returns the rows that then count as read."""
    from inbox._core.budget import share, size

    unread = cursors.unread_heads(change, thread)
    by_id = {message.message_id: message for message in result.messages}
    tasks = [message for message in result.messages if message.kind == "task"]
    outcomes = [each.result for each in result.dependencies if each.result]
    labels = {
        each.thread_id: size([each.thread_id, each.subject, each.key]) + 40 for each in result.dependencies
    }
    wanted: list[Message] = [
        *(tasks[-1], tasks[0]),
        *(by_id[row["message_id"]] for row in unread),
        *(each for each in reversed(result.messages) if each.kind != "progress"),
        *outcomes,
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

    first_missed = next((row["event_id"] for row in unread if row["message_id"] not in kept), None)
    if first_missed is None:
        return rows
    for row in unread:
        if row["event_id"] >= first_missed:
            result.unread += 1
            if row["to_agent"] is None:
                # The pool's message becomes the claimer's own, so that `read` delivers it.
                change.run(
                    "UPDATE messages SET to_agent = ?, unread = 1 WHERE event_id = ?",
                    (change.agent, row["event_id"]),
                )
                change.tally("agent", change.agent).unread += 1
    return [row for row in rows if row["event_id"] < first_missed]

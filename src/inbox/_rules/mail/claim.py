"""`claim`: taking a thread under a lease."""

from __future__ import annotations

import time

from inbox._core import brief, transitions
from inbox._core.idempotency import earlier_use, fingerprint, key_queries
from inbox._core.queues import CHECK_IN_SECONDS, Queues
from inbox._core.rows import queue_name, timestamp
from inbox._core.view import threads_query
from inbox._core.wait import Wait, optional_wait
from inbox._errors import InvalidState, LeaseConflict, NoMatchingWork
from inbox._input import values
from inbox._model import DEFAULT_LEASE_SECONDS
from inbox._wording import command, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._input.values import Many
    from inbox._model import ClaimResult
    from inbox._store import Query, Row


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
    seconds = optional_wait(wait, timeout_seconds)
    return _Claim(context, thread, pool, lease_seconds, seconds, idempotency_key).run()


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
        self.context, self.budget = context, context.caller.budget
        self.agent = context.named()
        self.thread_id = values.optional_label(thread_id, "thread")
        self.pools = values.names(pool, "pool")
        self.length = values.lease_length(lease_seconds)
        self.key = values.optional_label(key, "idempotency_key")
        self.queues = Queues(self.agent, self.pools)
        self.waits = seconds is not None
        self.wait = Wait(context, seconds or 0)
        self.check_in_at = 0.0

    def run(self) -> ClaimResult:
        topics = [*self.queues.topics(), *([f"thread:{self.thread_id}"] if self.thread_id else [])]
        return self.wait.until(topics, self._look, self._empty)

    def _look(self) -> ClaimResult | None:
        # Many may wake for one thread, so later looks take the lock only if there is something to take.
        if time.monotonic() < self.check_in_at:
            self.context.store.expect(self._query())
            if self.wait.read(self._candidate) is None:
                return None
        self.check_in_at = time.monotonic() + CHECK_IN_SECONDS * 0.9
        key = key_queries(self.agent, "claim", self.key)
        self.context.store.expect(self._query(), *key, *self._brief_queries())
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
                self.queues.check_in(change, self.wait.seconds_left())
            return None
        expected = [row for query in self._brief_queries() for row in change.all(*query)]
        rows = brief.load_rows(change, thread, self.budget, expected)
        if not self.thread_id:
            self.queues.check_in(change)
        thread.attempts += 1
        thread.by_runner = 0
        if thread.step == "work":
            thread.holds_paths, thread.holds_turn = int(bool(thread.paths)), int(bool(thread.turn_files))
        attempt = f"attempt {thread.attempts} of {thread.max_attempts}"
        what = "for review " if thread.step == "review" else ""
        transitions.lease(change, thread, self.length, f"Claimed {what}by {self.agent} ({attempt})")
        if thread.created_by == self.agent and thread.step == "work" and not thread.base_commit:
            change.warn(
                "self_addressed",
                f"{self.agent} also created this thread, and one's own messages wake no one; "
                "give the leader and the worker different names",
            )
        return brief.brief(change, thread, rows, self.budget)

    def _brief_queries(self) -> list[Query]:
        """Across a network, the messages of the likely thread come along with the transaction's opening."""
        if not self.context.store.is_remote:
            return []
        sql, given = self._query()
        likely = f"SELECT thread_id FROM ({sql}) AS heads ORDER BY priority DESC, seq LIMIT 1"
        return [brief.rows_query((likely, given), self.budget)]

    def _replay(self, change: Change, key: str) -> ClaimResult | None:
        def still_held(use: Row) -> bool:
            thread = change.thread(use["thread_id"])
            return thread.holder is not None and thread.claim_event_id == use["event_id"]

        digest = fingerprint([self.thread_id, sorted(self.pools), self.length])
        use = earlier_use(change, "claim", key, digest, still_held)
        if use is None:
            return None
        thread = change.thread(use["thread_id"])
        result = brief.brief(change, thread, brief.load_rows(change, thread, self.budget, []), self.budget)
        result.replayed = True
        return result

    def _query(self) -> Query:
        return threads_query([self.thread_id]) if self.thread_id else self.queues.heads_query()

    def _candidate(self, view: View) -> ThreadRow | None:
        if self.thread_id:
            return self._named(view, view.thread(self.thread_id))
        thread = self.queues.next_ready(view)
        if thread is None and self.queues.is_dismissed(view):
            raise self.wait.empty("dismissed", "no more work is coming", "Stop here.")
        return thread

    def _named(self, view: View, thread: ThreadRow) -> ThreadRow | None:
        transitions.refuse_closed(view, thread)
        self._require_suitable(thread)
        is_mine = thread.assigned_to in (None, self.agent)
        is_held_up = thread.stage == "ready" and is_mine and (view.in_way_of(thread) or _pause(view, thread))
        if (thread.stage == "waiting" or is_held_up) and is_mine and self.wait.seconds:
            return None
        if thread.stage in ("waiting", "stuck") or is_held_up:
            raise _not_ready(view, thread)
        if thread.holder or not is_mine:
            raise transitions.lease_conflict(view, thread, claiming=True)
        return thread

    def _require_suitable(self, thread: ThreadRow) -> None:
        if thread.step == "land":
            from inbox._core.steps import require_step

            require_step(thread, "work")
        if thread.step == "review":
            reviews_itself = thread.author == self.agent
        else:
            reviews_itself = thread.review_queue == queue_name(self.agent, None)
        if reviews_itself:
            raise LeaseConflict(
                f"{self.agent} cannot both do and review {thread.thread_id}",
                f"Leave it, and take other work with: {command('claim')}",
                {"thread_id": thread.thread_id, "status": thread.status, "step": thread.step},
            )

    def _empty(self) -> NoMatchingWork:
        if self.thread_id:
            hint = f"Wait again: {command('claim', thread=self.thread_id, wait=True)}"
            return self.wait.empty("timeout", f"{self.thread_id} is not ready yet", hint)
        pools = f" or in {', '.join(self.pools)}" if self.pools else ""
        message = f"no thread is ready for {self.agent}{pools}"
        hint = f"Wait for one: {command('claim', pool=self.pools, wait=True)}"
        if not self.pools:
            hint += f" (add {option('pool', 'NAME')} for a pool's work)"
        elif paused := self.context.read(lambda view: view.all_in(_PAUSES, self.pools)):
            message += f"; the pool {paused[0]['name']} is paused: {paused[0]['summary']}"
        return self.wait.empty("timeout" if self.waits else "empty", message, hint)


_PAUSES = "SELECT name, summary FROM pauses WHERE scope = 'pool' AND name IN ({})"


def _pause(view: View, thread: ThreadRow) -> Row | None:
    return next(iter(view.all_in(_PAUSES, [thread.pool] if thread.pool else [])), None)


def _not_ready(view: View, thread: ThreadRow) -> InvalidState:
    from inbox._core.dependencies import needed_by, stuck_hint, why_stuck

    name = thread.thread_id
    waiting_on = [other.thread_id for other in needed_by(view, thread) if other.status != "done"][:20]
    hint = f"Wait for it: {command('claim', thread=name, wait=True)}"
    if thread.failed_dependencies:
        cause, hint = why_stuck(view, thread), stuck_hint(view, thread)
    elif waiting_on:
        cause = f"it waits on {', '.join(waiting_on)}"
    elif thread.due_at:
        cause = f"it will be retried at {timestamp(thread.due_at)}"
    elif other := view.in_way_of(thread):
        cause, waiting_on = f"its paths overlap those of {other}, which was started first", [other]
    else:
        cause = f"its pool, {thread.pool}, is paused"
        hint += f". Or end the pause: {command('resume', pool=thread.pool)}"
    details = {"thread_id": name, "status": "pending", "waiting_on": waiting_on}
    return InvalidState(f"{name} is not ready: {cause}", hint, details)

"""Claims threads while there is a free slot for one, and knows when to stop."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._api.records import Outlook
from inbox._api.session import Session
from inbox._clones.clones import Closed
from inbox._crew.events import News, Tell, Tone
from inbox._crew.service import Service
from inbox._crew.settings import Settings
from inbox._crew.site import Site
from inbox._crew.work.base import Base
from inbox._crew.work.budget import Budget
from inbox._crew.work.claim import CLAIM_ENDED
from inbox._crew.work.job import Job
from inbox._crew.work.outage import Outage, Streak
from inbox._crew.work.outcome import Outcome
from inbox._errors import InboxError, NoMatchingWork
from inbox._model import CLOSED, OUTPUT_BUDGET_BYTES, ClaimResult, Record

_CHECK_IN_SECONDS = 30.0
# How often a runner that only waits for its last commands looks for new work.
_LINGER_SECONDS = 0.25
# How often one that is held back looks whether it still is.
_HELD_SECONDS = 1.0


class RunnerResult(Record):
    """`reason` is `idle`, `dismissed`, `stopped`, `budget`, `outage` or `broken`.

    `counts` has its claims, by what became of their threads.
    """

    agent: str
    reason: str
    counts: dict[str, int]


class Runner(Service):
    def __init__(
        self, inbox: Inbox, settings: Settings, tell: Tell, name: str | None = None, site: Site | None = None
    ) -> None:
        """Raises `InvalidInput` if it could not work."""
        super().__init__(tell)
        # On a server, the name is the token's.
        name = name or (inbox.agent if is_server(inbox.db) else None) or f"runner-{os.urandom(3).hex()}"
        self._session, self._settings, self._pools = (
            Session(inbox, agent=name),
            settings,
            list(settings.pools),
        )
        self._base = base = Base(self, self._session, settings, site)
        self.name = self._session.agent or name
        self._waiter = Session(self._session)
        # The claim's own brief is not used, so it is kept small, and marks nothing read.
        self._claimer = Session(self._session, deferred=True, budget=OUTPUT_BUDGET_BYTES)
        self._outage, self._streak, self._budget = Outage(base), Streak(settings.max_failures), Budget(base)
        self._changed, self._sweeping = threading.Condition(), threading.Lock()
        self._jobs: dict[Job, threading.Thread] = {}
        # The jobs that are over, but for removing their clones. That holds up no other.
        self._tidying: set[Job] = set()
        self._latest: dict[str, threading.Thread] = {}
        self._checked_in_at = 0.0
        self._told: set[str] = set()
        self._paused: set[str] = set()
        self.counts = dict.fromkeys(["done", "failed", "retried", "released", "lost"], 0)

    def try_out(self, stop: Callable[[], object] = lambda: False) -> None:
        """Raises `InvalidInput` if its program cannot work."""
        self._base.program.try_out(self._base.open_site, stop, self.tell)

    @property
    def has_spent_budget(self) -> bool:
        return self._budget.spent is not None

    def is_working_for(self, run: str) -> bool:
        with self._changed:
            return any(job.claim.thread.run_id == run and not job.claim.state.paused for job in self._jobs)

    def result(self) -> RunnerResult:
        self.join()
        return RunnerResult(agent=self.name, reason=self.reason, counts=self.counts)

    def _wake(self) -> None:
        with self._changed:
            self._waiter.close()
            for job in self._jobs:
                job.claim.wake()
            self._changed.notify_all()

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _serve(self) -> None:
        try:
            self._dispatch()
        except Exception as error:
            if not (isinstance(error, InboxError) and self.stopping.is_set()):
                self.stop(error)
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs)
        if self.reason == "broken":
            self._give_back_streak()
        if not self.hurrying.is_set():
            self._sweep()
        self.hurrying.set()  # what follows only tidies `status`
        with suppress(InboxError):
            if not self.fault:
                self._session.check_in(self._pools, 0)
            if self._outage.is_on and not self._outage.gave_up:
                self._outage.withdraw()

    def _has_free_slot(self) -> bool:
        most = self._settings.concurrency
        # Without a clone, a thread that waits for an answer still has the runner's folder to itself.
        blocked = sum(job.claim.state.paused and job.has_clone for job in self._jobs)
        return len(self._jobs) - len(self._tidying) < most + min(blocked, most)

    def _dispatch(self) -> None:
        while True:
            with self._changed:
                may_look = self._changed.wait_for(
                    lambda: self._has_free_slot() or self.stopping.is_set(), _CHECK_IN_SECONDS
                )
                # Taken before looking: a job that ends meanwhile may have put its thread back.
                running = len(self._jobs)
            if self.stopping.is_set():
                return
            if not may_look:
                # The renewals of a long lease are too far apart to show that it is still there.
                self.until_stopped(lambda: self._waiter.check_in(self._pools, 0))
                continue
            state, thread_id = self.until_stopped(self._look)
            if self.stopping.is_set():
                return
            if state == "ready":
                self._take(thread_id)
            elif state is not None:
                if state != "held" and not running:
                    self.reason = state
                    return
                with self._changed:
                    if len(self._jobs) == running and not self.stopping.is_set():
                        self._changed.wait(_HELD_SECONDS if state == "held" else _LINGER_SECONDS)

    def _check_in(self) -> None:
        paused = set(self._waiter.check_in(self._pools, 2 * _CHECK_IN_SECONDS))
        for summary in paused - self._paused:
            self.tell(News(f"waits for `inbox resume`: {summary}"))
        self._paused, self._checked_in_at = paused, time.monotonic()

    def _sweep(self) -> None:
        def closed(thread_ids: list[str]) -> dict[str, Closed]:
            return {each: Closed(landed) for each, landed in self._session.closed_threads(thread_ids).items()}

        if site := self._base.open_site:
            with self._sweeping, suppress(InboxError, OSError):  # `prune` gets what is left
                for kept in site.clones.sweep(closed):
                    self.tell(
                        News(f"{kept.path} is kept, since it holds files or commits that are nowhere else")
                    )

    def _tidy_after(self, job: Job, count: str) -> None:
        with self._changed:
            self._tidying.add(job)
            self._changed.notify_all()
        if job.has_clone and job.claim.state.status in CLOSED:
            self._sweep()
        elif job.has_clone and count == Outcome.HANDED_IN.value:
            self._base.site().clones.shed(job.claim.thread.thread_id)

    def _look(self) -> tuple[str | None, str | None]:
        """Returns `ready`, `held`, a reason to end, or None to look again; and any thread to take."""
        settings, outage, budget = self._settings, self._outage, self._budget
        if time.monotonic() - self._checked_in_at >= _CHECK_IN_SECONDS or not self._checked_in_at:
            self._check_in()
            self._sweep()
        waits_begun = outage.waits_begun
        try:
            # Other pools spend the same budget, and a job may meet an outage, and neither wakes anybody here.
            seconds = 2 * _HELD_SECONDS if budget.is_set or self._jobs else _CHECK_IN_SECONDS
            is_over = outage.gave_up or self._streak.is_too_long
            outlook: Outlook | None = self._waiter.wait_for_work(
                self._pools, settings.until_idle, 0 if is_over else seconds
            )
        except NoMatchingWork:
            outlook = None
        if outage.gave_up or self._streak.is_too_long:
            return "outage" if outage.gave_up else "broken", None
        if outlook and outlook.state != "ready":
            return outlook.state, None
        budget.refresh()
        if budget.spent:
            budget.report(is_work_ready=outlook is not None)
            return "budget" if settings.until_idle else "held", None
        if outlook is None:
            return None, None
        if "budget" in outlook.paused_for and "budget" not in self._told:
            self._told.add("budget")  # once, since a runner with a smaller budget may say so again
            self._waiter.resume_runner(self._pools, "budget")
        outage.observe("outage" in outlook.paused_for, waits_begun)
        return "ready" if outage.admits() else "held", outlook.thread_id

    def _give_back_streak(self) -> None:
        claims, why = (
            self._streak.claims,
            "Its failed attempt was given back: the runner's program fails on every thread.",
        )
        for claim in claims:
            thread = claim.thread
            if self.patiently(
                partial(self._session.give_back_attempt, thread.thread_id, claim.event_id, why)
            ):
                self.counts["failed" if thread.attempts >= thread.max_attempts else "retried"] -= 1
                self.counts["released"] += 1
        program, threads = self._base.program.name, len({each.thread.thread_id for each in claims})
        what = f"{program} failed on {threads} threads in a row in the same words, so its runner stops"
        self.tell(News(f"{what}. Those attempts were given back.", Tone.BAD, output=self._streak.words or ""))

    def _take(self, thread_id: str | None) -> None:
        settings, key = self._settings, os.urandom(16).hex()
        try:
            taken = self.patiently(
                lambda: self._claimer.claim(
                    thread_id, pool=self._pools, lease_seconds=settings.lease_seconds, idempotency_key=key
                )
            )
        except NoMatchingWork:
            return  # someone else was quicker
        except CLAIM_ENDED:
            if thread_id is None:
                raise
            return
        for warning in taken.warnings:
            if warning.code not in self._told:
                self._told.add(warning.code)
                self.tell(News(warning.message, Tone.WARNING))
        self._begin(taken)

    def _begin(self, claim: ClaimResult) -> None:
        self._outage.started(claim)
        job = Job(self._base, claim, self._outage, self._streak, self._budget, self._notify)
        thread_id = claim.thread.thread_id

        def work(earlier: threading.Thread | None) -> None:
            count = None
            try:
                count = job.work(earlier)
                self._tidy_after(job, count)
            except Exception as error:
                self.stop(error)
            with self._changed:
                if count:
                    self.counts[count] = self.counts.get(count, 0) + 1
                self._tidying.discard(job)
                if self._jobs.pop(job) is self._latest[thread_id]:
                    del self._latest[thread_id]
                self._changed.notify_all()

        with self._changed:
            worker = threading.Thread(target=work, args=[self._latest.get(thread_id)], daemon=True)
            worker.start()
            self._jobs[job] = self._latest[thread_id] = worker

"""Claims threads while there is a free slot for one, and knows when to stop."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._api.records import Outlook
from inbox._api.session import Session
from inbox._crew.work.budget import Budget
from inbox._crew.work.job import LOST, Job
from inbox._crew.work.lease import CLAIM_ENDED
from inbox._crew.work.leftovers import Leftovers
from inbox._crew.work.outage import Outage
from inbox._crew.work.settings import Settings
from inbox._crew.work.shared import Shared
from inbox._errors import InboxError, NoMatchingWork
from inbox._model import OUTPUT_BUDGET_BYTES, ClaimResult, Record
from inbox._text.answers import warning_text
from inbox._text.safe import line

_CHECK_IN_SECONDS = 30.0
# How often a runner that only waits for its last commands looks for new work.
_LINGER_SECONDS = 0.25
# How often one that is held back looks whether it still is.
_HELD_SECONDS = 1.0


class RunnerResult(Record):
    """`reason` is `idle`, `dismissed`, `stopped`, `budget` or `outage`. `counts` has claims by outcome."""

    agent: str
    reason: str
    counts: dict[str, int]


class Runner:
    """Works in threads of its own, so that a program can hold several. It installs no signal handlers."""

    def __init__(
        self, inbox: Inbox, settings: Settings, say: Callable[[str], None], name: str | None = None
    ) -> None:
        """Raises `InvalidInput` if it could not work. `say` gets each line of its log, from any thread."""
        # On a server, the name is the token's.
        name = name or (inbox.agent if is_server(inbox.db) else None) or f"runner-{os.urandom(3).hex()}"
        self._shared = shared = Shared(Session(inbox, agent=name, is_runner=True), settings, say)
        self.name = shared.inbox.agent or name
        self._waiter = Session(shared.inbox)
        # The claim's own brief is not used, so it is kept small, and marks nothing read.
        self._claimer = Session(shared.inbox, deferred=True, budget=OUTPUT_BUDGET_BYTES)
        self._outage, self._budget, self._leftovers = Outage(shared), Budget(shared), Leftovers(shared)
        self._ended, self._changed = threading.Event(), threading.Condition()
        self._jobs: dict[Job, threading.Thread] = {}
        self._latest: dict[str, threading.Thread] = {}
        self._checked_in_at = 0.0
        self._paused: set[str] = set()
        self._check_in()
        self._warned: set[str] = set()
        self.counts = dict.fromkeys(["done", "failed", "retried", "released", LOST], 0)
        self.reason = "stopped"
        self.fault: Exception | None = None

    @property
    def has_spent_budget(self) -> bool:
        return self._budget.spent is not None

    def is_working_for(self, run: str) -> bool:
        with self._changed:
            return any(job.run == run and not job.is_blocked for job in self._jobs)

    def start(self, on_end: Callable[[], None] = lambda: None) -> None:
        threading.Thread(target=self._run, args=[on_end], daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        """Returns whether the runner has ended."""
        return self._ended.wait(seconds)

    def result(self) -> RunnerResult:
        """Waits for the runner's end. Raises the fault that ended it, if one did."""
        self.wait()
        if self.fault:
            raise self.fault
        return RunnerResult(agent=self.name, reason=self.reason, counts=self.counts)

    def stop(self, fault: Exception | None = None) -> None:
        """End the commands and hand their threads back. Safe from any thread."""
        with self._changed:
            self.fault = self.fault or fault
            self._shared.stopping.set()
            self._waiter.close()
            for job in self._jobs:
                job.wake()
            self._changed.notify_all()

    def hurry(self) -> None:
        """Stop, and wait neither for the commands nor for the database."""
        self._shared.hurry.set()
        self.stop()

    def _run(self, on_end: Callable[[], None]) -> None:
        shared = self._shared
        try:
            self._dispatch()
        except Exception as error:
            if not (isinstance(error, InboxError) and shared.stopping.is_set()):
                self.stop(error)
        finally:
            with self._changed:
                self._changed.wait_for(lambda: not self._jobs)
            for thread in (each.thread for each in self._outage.given_back):
                outcome = "failed" if thread.attempts >= thread.max_attempts else "retried"
                if self.counts[outcome]:
                    self.counts[outcome] -= 1
                    self.counts["released"] += 1
            if not shared.stopping.is_set():
                self._leftovers.sweep()
            shared.hurry.set()  # what follows only tidies `status`
            with suppress(InboxError):
                if not self.fault:
                    shared.session.check_in(shared.settings.pools, 0)
                if self._outage.is_on and not self._outage.gave_up:
                    self._outage.withdraw()
            self._ended.set()
            on_end()

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _has_free_slot(self) -> bool:
        settings = self._shared.settings
        # Without worktrees, a thread that waits for an answer still has the runner's folder to itself.
        blocked = (
            sum(job.is_blocked for job in self._jobs) if settings.unattended and settings.worktree else 0
        )
        return len(self._jobs) < settings.concurrency + min(blocked, settings.concurrency)

    def _dispatch(self) -> None:
        shared = self._shared
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._has_free_slot() or shared.stopping.is_set())
                # Taken before looking: a job that ends meanwhile may have put its thread back.
                running = len(self._jobs)
            if shared.stopping.is_set():
                return
            state = shared.patiently(self._look, lambda: not shared.stopping.is_set())
            if shared.stopping.is_set():
                return
            if state == "ready":
                self._take()
            elif state is not None:
                if state != "held" and not running:
                    self.reason = state
                    return
                with self._changed:
                    if len(self._jobs) == running and not shared.stopping.is_set():
                        self._changed.wait(_HELD_SECONDS if state == "held" else _LINGER_SECONDS)

    def _check_in(self) -> None:
        paused = set(self._waiter.check_in(self._shared.settings.pools, 2 * _CHECK_IN_SECONDS))
        for summary in paused - self._paused:
            self._shared.say(f"waits for `inbox resume`: {line(summary)}")
        self._paused = paused
        self._checked_in_at = time.monotonic()

    def _look(self) -> str | None:
        """Returns `ready`, `held`, a reason to end, or None to look again."""
        settings, outage, budget = self._shared.settings, self._outage, self._budget
        if outage.gave_up:
            return "outage"
        if time.monotonic() - self._checked_in_at >= _CHECK_IN_SECONDS:
            self._check_in()
            self._leftovers.sweep()
        waits_begun = outage.waits_begun
        try:
            # Other pools spend the same budget, and that wakes nobody here.
            seconds = 2 * _HELD_SECONDS if budget.is_set else _CHECK_IN_SECONDS
            outlook: Outlook | None = self._waiter.wait_for_work(settings.pools, settings.until_idle, seconds)
        except NoMatchingWork:
            outlook = None
        if outlook and outlook.state != "ready":
            return outlook.state
        budget.refresh()
        if budget.spent:
            budget.report(is_work_ready=outlook is not None)
            return "budget" if settings.until_idle else "held"
        if outlook is None:
            return None
        if "budget" in outlook.paused_for and "budget" not in self._warned:
            self._warned.add("budget")  # once, since a runner with a smaller budget may say so again
            self._waiter.resume_runner(settings.pools, "budget")
        outage.observe("outage" in outlook.paused_for, waits_begun)
        return "ready" if outage.admits() else "held"

    def _take(self) -> None:
        shared, settings, key = self._shared, self._shared.settings, os.urandom(16).hex()

        def claim(thread_id: str | None) -> ClaimResult:
            return shared.patiently(
                lambda: self._claimer.claim(
                    thread_id, pool=settings.pools, lease_seconds=settings.lease_seconds, idempotency_key=key
                )
            )

        taken, failed = None, list(self._outage.failed)
        if failed:
            # The threads that have just failed may be bad themselves, so another makes the trial.
            with suppress(*CLAIM_ENDED, NoMatchingWork):
                taken = claim(shared.patiently(lambda: shared.session.thread_to_try(settings.pools, failed)))
        try:
            taken = taken or claim(None)
        except NoMatchingWork:
            return  # someone else was quicker
        for warning in taken.warnings:
            if warning.code not in self._warned:
                self._warned.add(warning.code)
                shared.say(warning_text(warning.to_dict()))
        self._begin(taken)

    def _begin(self, claim: ClaimResult) -> None:
        self._outage.started(claim)
        job = Job(self._shared, claim, self._outage, self._budget, self._notify)
        thread_id = claim.thread.thread_id

        def work(earlier: threading.Thread | None) -> None:
            outcome = None
            try:
                outcome = job.work(earlier)
                if job.tree_left:
                    self._leftovers.note(claim, job.tree_left)
            except Exception as error:
                self.stop(error)
            with self._changed:
                if outcome:
                    self.counts[outcome] = self.counts.get(outcome, 0) + 1
                if self._jobs.pop(job) is self._latest[thread_id]:
                    del self._latest[thread_id]
                self._changed.notify_all()

        with self._changed:
            worker = threading.Thread(target=work, args=[self._latest.get(thread_id)], daemon=True)
            worker.start()
            self._jobs[job] = self._latest[thread_id] = worker

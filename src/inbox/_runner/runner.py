"""Claims threads while there is a free place for one, and knows when to stop."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable

from inbox._api.inbox import Inbox
from inbox._api.runner import RunnerSession
from inbox._api.session import Session
from inbox._errors import InboxError, NoMatchingWork
from inbox._model import ClaimResult, Record
from inbox._runner.job import LOST, Job
from inbox._runner.lease import OUTCOMES
from inbox._runner.settings import Settings
from inbox._runner.shared import Shared
from inbox._text.answers import warning_text

_CHECK_IN_SECONDS = 30.0
# How often a runner that only waits for its last commands looks for new work.
_LINGER_SECONDS = 0.25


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
        self.name = name or f"runner-{os.urandom(3).hex()}"
        self._shared = shared = Shared(Session(inbox, agent=self.name, is_runner=True), settings, say)
        self._ended = threading.Event()
        self._waiter = RunnerSession(shared.inbox)
        self._changed = threading.Condition()
        self._jobs: dict[Job, threading.Thread] = {}
        self._latest: dict[str, threading.Thread] = {}
        self._checked_in_at = time.monotonic()
        self._warned: set[str] = set()
        self.counts = dict.fromkeys([*OUTCOMES.values(), LOST], 0)
        # Why it ended: `idle`, `dismissed` or `stopped`.
        self.reason = "stopped"
        self.fault: Exception | None = None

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
        return RunnerResult(
            agent=self._shared.inbox.agent or self.name, reason=self.reason, counts=self.counts
        )

    def hurry(self) -> None:
        """Stop, and wait neither for the commands nor for the database."""
        self._shared.hurry.set()
        self.stop()

    def _run(self, on_end: Callable[[], None]) -> None:
        try:
            self._dispatch()
        except Exception as error:
            if not (isinstance(error, InboxError) and self._shared.stopping.is_set()):
                self.stop(error)
        finally:
            with self._changed:
                self._changed.wait_for(lambda: not self._jobs)
            self._shared.watchdog.close()
            self._ended.set()
            on_end()

    def stop(self, fault: Exception | None = None) -> None:
        """End the commands and hand their threads back. Safe from any thread."""
        with self._changed:
            self.fault = self.fault or fault
            self._shared.stopping.set()
            self._waiter.close()
            for job in self._jobs:
                job.stir()
            self._changed.notify_all()

    def _dispatch(self) -> None:
        shared = self._shared
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: len(self._jobs) < shared.settings.concurrency or shared.stopping.is_set()
                )
                # Taken before looking: a job that ends meanwhile may have put its thread back.
                running = len(self._jobs)
            if shared.stopping.is_set():
                return
            outlook = shared.patiently(self._outlook, lambda: not shared.stopping.is_set())
            if outlook == "ready" and not shared.stopping.is_set():
                self._take()
            elif outlook in ("idle", "dismissed"):
                if not running:
                    self.reason = outlook
                    return
                with self._changed:
                    if len(self._jobs) == running:
                        self._changed.wait(_LINGER_SECONDS)

    def _outlook(self) -> str | None:
        settings = self._shared.settings
        if time.monotonic() - self._checked_in_at >= _CHECK_IN_SECONDS:
            self._waiter.check_in()
            self._checked_in_at = time.monotonic()
        try:
            return self._waiter.wait_for_work(settings.pools, settings.until_idle, _CHECK_IN_SECONDS).state
        except NoMatchingWork:
            return None

    def _take(self) -> None:
        shared, settings, key = self._shared, self._shared.settings, os.urandom(16).hex()
        try:
            claim = shared.patiently(
                lambda: shared.session.claim(
                    pool=settings.pools, lease_seconds=settings.lease_seconds, idempotency_key=key
                )
            )
        except NoMatchingWork:
            return  # someone else was quicker
        for warning in claim.warnings:
            if warning.code not in self._warned:
                self._warned.add(warning.code)
                shared.say(warning_text(warning.to_dict()))
        self._begin(claim)

    def _begin(self, claim: ClaimResult) -> None:
        job, thread_id = Job(self._shared, claim), claim.thread.thread_id

        def work(earlier: threading.Thread | None) -> None:
            outcome = None
            try:
                outcome = job.work(earlier)
            except Exception as error:
                self.stop(error)
            with self._changed:
                if outcome:
                    self.counts[outcome] += 1
                if self._jobs.pop(job) is self._latest[thread_id]:
                    del self._latest[thread_id]
                self._changed.notify_all()

        with self._changed:
            worker = threading.Thread(target=work, args=[self._latest.get(thread_id)], daemon=True)
            worker.start()
            self._jobs[job] = self._latest[thread_id] = worker

"""Claims threads while there is a free place for one, and knows when to stop."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable

from inbox._api.runner import RunnerSession
from inbox._errors import InboxError, NoMatchingWork
from inbox._model import ClaimResult
from inbox._runner.job import LOST, Job
from inbox._runner.keeper import OUTCOMES
from inbox._runner.shift import Shift
from inbox._text.answers import warning_text

_CHECK_IN_SECONDS = 30.0
# How often a runner that only waits for its last commands looks for new work.
_LINGER_SECONDS = 0.25


class Runner:
    def __init__(self, shift: Shift) -> None:
        self._shift = shift
        self._waiter = RunnerSession(shift.inbox)
        self._changed = threading.Condition()
        self._jobs: dict[Job, threading.Thread] = {}
        self._latest: dict[str, threading.Thread] = {}
        self._checked_in_at = time.monotonic()
        self._warned: set[str] = set()
        self.counts = dict.fromkeys([*OUTCOMES.values(), LOST], 0)
        # Why it ended: `idle`, `dismissed` or `stopped`.
        self.reason = "stopped"
        self.fault: Exception | None = None

    def run(self, on_end: Callable[[], None]) -> None:
        try:
            self._dispatch()
        except Exception as error:
            if not (isinstance(error, InboxError) and self._shift.stopping.is_set()):
                self.stop(error)
        finally:
            with self._changed:
                self._changed.wait_for(lambda: not self._jobs)
            self._shift.warden.close()
            on_end()

    def stop(self, fault: Exception | None = None) -> None:
        """End the commands and hand their threads back. Safe from any thread."""
        with self._changed:
            self.fault = self.fault or fault
            self._shift.stopping.set()
            self._waiter.close()
            for job in self._jobs:
                job.stir()
            self._changed.notify_all()

    def _dispatch(self) -> None:
        shift = self._shift
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: len(self._jobs) < shift.settings.concurrency or shift.stopping.is_set()
                )
                # Taken before looking: a job that ends meanwhile may have put its thread back.
                running = len(self._jobs)
            if shift.stopping.is_set():
                return
            outlook = shift.patiently(self._outlook, lambda: not shift.stopping.is_set())
            if outlook == "ready" and not shift.stopping.is_set():
                self._take()
            elif outlook in ("idle", "dismissed"):
                if not running:
                    self.reason = outlook
                    return
                with self._changed:
                    if len(self._jobs) == running:
                        self._changed.wait(_LINGER_SECONDS)

    def _outlook(self) -> str | None:
        settings = self._shift.settings
        if time.monotonic() - self._checked_in_at >= _CHECK_IN_SECONDS:
            self._waiter.check_in()
            self._checked_in_at = time.monotonic()
        try:
            return self._waiter.wait_for_work(settings.pools, settings.until_idle, _CHECK_IN_SECONDS).state
        except NoMatchingWork:
            return None

    def _take(self) -> None:
        shift, settings, key = self._shift, self._shift.settings, os.urandom(16).hex()
        try:
            claim = shift.patiently(
                lambda: shift.session.claim(
                    pool=settings.pools, lease_seconds=settings.lease_seconds, idempotency_key=key
                )
            )
        except NoMatchingWork:
            return  # someone else was quicker
        for warning in claim.warnings:
            if warning.code not in self._warned:
                self._warned.add(warning.code)
                shift.say(warning_text(warning.to_dict()))
        self._begin(claim)

    def _begin(self, claim: ClaimResult) -> None:
        job, thread_id = Job(self._shift, claim), claim.thread.thread_id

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

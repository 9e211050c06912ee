"""Holds a runner back while no thread can succeed: after a usage limit, or several failures in a row."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from inbox._crew.work.shared import Shared
from inbox._model import ClaimResult
from inbox._text.safe import line
from inbox._text.usage import duration

FIRST_WAIT_SECONDS = 30.0
LONGEST_WAIT_SECONDS = 900.0
GIVE_UP_SECONDS = 24 * 3600.0


class Unavailable(Exception):
    """A usage limit, which may reset at a `time.time`, or else a failure to set up or publish a worktree."""

    def __init__(self, cause: str, resets_at: float | None = None, is_set_up: bool = False) -> None:
        super().__init__(cause)
        self.resets_at, self.is_set_up = resets_at, is_set_up


class Outage:
    """After each wait one attempt, the trial, goes first. Safe to share between threads."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        # Held while a failure is judged and written, so that no attempt is given back before it has failed.
        self._lock = threading.RLock()
        # By the wall clock, which goes on while a laptop sleeps.
        self._since: float | None = None
        self._until = 0.0
        self._wait = FIRST_WAIT_SECONDS
        self._trial: ClaimResult | None = None
        self._is_limit = False
        # The claims that have failed in a row, and the threads that have failed during this outage.
        self._streak: list[ClaimResult] = []
        self.failed: set[str] = set()
        # Threads that failed in an outage after which another succeeded. They get no second benefit of doubt.
        self._suspects: set[str] = set()
        # Whether `status` may show an outage, which an earlier runner can have left.
        self._is_shown = False
        self.waits_begun = 0
        self.gave_up = False
        # The failed claims that were undone.
        self.given_back: list[ClaimResult] = []

    @property
    def is_on(self) -> bool:
        return self._since is not None

    def admits(self) -> bool:
        with self._lock:
            return not self.is_on or (self._trial is None and time.time() >= self._until)

    def observe(self, is_shown: bool, waits_begun: int) -> None:
        """Take note of whether `status` showed the outage when `waits_begun` had that value."""
        with self._lock:
            if waits_begun == self.waits_begun:
                self._is_shown = is_shown
                if not is_shown:
                    self._until = 0.0  # someone has run `resume`

    def started(self, claim: ClaimResult) -> None:
        with self._lock:
            if self.is_on and self.admits():
                self._trial = claim

    def ended(self, claim: ClaimResult) -> None:
        with self._lock:
            if self._trial is claim:
                self._trial = None

    def answered(self, claim: ClaimResult) -> None:
        """A model has answered, so a usage limit is over without waiting for the trial's end."""
        if self._is_limit and self._trial is claim:
            self.worked(claim)

    def worked(self, claim: ClaimResult) -> None:
        with self._lock:
            if self.is_on and self._trial is not claim:
                return  # it had started before
            if self.is_on:
                self._shared.say("the outage is over")
            self.withdraw()
            self._suspects |= self.failed
            self._since, self._trial, self._wait = None, None, FIRST_WAIT_SECONDS
            self._streak, self.failed = [], set()

    def withdraw(self) -> None:
        """Take the outage out of `status`, unless it is another runner's, which still waits it out."""
        if self._is_shown:
            shared, self._is_shown = self._shared, False
            pools, is_anothers = shared.settings.pools, not self.is_on
            shared.patiently(lambda: shared.session.resume_runner(pools, "outage", is_anothers))

    def is_suspect(self, claim: ClaimResult) -> bool:
        return not self.is_on and claim.thread.thread_id in self._suspects

    def hit(self, claim: ClaimResult, error: Unavailable, hand_back: Callable[[], None]) -> None:
        """An attempt has met an outage for certain."""
        with self._lock:
            hand_back()
            if error.is_set_up:
                self.failed.add(claim.thread.thread_id)
            self._hold(claim, str(error), not error.is_set_up, error.resets_at)

    def judge(
        self, claim: ClaimResult, cause: str, fail: Callable[[], None], hand_back: Callable[[], None]
    ) -> None:
        """Call `fail` for a failed attempt, or `hand_back` if it looks like part of an outage."""
        most, thread_id = self._shared.settings.max_failures, claim.thread.thread_id
        with self._lock:
            self.answered(claim)
            if most is None or self.is_suspect(claim):
                return fail()
            if self.is_on:
                # Once every thread has been tried, trials count. Otherwise bad tasks alone would never end.
                (fail if self._trial is claim and thread_id in self.failed else hand_back)()
            elif len({thread_id, *(each.thread.thread_id for each in self._streak)}) < most:
                self._streak.append(claim)
                return fail()
            else:
                hand_back()
                self._give_back_streak()
            self.failed.add(thread_id)
            self._hold(claim, f"{len(self.failed)} threads failed in a row, the last with: {cause}", False)
        return None

    def _give_back_streak(self) -> None:
        shared, why = self._shared, "Its failed attempt was given back: the runner has an outage."

        def give_back(claim: ClaimResult) -> None:
            thread_id = claim.thread.thread_id
            if shared.patiently(lambda: shared.session.give_back_attempt(thread_id, claim.event_id, why)):
                self.given_back.append(claim)
            self.failed.add(thread_id)

        for claim in self._streak:
            give_back(claim)
        self._streak = []

    def _hold(self, claim: ClaimResult, cause: str, is_limit: bool, resets_at: float | None = None) -> None:
        shared, now = self._shared, time.time()
        is_stated = resets_at is not None and resets_at > now
        if self.is_on and self._trial is not claim and not (is_stated and (resets_at or 0) > self._until):
            return  # it had started before the wait, and tells nothing new
        self._since, self._trial, self._is_limit = self._since or now, None, is_limit
        last_try = self._since + GIVE_UP_SECONDS
        self._until = min(resets_at if resets_at and is_stated else now + self._wait, last_try)
        self._wait = min(2 * self._wait, LONGEST_WAIT_SECONDS)
        self.gave_up = now >= last_try
        seconds = None if self.gave_up else self._until - now
        plan = "gave up after a day" if seconds is None else f"tries again in {duration(seconds)}"
        summary = f"{shared.inbox.agent} has an outage and {plan}. {line(cause, 1000)}"
        shared.say(summary)
        self._is_shown = True
        shared.patiently(
            lambda: shared.session.pause_runner(shared.settings.pools, "outage", summary, seconds)
        )
        self.waits_begun += 1

"""Holds a runner back while the evidence says that no thread can succeed."""

from __future__ import annotations

import os
import threading
import time

from inbox._crew.events import News, Tone
from inbox._crew.work.base import Base
from inbox._model import ClaimResult
from inbox._text.safe import line
from inbox._text.usage import duration

FIRST_WAIT_SECONDS = 30.0
LONGEST_WAIT_SECONDS = 900.0
GIVE_UP_SECONDS = 24 * 3600.0


class Unavailable(Exception):
    """Something that every thread needs is away. It may be back at `resets_at`, a `time.time`."""

    def __init__(self, cause: str, resets_at: float | None = None) -> None:
        super().__init__(cause)
        self.resets_at = resets_at


class Outage:
    """After each wait one attempt, the trial, goes first. Safe to share between threads."""

    def __init__(self, base: Base) -> None:
        self._base = base
        self.lock = threading.RLock()
        # By the wall clock, which goes on while a laptop sleeps.
        self._since: float | None = None
        self._until = 0.0
        self._wait = FIRST_WAIT_SECONDS
        self._trial: ClaimResult | None = None
        # Whether `status` may show an outage, which an earlier runner can have left.
        self._is_shown = False
        self.waits_begun = 0
        self.gave_up = False

    @property
    def is_on(self) -> bool:
        return self._since is not None

    def admits(self) -> bool:
        with self.lock:
            return not self.is_on or (self._trial is None and time.time() >= self._until)

    def observe(self, is_shown: bool, waits_begun: int) -> None:
        """Take note of whether `status` showed the outage when `waits_begun` had that value."""
        with self.lock:
            if waits_begun == self.waits_begun:
                self._is_shown = is_shown
                if not is_shown:
                    self._until = 0.0  # someone has run `resume`

    def started(self, claim: ClaimResult) -> None:
        with self.lock:
            if self.is_on and self.admits():
                self._trial = claim

    def ended(self, claim: ClaimResult) -> None:
        with self.lock:
            if self._trial is claim:
                self._trial = None

    def got_through(self, claim: ClaimResult) -> None:
        """The attempt met no outage, whatever else becomes of it."""
        with self.lock:
            if self.is_on and self._trial is not claim:
                return  # it had started before
            if self.is_on:
                self._base.tell(News("the outage is over", Tone.GOOD))
            self.withdraw()
            self._since, self._trial, self._wait = None, None, FIRST_WAIT_SECONDS

    def withdraw(self) -> None:
        """Take the outage out of `status`, unless it is another runner's, which still waits it out."""
        if self._is_shown:
            base, self._is_shown, is_anothers = self._base, False, not self.is_on
            base.patiently(
                lambda: base.session.resume_runner(list(base.settings.pools), "outage", is_anothers)
            )

    def hit(self, claim: ClaimResult, error: Unavailable) -> None:
        base, now = self._base, time.time()
        stated = error.resets_at if error.resets_at and error.resets_at > now else 0
        with self.lock:
            if self.is_on and self._trial is not claim and stated <= self._until:
                return  # it had started before the wait, and tells nothing new
            self._since, self._trial = self._since or now, None
            last_try = self._since + GIVE_UP_SECONDS
            self._until = min(stated or now + self._wait, last_try)
            self._wait = min(2 * self._wait, LONGEST_WAIT_SECONDS)
            self.gave_up = now >= last_try
            seconds = None if self.gave_up else self._until - now
            plan = "gave up after a day" if seconds is None else f"tries again in {duration(seconds)}"
            summary = (
                f"{os.path.basename(base.program.name)} has an outage and {plan}. {line(str(error), 1000)}"
            )
            base.tell(News(summary, Tone.WARNING))
            self._is_shown = True
            base.patiently(
                lambda: base.session.pause_runner(list(base.settings.pools), "outage", summary, seconds)
            )
            self.waits_begun += 1


class Streak:
    """Failures in the same words on one thread after another, which say more of the program than of them."""

    def __init__(self, most: int) -> None:
        self._most = most
        # Held while a failure is counted and written, so that no attempt is given back before it has failed.
        self.lock = threading.Lock()
        self.words: str | None = None
        self.claims: list[ClaimResult] = []

    def add(self, claim: ClaimResult, words: str | None) -> None:
        """`words` are None for an attempt that ended in any other way."""
        if not self.is_too_long:
            self.claims = [*(self.claims if words == self.words else ()), claim] if words else []
            self.words = words
        elif words == self.words:
            self.claims.append(claim)

    @property
    def is_too_long(self) -> bool:
        return 0 < self._most <= len({each.thread.thread_id for each in self.claims})

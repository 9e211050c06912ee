"""Takes batches from a branch's queue, waits while it is held up, and knows when to stop."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._api.records import Candidate, Candidates
from inbox._api.session import Session
from inbox._clones.clones import Closed
from inbox._crew.check import Checker
from inbox._crew.events import News, Tell, Tone
from inbox._crew.land.batch import Batch
from inbox._crew.land.shared import Shared, Trouble
from inbox._crew.land.targets import Target
from inbox._crew.land.targets.local import LocalBranch
from inbox._crew.land.targets.remote import RemoteBranch
from inbox._crew.service import Service
from inbox._crew.settings import Settings
from inbox._crew.site import Site
from inbox._errors import InboxError
from inbox._exec.output import storable
from inbox._git.command import GitFailed
from inbox._model import Record

_BATCH_SIZE = 64
_CHECK_IN_SECONDS = 30.0
# How long another run's lander has to take its turn.
_TURN_SECONDS = 1.0
_MOST_GATHERING_SECONDS = 2.0
# Until it has timed a batch of its own.
_GUESSED_BATCH_SECONDS = 3.0
# How often it looks whether a trouble is over, at first and in the end, without and with a remote to ask.
_LOOK_SECONDS, _REMOTE_LOOK_SECONDS = (0.5, 5.0), (2.0, 30.0)
# A trouble whose end cannot be seen is tried again after a pause that doubles each time.
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2.0, 300.0
# Trying a red branch again costs a run of the check.
_RED_RETRY_FACTOR = 15


class LanderResult(Record):
    """`reason` is `idle` or `stopped`. `counts` has `landed`, `sent_back`, `waiting` and `checks`."""

    agent: str
    branch: str
    reason: str
    counts: dict[str, int]


def open_target(site: Site, branch: str) -> Target:
    """Raises `InvalidInput` if there is no such branch."""
    repository, remote = site.repository, site.remote
    target = RemoteBranch(repository, branch, remote) if remote else LocalBranch(repository, branch)
    # A remote that is away for now is waited for.
    if not repository.tip(branch):
        target.read()
    return target


class Lander(Service):
    def __init__(
        self,
        inbox: Inbox,
        settings: Settings,
        site: Site,
        tell: Tell,
        name: str | None = None,
        run: str | None = None,
    ) -> None:
        """It serves `settings.branch`, and with `run` only that run's threads. Raises `InvalidInput`."""
        super().__init__(tell)
        assert settings.branch
        # On a server, the name is the token's.
        name = name or (inbox.agent if is_server(inbox.db) else None) or f"lander-{os.urandom(3).hex()}"
        self._session = session = Session(inbox, agent=name)
        self._waiter = Session(session)
        self.name = session.agent or name
        self._settings, self._target = settings, open_target(site, settings.branch)
        self._shared = Shared(self, session, settings, site, self._target, Checker(self, session), run)
        self._troubles: list[Trouble] = []
        self._said: set[str] = set()
        # The branch's tip when the troubles were met, and when they are next tried in any case.
        self._troubled_tip = ""
        self._retry_at, self._retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        self._reported_at = float("-inf")
        self._batch_seconds = _GUESSED_BATCH_SECONDS
        # The hand-ins that it leaves to other landers, and those of them for which none came.
        self._left: set[int] = set()
        self._unserved: set[int] = set()
        self._waiting = len(self._own(self._waiter.wait_to_land(settings.branch, [], 0)))

    def result(self) -> LanderResult:
        """Wait for the lander's end. Raises the fault that ended it, if one did."""
        self.join()
        counts = {each: self._shared.counts[each] for each in ("landed", "sent_back", "checks")}
        counts["waiting"] = self._waiting
        return LanderResult(agent=self.name, branch=self._target.name, reason=self.reason, counts=counts)

    def _wake(self) -> None:
        self._waiter.close()

    def _serve(self) -> None:
        seconds, tried_at = 0.0, time.monotonic()
        while not self.stopping.is_set():
            self._sweep()
            if (queue := self._queue(seconds)) is None:
                break
            if seconds:
                queue = self._gathered(queue)
            own = self._own(queue)
            self._drop_troubles_of_others(own)
            if not queue.is_busy and (chosen := self._choose(own)):
                began = time.monotonic()
                self._land(chosen)
                self._batch_seconds = time.monotonic() - began
                self._give_others_a_turn()
                seconds, tried_at = 0, time.monotonic()
            elif self._settings.until_idle and not (queue.is_busy and own):
                self.reason = "idle"
                break
            else:
                first, last = _REMOTE_LOOK_SECONDS if self._settings.push else _LOOK_SECONDS
                look = min(max(first, (time.monotonic() - tried_at) / 10), last)
                seconds = look if queue.candidates else _CHECK_IN_SECONDS
        if not self.hurrying.is_set():
            self._sweep()

    def _queue(self, seconds: float) -> Candidates | None:
        """Return the queue once it has something new, or None after a stop."""
        known = sorted(self._set_aside() | self._left)
        try:
            return self.until_stopped(lambda: self._waiter.wait_to_land(self._target.name, known, seconds))
        except InboxError:
            if self.stopping.is_set():
                return None
            raise

    def _gathered(self, queue: Candidates) -> Candidates:
        """Tasks that began together often end together. A short wait for them saves a run of the check."""
        deadline = time.monotonic() + min(self._batch_seconds / 10, _MOST_GATHERING_SECONDS)
        while queue.has_more_coming and time.monotonic() < deadline and not self.stopping.wait(0.02):
            queue = self._queue(0) or queue
        return queue

    def _own(self, queue: Candidates) -> list[Candidate]:
        """Return the threads that are this lander's. Any lander settles a move that was begun."""
        own: list[Candidate] = []
        left: list[Candidate] = []
        for each in queue.candidates:
            (own if each.landing_tip or self._shared.serves(each) else left).append(each)
        new = {each.run: each.run_check for each in left if each.hand_in not in self._left}
        for run, check in new.items() if self._shared.run is None else ():
            why = f"leaving the threads of the run {run} to a lander that has its check: {check}"
            self.tell(News(why, Tone.WARNING))
        self._left, self._waiting = {each.hand_in for each in left}, len(own)
        for hand_in in self._shared.gated.keys() - {each.hand_in for each in own}:
            del self._shared.gated[hand_in]
        return own

    def _give_others_a_turn(self) -> None:
        """Or else a lander that always has more would take the branch again before another had woken."""
        deadline = time.monotonic() + _TURN_SECONDS
        while (queue := self._queue(0)) and self._own(queue) and not queue.is_busy:
            if time.monotonic() > deadline:
                self._unserved = set(self._left)
            if self._left <= self._unserved or self.stopping.wait(_TURN_SECONDS / 20):
                return

    def _set_aside(self) -> set[int]:
        return {each.hand_in for trouble in self._troubles for each in trouble.candidates}

    def _drop_troubles_of_others(self, own: list[Candidate]) -> None:
        """End the pauses whose threads have left the queue. This also keeps an idle lander in `status`."""
        waiting = {each.hand_in for each in own}
        left = [each for each in self._troubles if any(one.hand_in in waiting for one in each.candidates)]
        if left != self._troubles or (
            not waiting and time.monotonic() > self._reported_at + _CHECK_IN_SECONDS
        ):
            self._report(left)

    def _choose(self, candidates: list[Candidate]) -> list[Candidate]:
        """Return the next batch, which is empty unless something is new or may have changed."""
        set_aside = self._set_aside()
        fresh = [each for each in candidates if each.hand_in not in set_aside]
        if not fresh and (self._settings.until_idle or not self._may_be_over()):
            return []
        # The longest wait always gets a place, however many urgent threads arrive.
        longest = sorted(fresh, key=lambda each: each.hand_in)[:1]
        # Those set aside fill the batch: two changes may be needed to mend a red branch.
        return list({each.thread_id: each for each in (*longest, *fresh, *candidates)}.values())[:_BATCH_SIZE]

    def _may_be_over(self) -> bool:
        if not self._troubles:
            return False
        if time.monotonic() > self._retry_at:
            return True
        try:
            if self._target.read() != self._troubled_tip:
                return True
        except GitFailed:
            return False
        try:
            return any(each.is_over and each.is_over() for each in self._troubles)
        except GitFailed:
            return True  # `git gc` has taken the commit that it was about

    def _land(self, chosen: list[Candidate]) -> None:
        landed_before, is_due = self._shared.counts["landed"], time.monotonic() > self._retry_at
        troubles = Batch(self._shared, [each.thread_id for each in chosen], doubts_red=is_due).run()
        if troubles is None:
            return
        has_landed = self._shared.counts["landed"] > landed_before
        tried = {each.hand_in for each in chosen}
        untried = [
            each for each in self._troubles if any(one.hand_in not in tried for one in each.candidates)
        ]
        self._report(troubles if has_landed else [*troubles, *untried])
        self._troubled_tip = self._target.tip
        if has_landed or not troubles:
            self._retry_seconds = _FIRST_RETRY_SECONDS
        is_red = any(each.reason == "red" for each in troubles)
        pause = self._retry_seconds * (_RED_RETRY_FACTOR if is_red else 1)
        can_be_seen = all(each.is_over for each in self._troubles)
        self._retry_at = float("inf") if can_be_seen else time.monotonic() + pause
        self._retry_seconds = min(2 * self._retry_seconds, _LAST_RETRY_SECONDS)

    def _report(self, troubles: list[Trouble]) -> None:
        self._troubles, self._reported_at = troubles, time.monotonic()
        by_reason: dict[str, list[Trouble]] = {}
        for each in troubles:
            by_reason.setdefault(each.reason, []).append(each)
        reports: list[dict[str, object]] = [
            {
                "reason": reason,
                "summary": storable(alike[0].summary),
                "thread_ids": [one.thread_id for each in alike for one in each.candidates],
            }
            for reason, alike in by_reason.items()
        ]
        self.patiently(lambda: self._session.report_troubles(self._target.name, reports, not self._left))
        for first in (by_reason[reason][0] for reason in by_reason.keys() - self._said):
            self.tell(News(first.summary, Tone.WARNING, output=first.output))
        self._said = set(by_reason)

    def _sweep(self) -> None:
        def closed(thread_ids: list[str]) -> dict[str, Closed]:
            found = self.patiently(lambda: self._session.closed_threads(thread_ids))
            return {name: Closed(landed) for name, landed in found.items()}

        # What stays is swept the next time.
        with suppress(GitFailed):
            for each in self._shared.site.clones.sweep(closed):
                self.tell(News(f"{each.path} has files that are nowhere else, so it stays until inbox prune"))

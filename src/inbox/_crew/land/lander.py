"""Takes batches from a branch's queue, waits while it is held up, and knows when to stop."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable

from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._api.records import Candidate, Candidates
from inbox._api.session import Session
from inbox._crew.land.batch import Batch
from inbox._crew.land.lineup import Trouble
from inbox._crew.land.settings import Settings
from inbox._crew.land.shared import Shared
from inbox._errors import InboxError
from inbox._git.command import GitFailed
from inbox._model import Record

_BATCH_SIZE = 64
_CHECK_IN_SECONDS = 30.0
_PARTING_SECONDS = 2.0
# How often it looks whether a trouble is over, at first and in the end, without and with a remote to ask.
_LOOK_SECONDS, _REMOTE_LOOK_SECONDS = (0.5, 5.0), (2.0, 30.0)
# A trouble whose end cannot be seen is tried again after a pause that doubles each time.
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2.0, 300.0
# Trying a red branch again costs many runs of the check.
_RED_RETRY_FACTOR = 15


class LanderResult(Record):
    """`reason` is `idle` or `stopped`. `counts` has `landed`, `sent_back`, `waiting` and `checks`."""

    agent: str
    branch: str
    reason: str
    counts: dict[str, int]


class Lander:
    """Works in a thread of its own, so that a program can hold one beside runners. It handles no signals."""

    def __init__(
        self, inbox: Inbox, settings: Settings, say: Callable[[str], None], name: str | None = None
    ) -> None:
        """Raises `InvalidInput` if it could not work. `say` gets each line of its log, from any thread."""
        # On a server, the name is the token's.
        name = name or (inbox.agent if is_server(inbox.db) else None) or f"lander-{os.urandom(3).hex()}"
        named = Session(inbox, agent=name)
        self.name = named.agent or name
        self._shared, self._settings = Shared(named, settings, say), settings
        self._call, self._stopping = self._shared.patience.call, self._shared.patience.stopping
        self._waiter = Session(named)
        self._waiting = len(self._waiter.wait_to_land(settings.branch, [], 0).candidates)
        self._ended = threading.Event()
        self._troubles: list[Trouble] = []
        self._said: set[str] = set()
        # The branch's tip when the troubles were met, and when they are next tried in any case.
        self._troubled_tip: str | None = None
        self._retry_at, self._retry_seconds = 0.0, _FIRST_RETRY_SECONDS
        self._reported_at = float("-inf")
        self.reason = "stopped"
        self.fault: Exception | None = None

    def start(self, on_end: Callable[[], None] = lambda: None) -> None:
        threading.Thread(target=self._run, args=[on_end], daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        """Return whether the lander has ended."""
        return self._ended.wait(seconds)

    def result(self) -> LanderResult:
        """Wait for the lander's end. Raises the fault that ended it, if one did."""
        self.wait()
        if self.fault:
            raise self.fault
        counts = {**self._shared.counts, "waiting": self._waiting, "checks": self._shared.check.runs}
        return LanderResult(agent=self.name, branch=self._settings.branch, reason=self.reason, counts=counts)

    def stop(self) -> None:
        """End the check, finish a move that has begun, and put the rest back. Safe from any thread."""
        self._stopping.set()
        self._waiter.close()

    def hurry(self) -> None:
        """Stop, and do not wait for the database."""
        self._shared.patience.hurry.set()
        self.stop()

    def _run(self, on_end: Callable[[], None]) -> None:
        try:
            try:
                self._serve()
            finally:
                self._shared.check.close()
        except Exception as error:
            if not (isinstance(error, InboxError) and self._stopping.is_set()):
                self.fault = error
        finally:
            self._ended.set()
            on_end()

    def _serve(self) -> None:
        seconds, is_swept, tried_at = 0.0, False, time.monotonic()
        while not self._stopping.is_set():
            is_swept = is_swept or self._shared.sweeper.sweep()
            if (queue := self._queue(seconds)) is None:
                break
            self._drop_troubles_of_others(queue)
            if not queue.is_busy and (chosen := self._choose(queue.candidates)):
                self._land(chosen)
                seconds, is_swept, tried_at = 0, False, time.monotonic()
            elif self._settings.until_idle and not queue.is_busy:
                self.reason = "idle"
                break
            else:
                first, last = _REMOTE_LOOK_SECONDS if self._settings.push else _LOOK_SECONDS
                look = min(max(first, (time.monotonic() - tried_at) / 10), last)
                seconds = look if queue.candidates or not is_swept else _CHECK_IN_SECONDS
        # A runner holds its worktree for a moment after the hand-in.
        deadline = time.monotonic() + _PARTING_SECONDS
        while not (is_swept or self._shared.sweeper.sweep() or time.monotonic() > deadline):
            time.sleep(0.1)

    def _queue(self, seconds: float) -> Candidates | None:
        """Return the queue once it has something new, or None after a stop."""
        try:
            queue = self._call(
                lambda: self._waiter.wait_to_land(self._settings.branch, sorted(self._set_aside()), seconds),
                lambda: not self._stopping.is_set(),
            )
        except InboxError:
            if self._stopping.is_set():
                return None
            raise
        self._waiting = len(queue.candidates)
        return queue

    def _set_aside(self) -> set[int]:
        return {each.hand_in for trouble in self._troubles for each in trouble.candidates}

    def _drop_troubles_of_others(self, queue: Candidates) -> None:
        """End the pauses whose threads have left the queue. This also keeps an idle lander in `status`."""
        waiting = {each.hand_in for each in queue.candidates}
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
            self._shared.red.clear()
            return True
        try:
            return self._shared.branch.read() != self._troubled_tip or any(
                each.is_over and each.is_over() for each in self._troubles
            )
        except GitFailed:
            return False

    def _land(self, chosen: list[Candidate]) -> None:
        landed_before = self._shared.counts["landed"]
        troubles = Batch(self._shared, [each.thread_id for each in chosen]).run()
        if troubles is None:
            return
        has_landed = self._shared.counts["landed"] > landed_before
        tried = {each.hand_in for each in chosen}
        untried = [
            each for each in self._troubles if any(one.hand_in not in tried for one in each.candidates)
        ]
        self._report(troubles if has_landed else [*troubles, *untried])
        self._troubled_tip = self._shared.branch.base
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
                "summary": alike[0].summary.replace("\0", "\\0"),
                "thread_ids": [one.thread_id for each in alike for one in each.candidates],
            }
            for reason, alike in by_reason.items()
        ]
        self._call(lambda: self._shared.session.report_troubles(self._settings.branch, reports))
        for reason in by_reason.keys() - self._said:
            self._shared.say(by_reason[reason][0].summary)
        self._said = set(by_reason)

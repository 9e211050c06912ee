"""The one wait loop: look, subscribe, look, sleep until a wake-up or a deadline, and look a last time."""

from __future__ import annotations

import time

from inbox._errors import InboxError, InvalidInput, NoMatchingWork
from inbox._input import values
from inbox._model import DEFAULT_TIMEOUT_SECONDS, Notice
from inbox._wording import option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

    from inbox._core.context import Context, R
    from inbox._core.view import View
    from inbox._store import T

# A writer can die between its commit and waking the waiters.
SAFETY_POLL_SECONDS = 1.0


def optional_wait(wait: bool, timeout_seconds: float | None) -> float | None:
    """The time limit of a command that waits only on request; None if it is not to wait."""
    if timeout_seconds is not None:
        return values.timeout(timeout_seconds)
    return DEFAULT_TIMEOUT_SECONDS if wait else None


class Wait:
    def __init__(self, context: Context, seconds: float) -> None:
        self.context = context
        self.seconds = seconds
        self.warnings: list[Notice] = []
        # The latest event at the first look, and at the latest one.
        self.start = -1
        self.seen = 0
        self._deadline = time.monotonic() + seconds - (context.resumed[1] if context.resumed else 0)
        self._next_look = 0.0

    def observe(self, view: View) -> None:
        self.seen = view.tx.state["last_event_id"]
        if self.start < 0:
            self.start = self.context.resumed[0] if self.context.resumed else self.seen
        if (next_due := view.tx.state["next_due"]) is not None:
            self.look_within((next_due - view.now) / 1e6)

    def read(self, look: Callable[[View], T]) -> T:
        def observed(view: View) -> T:
            self.observe(view)
            return look(view)

        return self.context.read(observed)

    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def look_within(self, seconds: float) -> None:
        self._next_look = min(self._next_look, time.monotonic() + seconds)

    def check_cursor(self, view: View, after_event: int) -> None:
        if after_event > self.seen:
            raise InvalidInput(
                f"{option('after_event')} {after_event} lies beyond the latest event, {self.seen}",
                "Pass a next_event_id of this inbox, 0 for the beginning, or nothing to start from now.",
            )
        pruned = view.tx.state["pruned_through"]
        if after_event < pruned and not any(each.code == "events_pruned" for each in self.warnings):
            message = f"some events up to {pruned} were pruned and cannot be shown"
            self.warnings.append(Notice(code="events_pruned", message=message))

    def empty(self, reason: str, message: str, hint: str, **details: Any) -> NoMatchingWork:
        return NoMatchingWork(message, hint, {"reason": reason, "next_event_id": self.seen, **details})

    def until(
        self, topics: Collection[str], look: Callable[[], R | None], timed_out: Callable[[], InboxError]
    ) -> R:
        """The first result of `look`. No transaction is open between looks."""
        try:
            result = self._loop(topics, look)
            if result is None:
                raise timed_out()
        except InboxError as error:
            error.warnings += self.warnings
            raise
        if self.warnings:
            result.warnings.extend(self.warnings)
        return result

    def _loop(self, topics: Collection[str], look: Callable[[], R | None]) -> R | None:
        result = look()
        if result is not None or self.seconds == 0:
            return result
        subscription = self.context.subscribe(topics)
        try:
            self.context.falls_asleep(self.start, self._deadline - time.monotonic())
            while not self.context.stopped:
                now = time.monotonic()
                is_last = now >= self._deadline
                poll = max(self.context.safety_poll or SAFETY_POLL_SECONDS, subscription.safety_poll)
                self._next_look = min(self._deadline, now + poll)
                try:
                    result = look()
                except InboxError as error:
                    if is_last or not error._transient:
                        raise
                if result is not None or is_last:
                    return result
                subscription.sleep(max(self._next_look - time.monotonic(), 0.001))
        finally:
            self.context.unsubscribe(subscription)
        raise self.empty("closed", "the wait ended because the inbox was closed", "Open it and wait again.")

"""A worker that waits for an answer, and timing how long any waiter takes to wake."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from benchmarks.children import Child
from benchmarks.measuring import TEXT, expect
from inbox import Inbox, NoMatchingWork

LONG_WAIT_SECONDS = 100


class Asker:
    """Holds a thread, asks a question on it and sleeps until the answer comes."""

    def __init__(self, db: str, name: str, token: str | None = None) -> None:
        self._inbox = Inbox(db, name, token=token)
        self._thread = self._inbox.claim().thread.thread_id

    def prepare(self) -> None:
        self._inbox.update(self._thread, status="blocked", summary="Which way?")

    def wait(self, seconds: float) -> float | None:
        """When the answer was in hand, or None if none came."""
        try:
            self._inbox.wait_reply(self._thread, timeout_seconds=seconds)
        except NoMatchingWork:
            return None
        return time.monotonic()


def start_askers(stack: ExitStack, leader: Inbox, names: Sequence[str]) -> dict[str, Child]:
    """A process for each name, by the id of the thread that it holds."""
    return {
        leader.send(to=name, summary=TEXT).thread.thread_id: Child(stack, Asker, leader.db, name)
        for name in names
    }


@contextmanager
def waiting(leader: Inbox, askers: dict[str, Child]) -> Iterator[None]:
    """Keeps the askers asleep for the length of the block, then checks that each still wakes."""
    for asker in askers.values():
        asker.call("prepare")
        asker.begin("wait", LONG_WAIT_SECONDS)
        time.sleep(0.003)  # agents come one by one, so their safety polls do not fall together
    time.sleep(0.2)
    yield
    released = time.monotonic()
    for thread in askers:
        leader.reply(thread, summary=TEXT)
    expect(all((each.result() or 0) > released for each in askers.values()), "all to sleep until answered")


def time_to_wake(waiter: Child, write: Callable[[], object], settle_seconds: float) -> float:
    """Seconds from the start of `write` until the sleeping waiter has what was written."""
    waiter.call("prepare")
    waiter.begin("wait", LONG_WAIT_SECONDS)
    # The random part keeps the write from falling in step with a poller.
    time.sleep(settle_seconds + random.uniform(0, 0.002))
    start = time.monotonic()
    write()
    woke = waiter.result()
    expect(woke and woke > start, "the write to end the wait")
    return woke - start

"""An idle waiter"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

from benchmarks.bare_sqlite import BareQueue
from benchmarks.children import Child, together
from benchmarks.figures import Figure, Target
from benchmarks.measuring import TEXT, Run, expect
from benchmarks.waiters import Asker
from inbox import Inbox


class _Metered:
    def __init__(self, make: Callable[..., Asker | BareQueue], *arguments: object) -> None:
        self._waiter = make(*arguments)
        self._waiter.prepare()

    def percent_of_a_core(self, seconds: float) -> float:
        cpu, start = time.process_time(), time.monotonic()
        expect(self._waiter.wait(seconds) is None, "nothing to arrive")
        return 100 * (time.process_time() - cpu) / (time.monotonic() - start)


def measure(run: Run) -> Iterator[Figure]:
    with Inbox(run.folder / "inbox.db", "leader") as leader, ExitStack() as stack:
        leader.send(to="worker", summary=TEXT)
        waiters = [
            Child(stack, _Metered, Asker, leader.db, "worker"),
            Child(stack, _Metered, BareQueue, run.folder / "bare.db"),
        ]
        together(waiters, "percent_of_a_core", 0.05)
        ours, polling = together(waiters, "percent_of_a_core", run.size(10, 2))
    yield Figure("CPU, as a share of one core", ours, "%", "1 ms poller", polling, Target("≤", 0.1))

"""From the start of `reply` to the waiter's return"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing

from benchmarks.bare_sqlite import BareQueue
from benchmarks.children import Child
from benchmarks.figures import Figure, Target
from benchmarks.measuring import TEXT, Run, interleaved, milliseconds
from benchmarks.waiters import start_askers, time_to_wake, waiting
from inbox import Inbox

_SETTLE_SECONDS = 0.006
_POLLER = "insert and 1 ms poller"


def measure(run: Run) -> Iterator[Figure]:
    others = run.size(200, 20)
    alone, polled, crowded = [], [], []
    with ExitStack() as stack:
        leader = stack.enter_context(Inbox(run.folder / "inbox.db", "leader"))
        bare = stack.enter_context(closing(BareQueue(run.folder / "bare.db")))
        [(thread, asker)] = start_askers(stack, leader, ["worker"]).items()
        poller = Child(stack, BareQueue, run.folder / "bare.db")
        crowd = start_askers(stack, leader, [f"other-{number}" for number in range(others)])
        contestants = {
            "inbox": lambda: time_to_wake(asker, lambda: leader.reply(thread, summary=TEXT), _SETTLE_SECONDS),
            "bare": lambda: time_to_wake(poller, bare.write, _SETTLE_SECONDS),
        }
        for _ in range(run.size(5, 1)):
            samples = interleaved(contestants, run.size(100, 40), warm_up=3)
            alone += samples["inbox"]
            polled += samples["bare"]
            # The poller takes its turns here too, so that only the crowd differs.
            with waiting(leader, crowd):
                crowded += interleaved(contestants, run.size(100, 40), warm_up=3)["inbox"]
    yield Figure("p50", milliseconds(alone), "ms", _POLLER, milliseconds(polled), Target("≤", 1.5, limit=2))
    yield Figure("p99", milliseconds(alone, 99), "ms", _POLLER, milliseconds(polled, 99))
    among = f"with {others} waiters on other threads"
    yield Figure(f"p50 {among}", milliseconds(crowded), "ms", "alone", milliseconds(alone), Target("≤", 1.5))
    yield Figure(f"p99 {among}", milliseconds(crowded, 99), "ms", "alone", milliseconds(alone, 99))

"""32 processes writing flat out"""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.bare_sqlite import BareQueue
from benchmarks.children import Child, together
from benchmarks.figures import Figure, Target
from benchmarks.measuring import Run, expect, interleaved
from benchmarks.writers import Burst, Sender, Writer
from inbox import Inbox

_PROCESSES = 32
_BARE = "bare inserts"


def _summary(bursts: list[Burst]) -> tuple[int, float, float, float]:
    counts = [[tally.writes for tally in burst.tallies] for burst in bursts]
    return (
        sum(burst.errors for burst in bursts),
        min(100 * min(each) / max(each) for each in counts),
        1000 * max(tally.slowest_seconds for burst in bursts for tally in burst.tallies),
        statistics.mean(burst.rate for burst in bursts),
    )


def measure(run: Run) -> Iterator[Figure]:
    with Inbox(run.folder / "inbox.db") as inbox, ExitStack() as stack:
        inbox.init()
        BareQueue(run.folder / "bare.db").close()
        teams = {
            "inbox": [Child(stack, Writer, Sender, inbox.db, f"agent-{each}") for each in range(_PROCESSES)],
            _BARE: [Child(stack, Writer, BareQueue, run.folder / "bare.db") for _ in range(_PROCESSES)],
        }
        for team in teams.values():
            together(team, "write")
        contestants = {name: partial(Burst, team, run.size(3, 1)) for name, team in teams.items()}
        bursts = interleaved(contestants, run.size(2, 1), warm_up=0)
        acknowledged = _PROCESSES + sum(burst.writes for burst in bursts["inbox"])
        expect(inbox.status().counts["pending"] == acknowledged, "a thread for every acknowledged write")
    rows = [
        ("Errors", "", Target("≤", 0, absolute=True)),
        ("Slowest process's writes, of the fastest's", "%", Target("≥", 50, absolute=True)),
        ("Slowest call", "ms", None),
        ("Writes, all together", "/s", None),
    ]
    for (what, unit, target), ours, bare in zip(rows, *map(_summary, bursts.values()), strict=True):
        yield Figure(what, ours, unit, _BARE, bare, target)

"""The ceiling of one inbox on PostgreSQL, 2 ms away"""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.children import Child, together
from benchmarks.figures import Figure, Target
from benchmarks.measuring import Run, expect, interleaved
from benchmarks.postgres_server import Server, round_trip_ms
from benchmarks.waiters import start_askers, waiting
from benchmarks.writers import Burst, Sender, Writer
from inbox import Inbox

_WRITERS = 8
_CONNECTIONS = "SELECT COUNT(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
# What a server allows out of the box, less what it keeps for superusers.
_DEFAULT_CONNECTIONS = (
    "SELECT SUM(CASE name WHEN 'max_connections' THEN 1 ELSE -1 END * boot_val::int) FROM pg_settings "
    "WHERE name IN ('max_connections', 'superuser_reserved_connections')"
)


def _rate(writers: list[Child], seconds: float) -> float:
    burst = Burst(writers, seconds)
    expect(not burst.errors, "no write to fail")
    return burst.rate


def measure(run: Run) -> Iterator[Figure]:
    with ExitStack() as stack:
        server = Server(stack)
        database = server.new_database()
        near, far = server.url(database), server.url(database, delayed=True)
        yield Figure("A round trip", round_trip_ms(far), "ms", "direct", round_trip_ms(near))

        leader = stack.enter_context(Inbox(far, "leader"))
        leader.init()
        teams = {
            url: [Child(stack, Writer, Sender, url, f"w{n}") for n in range(_WRITERS)] for url in (near, far)
        }
        for team in teams.values():
            together(team, "write")
        burst_seconds, rounds = run.size((1, 3), (0.3, 1))
        for count, who in ((1, "1 process"), (_WRITERS, f"{_WRITERS} processes")):
            contestants = {url: partial(_rate, team[:count], burst_seconds) for url, team in teams.items()}
            direct, delayed = map(statistics.median, interleaved(contestants, rounds, 0).values())
            yield Figure(f"Writes, {who}", delayed, "/s", "direct", direct)

        for count in run.size((50, 200), (10,)):
            quiet = _rate(teams[far], burst_seconds)
            with ExitStack() as crowd:
                before = server.query(database, _CONNECTIONS)
                with waiting(leader, start_askers(crowd, leader, [f"a{count}-{n}" for n in range(count)])):
                    crowded = _rate(teams[far], 2 * burst_seconds)
                    each = (server.query(database, _CONNECTIONS) - before) / count
            time.sleep(0.5)  # for their connections to end
            quiet = (quiet + _rate(teams[far], burst_seconds)) / 2
            yield Figure(
                f"Writes, {who}, while {count} others wait",
                crowded,
                "/s",
                "none waiting",
                quiet,
                Target("≥", 0.9),
            )
        yield Figure("Connections of a waiting process", round(each), "")
        allowed = server.query(database, _DEFAULT_CONNECTIONS)
        yield Figure("Waiting processes that a default `max_connections` admits", allowed // round(each), "")

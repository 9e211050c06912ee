"""PostgreSQL, beside Procrastinate"""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.children import Child, together
from benchmarks.figures import Figure
from benchmarks.measuring import Run, expect, interleaved, milliseconds
from benchmarks.postgres_server import Server
from benchmarks.postgres_workers import InboxWorker, ProcrastinateWorker
from benchmarks.waiters import time_to_wake
from inbox import Inbox

_PEER = "Procrastinate"
_WORKERS = {"inbox": InboxWorker, _PEER: ProcrastinateWorker}


def install_both(server: Server) -> str:
    """The name of a new database that holds both."""
    import procrastinate

    database = server.new_database()
    with Inbox(server.url(database)) as inbox:
        inbox.init()
    connector = procrastinate.SyncPsycopgConnector(conninfo=server.url(database), min_size=1)
    with procrastinate.App(connector=connector).open() as app:
        app.schema_manager.apply_schema()
    return database


def cycles_a_second(server: Server, database: str, team: list[Child], enqueue_seconds: float) -> float:
    start = time.monotonic()
    tasks = sum(together(team, "enqueue_until", start + enqueue_seconds))
    taken = time.monotonic() - start
    server.query(database, "VACUUM ANALYZE")  # what autovacuum would do in a longer run
    start = time.monotonic()
    finished = sum(together(team, "drain"))
    taken += time.monotonic() - start
    expect(finished == tasks, f"{tasks} tasks to finish, not {finished}")
    return tasks / taken


def _rates(run: Run, server: Server, processes: int, delayed: bool) -> list[float]:
    database = install_both(server)
    url = server.url(database, delayed)
    with ExitStack() as stack:
        contestants = {}
        for name, make in _WORKERS.items():
            team = [Child(stack, make, url, f"worker-{number}") for number in range(processes)]
            # Every process connects and loads its code before the clock starts.
            together(team, "write")
            together(team, "drain")
            contestants[name] = partial(cycles_a_second, server, database, team, run.size(0.4, 0.1))
        return [statistics.median(each) for each in interleaved(contestants, run.size(7, 1), 0).values()]


def _wake_times(run: Run, server: Server, delayed: bool) -> list[list[float]]:
    url = server.url(install_both(server), delayed)
    # Long enough for either to finish its last task and fall asleep again.
    settle_seconds, rounds = (0.04, 50) if delayed else (0.012, 200)
    with ExitStack() as stack:
        contestants = {}
        for name, make in _WORKERS.items():
            sender, sleeper = Child(stack, make, url, "sender"), Child(stack, make, url, "sleeper")
            contestants[name] = partial(time_to_wake, sleeper, partial(sender.call, "write"), settle_seconds)
        return list(interleaved(contestants, run.size(rounds, 10), warm_up=6).values())


def measure(run: Run) -> Iterator[Figure]:
    with ExitStack() as stack:
        server = Server(stack)
        for delayed in (False, True):
            where = ", 2 ms away" if delayed else ""
            for processes in (1, 8):
                ours, theirs = _rates(run, server, processes, delayed)
                what = f"Task cycles, {processes} worker{'s' * (processes > 1)}{where}"
                yield Figure(what, ours, "/s", _PEER, theirs)
            ours, theirs = map(milliseconds, _wake_times(run, server, delayed))
            what = f"Time to wake, p50{where}"
            yield Figure(what, ours, "ms", _PEER, theirs)

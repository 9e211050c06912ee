"""`inbox serve`"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.children import Child, together
from benchmarks.figures import Figure, NotRun, Target
from benchmarks.measuring import TEXT, Run, expect, interleaved, milliseconds
from benchmarks.postgres import cycles_a_second, install_both
from benchmarks.postgres_server import ADDED_DELAY_SECONDS, Server
from benchmarks.postgres_workers import InboxWorker, ProcrastinateWorker
from benchmarks.programs import Programs
from benchmarks.proxy import DelayingProxy
from benchmarks.waiters import Asker, time_to_wake
from inbox import Inbox
from inbox._api.tokens import issue_token

_CONNECTIONS = (
    "SELECT COUNT(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
)


class _Serve:
    """A real `inbox serve`, which ends when `stack` closes."""

    def __init__(self, stack: ExitStack, db: str) -> None:
        self._db = db
        words = [sys.executable, "-m", "inbox", "--db", db, "serve", "--port", "0"]
        self._process = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, text=True))
        stack.callback(self._process.terminate)
        self.url = self._process.stdout.readline().strip()
        expect(self.url, "the server to start; it needs the [serve] extra")

    def tokens(self, role: str, *names: str) -> list[str]:
        pools = ["builders"] if role == "worker" else None
        with Inbox(self._db) as inbox:
            return [issue_token(inbox, name, role, pools).token for name in names]

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


class _Crowd:
    """Agents with a token and a connection each. Half wait for an answer, and half for work."""

    def __init__(self, url: str, tokens: list[str]) -> None:
        self._agents = [Inbox(url, token=token) for token in tokens]
        self._threads: list[threading.Thread] = []
        self._woken: list[object] = []

    def fall_asleep(self) -> None:
        for number, agent in enumerate(self._agents):
            if number % 2:
                wait = partial(agent.claim, timeout_seconds=3600)
            else:
                wait = partial(
                    agent.ask, agent.claim().thread.thread_id, summary="Which?", timeout_seconds=3600
                )
            self._threads.append(threading.Thread(target=lambda wait=wait: self._woken.append(wait())))
            self._threads[-1].start()
            time.sleep(0.005)

    def asleep(self) -> int:
        return sum(thread.is_alive() for thread in self._threads)

    def woken(self) -> int:
        for thread in self._threads:
            thread.join()
        return len(self._woken)


def _waiting(run: Run, postgres: Server) -> Iterator[Figure]:
    names = [f"agent-{number}" for number in range(run.size(1000, 100))]
    with ExitStack() as stack:
        # The same leader and asker on two servers, of which one also has the crowd.
        contestants = {}
        for name in ("alone", "crowded"):
            database = postgres.new_database()
            serve = _Serve(stack, postgres.url(database))
            leader = stack.enter_context(Inbox(serve.url, token=serve.tokens("leader", "leader")[0]))
            thread = leader.send(to="asker", summary=TEXT).thread.thread_id
            asker = Child(stack, Asker, serve.url, "asker", serve.tokens("worker", "asker")[0])
            contestants[name] = partial(
                time_to_wake, asker, partial(leader.reply, thread, summary=TEXT), 0.02
            )
        asked = [leader.send(to=name, summary=TEXT).thread.thread_id for name in names[::2]]
        crowd = Child(stack, _Crowd, serve.url, serve.tokens("worker", *names))
        crowd.call("fall_asleep")
        time.sleep(2)
        cpu, start = serve.cpu_seconds(), time.monotonic()
        time.sleep(run.size(120, 5))  # long enough for each claim's check-in, which is the dearest chore
        share = 100 * (serve.cpu_seconds() - cpu) / (time.monotonic() - start)
        alone, crowded = map(milliseconds, interleaved(contestants, run.size(200, 20), warm_up=5).values())
        expect(crowd.call("asleep") == len(names), "all to sleep until woken")
        for thread in asked:
            leader.reply(thread, summary=TEXT)
        for name in names[1::2]:
            leader.send(to=name, summary=TEXT)
        expect(crowd.call("woken") == len(names), "all to wake")
        # The pool closes none, so this is also the most that it had.
        connections, memory = postgres.query(database, _CONNECTIONS), serve.peak_megabytes()
    among = f"{len(names):,} waiting agents"
    yield Figure(f"{among}: the server's peak memory", memory, "MB", target=Target("<", 200, absolute=True))
    yield Figure(f"{among}: its share of one core", share, "%", target=Target("<", 5, absolute=True))
    yield Figure(f"{among}: PostgreSQL connections", connections, "", target=Target("≤", 10, absolute=True))
    yield Figure(f"{among}: time to wake, p50", crowded, "ms", "alone", alone, Target("≤", 2))


def _cycles(run: Run, postgres: Server) -> Iterator[Figure]:
    database, names = install_both(postgres), [f"worker-{number}" for number in range(8)]
    with ExitStack() as stack:
        serve = _Serve(stack, postgres.url(database))
        proxy = Child(stack, DelayingProxy, int(serve.url.rpartition(":")[2]), ADDED_DELAY_SECONDS)
        url, [leader] = f"http://127.0.0.1:{proxy.call('port')}", serve.tokens("leader", "leader")
        proxy.begin("serve")
        tokens = serve.tokens("worker", *names)
        teams = [
            [
                Child(stack, InboxWorker, url, name, leader, token)
                for name, token in zip(names, tokens, strict=True)
            ],
            [Child(stack, ProcrastinateWorker, postgres.url(database, delayed=True), name) for name in names],
        ]
        for team in teams:
            together(team, "write")
            together(team, "drain")
        contestants = {
            at: partial(cycles_a_second, postgres, database, team, run.size(0.4, 0.1))
            for at, team in enumerate(teams)
        }
        ours, theirs = map(statistics.median, interleaved(contestants, run.size(7, 1), 0).values())
    yield Figure("Task cycles, 8 workers 2 ms away", ours, "/s", "Procrastinate", theirs, Target("≥", 1))


def _send(run: Run) -> Iterator[Figure]:
    with ExitStack() as stack:
        serve = _Serve(stack, str(run.folder / "inbox.db"))
        variables = {"INBOX_DB": serve.url, "INBOX_TOKEN": serve.tokens("leader", "leader")[0]}
        programs = stack.enter_context(Programs(run.folder))
        contestants = {
            "send": lambda: (
                programs.run("inbox", "send", "--to", "w", "--summary", TEXT, **variables).seconds
            ),
            "bare": lambda: programs.run("python", "-c", "import json, http.client").seconds,
        }
        ours, bare = map(milliseconds, interleaved(contestants, run.size(200, 10)).values())
    yield Figure("A remote `send`, as a whole process", ours, "ms", "bare Python", bare, Target("≤", 1.25))


def measure(run: Run) -> Iterator[Figure]:
    if sys.platform != "linux":
        raise NotRun("it reads the server's memory and time from /proc")
    yield from _send(run)
    with ExitStack() as stack:
        postgres = Server(stack)
        yield from _cycles(run, postgres)
        yield from _waiting(run, postgres)

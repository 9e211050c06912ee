"""inbox and Procrastinate behind one face: enqueue a task, work off a queue, or sleep until a task comes."""

from __future__ import annotations

import asyncio
import logging
import queue
import threading
import time
from contextlib import suppress

from benchmarks.measuring import TEXT
from inbox import Inbox, NoMatchingWork


class Worker:
    def write(self) -> None:
        raise NotImplementedError

    def enqueue_until(self, end: float) -> int:
        """One task a commit. Returns how many."""
        count = 0
        while not count or time.monotonic() < end:
            self.write()
            count += 1
        return count


class InboxWorker(Worker):
    def __init__(
        self, url: str, name: str, leaders_token: str | None = None, token: str | None = None
    ) -> None:
        self._leader, self._worker = Inbox(url, "leader", token=leaders_token), Inbox(url, name, token=token)
        self._held: str | None = None

    def write(self) -> None:
        self._leader.send(pool="builders", summary=TEXT)

    def drain(self) -> int:
        count = 0
        with suppress(NoMatchingWork):
            while True:
                self._worker.done(self._worker.claim(pool="builders").thread.thread_id, summary=TEXT)
                count += 1
        return count

    def prepare(self) -> None:
        if self._held:
            self._worker.done(self._held, summary=TEXT)

    def wait(self, seconds: float) -> float:
        claimed = self._worker.claim(pool="builders", timeout_seconds=seconds)
        woke = time.monotonic()
        self._held = claimed.thread.thread_id
        return woke


class ProcrastinateWorker(Worker):
    def __init__(self, url: str, name: str) -> None:
        import procrastinate

        logging.getLogger("procrastinate").setLevel(logging.ERROR)
        self._name = name
        self._started: queue.SimpleQueue[float] = queue.SimpleQueue()
        self._loop = asyncio.new_event_loop()
        self._listens = False
        pool = {"conninfo": url, "min_size": 1, "max_size": 4}
        self._app = procrastinate.App(connector=procrastinate.PsycopgConnector(**pool))
        self._loop.run_until_complete(self._open())

        # Asynchronous, which spares it a hop to another thread.
        @self._app.task(name="note")
        async def note(text: str) -> None:
            self._started.put(time.monotonic())

        # Its synchronous connector defers with less work than its asynchronous one.
        producer = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(**pool)).open()
        self._deferrer = producer.configure_task("note")

    async def _open(self) -> None:
        await self._app.open_async()

    def _work(self, **options: bool) -> None:
        self._loop.run_until_complete(
            self._app.run_worker_async(name=self._name, install_signal_handlers=False, **options)
        )

    def write(self) -> None:
        self._deferrer.defer(text=TEXT)

    def drain(self) -> int:
        before = self._started.qsize()
        self._work(wait=False, listen_notify=False)
        return self._started.qsize() - before

    def prepare(self) -> None:
        if not self._listens:
            self._listens = True
            threading.Thread(target=self._work, daemon=True).start()
            time.sleep(0.5)  # it gives no sign once it listens

    def wait(self, seconds: float) -> float:
        return self._started.get(timeout=seconds)

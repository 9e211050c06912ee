"""Keeps a lease alive, and ties the life of child processes to it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from inbox._crew.service import Service
from inbox._exec.process import Process

# Often, so that most of the lease is left to ride out an outage with.
_RENEWALS_PER_LEASE = 6


class Lease:
    """Use it in a `with` block. `renew` is called from a thread of its own; what it raises is the `fault`."""

    def __init__(self, service: Service, seconds: float, renew: Callable[[], object]) -> None:
        self._service, self._seconds, self._renew = service, seconds, renew
        self._renewed_at = time.monotonic()
        self._processes: list[Process] = []
        self._closed = threading.Event()
        self.fault: Exception | None = None

    def __enter__(self) -> None:
        threading.Thread(target=self._keep, daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self._closed.set()

    def guard(self, process: Process) -> None:
        """From now on, the process lives only as long as the lease is known to."""
        self._processes = [*(each for each in self._processes if each.code is None), process]
        self._allow()

    def _seconds_left(self) -> float:
        return self._renewed_at + self._seconds - time.monotonic()

    def _rest(self, seconds: float) -> None:
        """Pass the time until the next renewal, or some of it."""
        self._closed.wait(seconds)

    def _changed(self) -> None:
        """Called after a fault."""

    def _allow(self) -> None:
        for process in self._processes:
            process.allow(self._seconds_left())

    def _keep(self) -> None:
        try:
            while not self._closed.is_set():
                self._service.patiently(self._step, lambda: not self._closed.is_set())
        except Exception as error:
            if not self._closed.is_set():
                self.fault = error
                self._changed()

    def _step(self) -> None:
        self._allow()
        now = time.monotonic()
        if (due_in := self._renewed_at + self._seconds / _RENEWALS_PER_LEASE - now) > 0:
            self._rest(due_in)
        else:
            self._renew()
            self._renewed_at = now
        self._allow()

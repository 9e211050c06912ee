"""Keeps the leases of a batch alive, and knows which of its threads are still held."""

from __future__ import annotations

import os
import threading

from inbox._crew.land.shared import Shared
from inbox._errors import InboxError

_RENEWALS_PER_LEASE = 6


class Lease:
    def __init__(self, shared: Shared) -> None:
        self._shared, self._ended = shared, threading.Event()
        self.token = f"lease_{os.urandom(10).hex()}"
        self.held: set[str] = set()

    def keep(self, thread_ids: list[str]) -> None:
        self.held = set(thread_ids)
        threading.Thread(target=self._run, daemon=True).start()

    def renew(self) -> None:
        self.held &= set(self._shared.session.renew_landings(self._shared.settings.branch, self.token))

    def close(self) -> None:
        self._ended.set()

    def _run(self) -> None:
        while not self._ended.wait(self._shared.settings.lease_seconds / _RENEWALS_PER_LEASE):
            try:
                self.renew()
            except InboxError:
                pass  # nothing lands or goes back without a call that proves the lease, and reports its fault

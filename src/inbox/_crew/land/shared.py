"""What a lander's batches share, and the ways in which a thread can leave a batch without landing."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from inbox._api.records import Candidate
from inbox._api.session import Session
from inbox._crew.check import Checker, Supervisor
from inbox._crew.land.ledger import Ledger
from inbox._crew.land.targets import Target
from inbox._crew.lease import Lease
from inbox._crew.service import Service
from inbox._crew.settings import Settings
from inbox._crew.site import Site
from inbox._exec.output import storable
from inbox._gate.gate import Passed


class Outdated(Exception):
    """The branch has moved or a thread was taken away, so the changes have to be lined up again."""


@dataclass(frozen=True)
class Return:
    """A thread that goes back to work or to review, with the arguments of `return_landing`."""

    candidate: Candidate
    reason: str
    summary: str
    body: str = ""
    files: list[str] = field(default_factory=list)
    # The body holds a check's output, and is not Markdown.
    printed: bool = False


@dataclass(frozen=True)
class Trouble:
    """Why threads must wait. `is_over` tells cheaply that they need not; without it, time has to pass."""

    candidates: Sequence[Candidate]
    reason: str
    summary: str
    is_over: Callable[[], bool] | None = None
    output: str = ""


@dataclass(frozen=True)
class Shared:
    service: Service
    session: Session
    settings: Settings
    site: Site
    target: Target
    checker: Checker
    run: str | None
    ledger: Ledger = field(default_factory=Ledger)
    counts: Counter[str] = field(default_factory=Counter)
    # What the gate made of each hand-in that still waits, since hooks take time.
    gated: dict[int, Passed] = field(default_factory=dict)

    def serves(self, candidate: Candidate) -> bool:
        """A change lands only after its own run's check."""
        if self.run is not None:
            return candidate.run == self.run
        return candidate.run_check in (None, self.settings.check and self.settings.check.command)


class Claim:
    """One batch's hold on its threads, under one lease."""

    def __init__(self, shared: Shared) -> None:
        self._shared, self._call = shared, shared.service.patiently
        # The first arguments of the lander's calls.
        self.key = (shared.target.name, f"lease_{os.urandom(10).hex()}")
        self.lease = Lease(shared.service, shared.settings.lease_seconds, self.renew)
        self.held: set[str] = set()

    def renew(self) -> None:
        self.held &= set(self._shared.session.renew_landings(*self.key))

    def supervisor(self, thread_ids: Sequence[str]) -> Supervisor:
        """Its programs end once the lander stops, or one of these threads is taken away."""
        service = self._shared.service

        def is_pointless() -> object:
            is_wanted = self.held and self.held.issuperset(thread_ids)
            return service.stopping.is_set() or self.lease.fault or not is_wanted

        seconds = self._shared.settings.check_timeout_seconds
        return Supervisor(seconds, is_pointless, service.hurrying, self.lease.guard)

    def note(
        self,
        candidate: Candidate,
        kind: str,
        summary: str,
        check_id: str | None = None,
        accepts: str | None = None,
    ) -> bool:
        """Record a finding. Returns whether someone has allowed it."""
        note, words = self._shared.session.note_finding, storable(summary)
        return self._call(lambda: note(*self.key, candidate.thread_id, kind, words, check_id, accepts))

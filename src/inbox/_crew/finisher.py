"""What has a say in whether a run may end, once none of its threads is live."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from inbox._api.records import Progress
from inbox._crew.events import Wait

# The reason for the end; what the run has to wait for first; or None once a thread has been opened.
Step = str | Wait | None


class Finisher(Protocol):
    def finish(self, progress: Progress, reason: str) -> Step:
        """`reason` is why the run would end. It is asked every second or so until the run goes on or ends."""


def next_step(finishers: Iterable[Finisher], progress: Progress, reason: str) -> Step:
    """Each is asked only once those before it would let the run end."""
    for finisher in finishers:
        if not isinstance(step := finisher.finish(progress, reason), str):
            return step
        reason = step
    return reason

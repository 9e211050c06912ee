"""Gives a clone the packages that its code needs, none of which may lead to the user's checkout."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from inbox._clones.clone import Clone
from inbox._exec.process import Finished, Launch
from inbox._exec.sandbox import Sandbox
from inbox._git.repository import Repository

# Runs a program under the caller's lease, limits and log. The text says what it is, such as `npm ci`.
Execute = Callable[[Launch, str], Finished]


class Dependencies:
    def __init__(self, repository: Repository, sandbox: Sandbox, home: Path, has_prepare: bool) -> None:
        """Raises `InvalidInput`, with the remedy, if a check could only test the user's checkout."""
        # Where the packages come from, as sentences for the start of a run.
        self.notes: list[str] = []

    def provide(self, clone: Clone, execute: Execute) -> Finished | None:
        """Install or lend the packages, adding to the clone's reach. Returns an install that failed.

        With a `prepare`, which the caller runs next, it only keeps the user's checkout out of the way.
        """
        return None

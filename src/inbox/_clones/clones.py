"""Makes, lends and removes the clones of one repository."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from inbox._clones.clone import Clone, WorkClone
from inbox._exec.sandbox import Sandbox
from inbox._git.remote import Remote
from inbox._git.repository import Repository


@dataclass(frozen=True)
class Start:
    """What a thread's clone should hold. With nothing given, it starts from the runner's HEAD."""

    # The branch on which the thread lands.
    land: str | None = None
    # For each dependency that has not landed on that branch, the commit that its result names.
    dependencies: dict[str, str] = field(default_factory=dict)
    # The commit that the thread last handed in, and the base of its work, as the inbox has them.
    resume: str | None = None
    base: str | None = None


@dataclass(frozen=True)
class Closed:
    """A closed thread. `landed` is the commit that it handed in, if that has landed."""

    landed: str | None


@dataclass(frozen=True)
class Kept:
    """A clone that stays, and what it `holds` that is nowhere else."""

    thread_id: str
    path: str
    size_bytes: int
    holds: str | None


class Clones:
    """`GitFailed` means that no clone can be made, and `CloneFailed` that only one thread's cannot."""

    # Where this repository's clones, installed dependencies and agents' sessions are kept.
    home: Path
    warnings: list[str]

    def __init__(
        self,
        repository: Repository,
        sandbox: Sandbox,
        *,
        home: str | None = None,
        copy: Sequence[str] = (),
        remote: Remote | None = None,
        changelogs: Sequence[str] = (),
    ) -> None:
        raise NotImplementedError

    def for_work(
        self, thread_id: str, start: Start, stop: threading.Event
    ) -> AbstractContextManager[WorkClone]:
        """Hold the thread's clone, with all its earlier work, brought onto what `start` names."""
        raise NotImplementedError

    def scratch(
        self, commit: str, branch: str | None = None, base: str | None = None
    ) -> AbstractContextManager[Clone]:
        """Hold a new clone of the commit, with the copied files. Its `branch` is at `base`, or else there.

        It is thrown away afterwards. Several may be held at once.
        """
        raise NotImplementedError

    def copied(self) -> list[Path]:
        """The user's files that are copied into each clone."""
        raise NotImplementedError

    def sweep(self, closed: Callable[[list[str]], dict[str, Closed]]) -> list[Kept]:
        """Remove the clones of closed threads, and the branches of landed ones, unless they hold work.

        `closed` says which of some threads are. Returns the clones that were newly found to stay.
        """
        raise NotImplementedError

    def slot(self, name: str) -> AbstractContextManager[int | None]:
        """Hold the lowest number, from 1, that no living process holds for this name. None without locks."""
        raise NotImplementedError

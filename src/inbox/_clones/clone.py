"""One clone, while a runner or a lander holds it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from inbox._clones.secrets import WITHHELD
from inbox._exec.process import Launch
from inbox._exec.sandbox import Place, Reach, Role, Sandbox
from inbox._git.command import GitFailed, printable


class CloneFailed(GitFailed):
    """Something is wrong with one thread's clone or commits. Other threads are not affected."""


@contextmanager
def as_clone_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except CloneFailed:
        raise
    except (GitFailed, OSError) as error:
        raise CloneFailed(
            printable(f"the clone {path} cannot be used: {error}"),
            "Put that right, or move the folder away so that a new one is made.",
        ) from None


class Clone:
    """`notes` are sentences for the command's brief, and `warnings` are for the person too."""

    def __init__(
        self, sandbox: Sandbox, place: Place, commit: str, subfolder: str, secrets: Sequence[str] = ()
    ) -> None:
        self.sandbox, self.place, self._subfolder = sandbox, place, subfolder
        self._hide = dict.fromkeys(secrets, WITHHELD)
        # What it held when it was handed out.
        self.commit = commit
        self.notes: list[str] = []
        self.warnings: list[str] = []
        # The submodules that could not be filled from outside.
        self.unfilled: list[str] = []

    def launch(
        self, command: list[str] | str, role: Role, more: Reach | None = None, at_top: bool = False
    ) -> Launch:
        """How to start a program here: in the subfolder in which inbox was started, unless `at_top`."""
        is_there = not at_top and (self.place.root / self._subfolder).is_dir()
        return self.launch_in(self._subfolder if is_there else "", command, role, more)

    def launch_in(
        self, folder: str, command: list[str] | str, role: Role, more: Reach | None = None
    ) -> Launch:
        launch = self.sandbox.launch(command, role, self.place, more, folder)
        return replace(launch, hide={**launch.hide, **self._hide})


@dataclass(frozen=True)
class Work:
    """What came home. The task's own change is the difference between `base` and `commit`."""

    base: str
    commit: str
    # For each path that stayed behind, why: "a private key", say.
    left_out: dict[str, str] = field(default_factory=dict)
    # Why it cannot be handed in as it is, each with its remedy. Only the clone could show these.
    problems: list[str] = field(default_factory=list)
    # Whether the clone has commits on another branch or in the stash, which are no part of the work.
    has_strays: bool = False
    # The tracked files whose edits stayed behind, since they cannot be told apart from the set-up's.
    entangled: list[str] = field(default_factory=list)


class WorkClone(Clone, ABC):
    # The commit beyond which the thread's own work begins.
    base: str
    # Whether it holds anything beyond the branch's tip or the runner's HEAD, which may break the set-up.
    has_earlier_work: bool
    # Whether the set-up has succeeded since its files last changed under it.
    is_prepared: bool

    @property
    @abstractmethod
    def branch(self) -> str:
        """The branch that has its work: the thread's, unless a person has that checked out."""

    @abstractmethod
    def setting_up(self) -> AbstractContextManager[None]:
        """Whatever changes within it is the set-up's, and never lands. Set `is_prepared` in it on success."""

    @abstractmethod
    def bring_home(self, message: str) -> Work:
        """Put all that lies here on the thread's branch. Call it once the clone's programs have ended."""

    @abstractmethod
    def rewrite(self, screened: Callable[[str], str | None]) -> str | None:
        """Once the attempt is over, replace each commit of its work for which `screened` gives another.

        Returns the new tip of the thread's branch, if that has moved.
        """

    @abstractmethod
    def handed_in(self, commit: str) -> None:
        """Set the thread's branch to the one commit that the gate has made of the work."""

"""Where changes land: a branch whose tip can be read, and moved by compare-and-swap.

A move needs its permit, a ref that git verifies in the same transaction. Whoever takes over from a lander
that stalled withdraws the permit, so that the stalled lander cannot make the move when it wakes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

from inbox._errors import quoted
from inbox._git.command import GitFailed, commit_of, is_ancestor
from inbox._git.repository import Repository


class InTheWay(GitFailed):
    """The branch is checked out, and moving it would disturb what a person is doing there."""


class PushRefused(GitFailed):
    pass


class Target(ABC):
    def __init__(self, repository: Repository, name: str) -> None:
        self._repository, self._root = repository, repository.root
        self.name, self._ref = name, f"refs/heads/{name}"
        self._permits = f"refs/inbox/landing/{name}"
        # As of the last `read`.
        self.tip = ""

    def read(self) -> str:
        """Return the commit to land on."""
        if not (tip := self._find()):
            raise GitFailed(
                f"{self._root} has no branch {quoted(self.name)}",
                "Name a branch that exists, or create it with: git branch NAME",
            )
        self.tip = tip
        return tip

    def has(self, commit: str) -> bool:
        """Return whether the commit had landed at the last `read`."""
        root = self._root
        return commit == self.tip or (bool(commit_of(root, commit)) and is_ancestor(root, commit, self.tip))

    def obstacle(self, tip: str) -> str | None:
        """Return why the branch could not move to `tip` now, if it could not."""
        return None

    def follow(self, tip: str) -> str | None:
        """After a move, bring the user's branch along. Returns why it stays behind, if it does."""
        return None

    @abstractmethod
    def _find(self) -> str | None: ...

    @abstractmethod
    def permit(self, tip: str) -> None: ...

    @abstractmethod
    def permitted(self) -> list[str]:
        """Return the tips that have a permit."""

    @abstractmethod
    def withdraw(self, tip: str) -> None:
        """Withdraw a permit. That fails while a stalled lander is in the middle of the move."""

    @abstractmethod
    def move(self, tip: str) -> None:
        """Move the branch to `tip`, only with its permit, and from where the last `read` found it."""

    @abstractmethod
    def mend(self, tip: str) -> None:
        """Clear up after a lander that was killed while it moved the branch to `tip`."""

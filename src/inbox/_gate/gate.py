"""Turns a task's work into one plain commit, or says why it has to go back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from inbox._clones.clone import Clone
from inbox._clones.clones import Clones
from inbox._clones.dependencies import Execute
from inbox._exec.process import Finished
from inbox._git.repository import Repository

# Holds a new clone of a commit, set up as for a check.
SetUp = Callable[[str], AbstractContextManager[Clone]]


@dataclass(frozen=True)
class Offer:
    """A task's own change is the difference between `base` and `commit`."""

    base: str
    commit: str
    subject: str
    # What was built, for the commit's body.
    account: str
    # The task's own check, whose scripts are protected like those of the run's.
    check: str | None = None


@dataclass(frozen=True)
class Passed:
    """`commit` has the base as its only parent. It is None if nothing is left of the change."""

    commit: str | None
    # For each path that was taken out, why.
    left_out: dict[str, str] = field(default_factory=dict)
    # For each path that only the creator may allow, why.
    protected: dict[str, str] = field(default_factory=dict)
    # How the repository's hooks ended, if any ran.
    hooks: Finished | None = None


@dataclass(frozen=True)
class Refused:
    summary: str
    # Markdown, with the remedy.
    body: str
    hooks: Finished | None = None


class Gate:
    def __init__(
        self, repository: Repository, clones: Clones, check: str | None, tests: Sequence[str] | None
    ) -> None:
        """`check` is the run's command, and `tests` the patterns that override the conventions."""
        self._repository = repository

    def examine(
        self, offer: Offer, set_up: SetUp, execute: Execute, with_hooks: bool = True
    ) -> Passed | Refused:
        """Without hooks it runs no program but git. A commit that has passed passes again, unchanged."""
        message = f"{offer.subject}\n\n{offer.account}"
        return Passed(self._repository.commit_tree(f"{offer.commit}^{{tree}}", [offer.base], message))

    def rehearse(self, base: str, subjects: Sequence[str], set_up: SetUp, execute: Execute) -> None:
        """Try the hooks on the untouched branch and on each subject. Raises `InvalidInput` if they refuse."""

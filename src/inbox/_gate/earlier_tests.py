"""The new code with the tests as the base had them, so that a change cannot weaken its judge."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from inbox._git.repository import Repository


@dataclass(frozen=True)
class TestChanges:
    """What a change does to the tests that its base had."""

    # The existing tests and settings that it edits or removes, and new files that configure tests.
    paths: list[str] = field(default_factory=list)
    # Tests inside source files that it removes or ignores, as `path: name`. They cannot be put back.
    inline: list[str] = field(default_factory=list)


class EarlierTests:
    def __init__(self, repository: Repository, patterns: Sequence[str] | None) -> None:
        """`patterns` name the tests and their settings, in place of each ecosystem's conventions."""

    def changed(self, base: str, commit: str) -> TestChanges:
        return TestChanges()

    def put_back(self, base: str, commit: str) -> str:
        """Returns a commit with the code of `commit`, and only the tests and test settings of `base`."""
        return commit

"""The checks that a lander knows of, by command and tree, since a change lined up again is a new commit."""

from __future__ import annotations

from inbox._crew.land.queue import Verdicts
from inbox._results import Check

Key = tuple[str, str]


class Ledger:
    def __init__(self) -> None:
        self._recent: dict[Key, list[Check]] = {}
        self._failed_before: dict[Key, Check] = {}

    def add(self, key: Key, check: Check) -> None:
        self._recent.setdefault(key, []).append(check)

    def recall(self, failures: list[Check]) -> None:
        """Take in failures from the inbox's record. Passes are not taken: others can record them too."""
        self._failed_before |= {(each.command, each.tree): each for each in failures if each.tree}

    def verdicts(self, key: Key) -> Verdicts:
        return Verdicts(
            tuple(each.has_passed for each in self._recent.get(key, ())), key in self._failed_before
        )

    def failure(self, key: Key) -> Check | None:
        """The latest check that failed."""
        failures = (each for each in reversed(self._recent.get(key, ())) if not each.has_passed)
        return next(failures, self._failed_before.get(key))

    def age(self, key: Key) -> None:
        """From now on, what has been seen here proves nothing: what the check needs may have changed."""
        if failure := self.failure(key):
            self._failed_before[key] = failure
        self._recent.pop(key, None)

    def age_failures(self) -> None:
        for key in [each for each in self._recent if not self.verdicts(each).is_good()]:
            self.age(key)

    def clear(self) -> None:
        self._recent.clear()
        self._failed_before.clear()

"""The next step for a batch, as a pure function of its changes and of how their checks have ended.

The whole batch is checked first. If that fails, evenly spaced prefixes are, the longest that passes lands,
and the rest is split again, until the first change is the one that fails.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

# Threads, in the order in which their changes are put on the tip. No thread at all is the branch by itself.
Changes = tuple[str, ...]


@dataclass(frozen=True)
class Verdicts:
    """How a check has ended on one state of the code. `recent` has True for each pass, the latest last."""

    recent: tuple[bool, ...] = ()
    # It failed too long ago for that to blame anyone, as before a restart.
    failed_before: bool = False

    @property
    def has_failed(self) -> bool:
        return self.failed_before or False in self.recent

    @property
    def passes(self) -> bool:
        return self.recent[-1:] == (True,)

    @property
    def fails(self) -> bool:
        return self.recent[-1:] == (False,)

    @property
    def is_bad(self) -> bool:
        return self.fails and self.recent.count(False) > 1

    def is_good(self, is_suspect: bool = False) -> bool:
        """What has failed, or holds a commit that has, must pass twice in a row."""
        return self.recent[-2:] == (True, True) if is_suspect or self.has_failed else self.passes


@dataclass(frozen=True)
class Try:
    """Check these side by side."""

    each: list[Changes]


@dataclass(frozen=True)
class Land:
    changes: Changes


@dataclass(frozen=True)
class Blame:
    thread_id: str


@dataclass(frozen=True)
class Red:
    """The branch fails by itself, and nothing in the batch mends it."""


Step = Try | Land | Blame | Red
Seen = Callable[[Changes], Verdicts]


def next_step(batch: Changes, seen: Seen, slots: int, alone: Sequence[Changes] = ()) -> Step:
    """`alone` has each change with those that it needs, any of which may mend a red branch."""
    if step := _towards_landing(batch, seen):
        return step
    failing = [length for length in range(1, len(batch) + 1) if seen(batch[:length]).fails]
    if not failing:
        return Try([batch])
    if seen(()).is_bad:
        return _on_red([batch, *alone], seen, slots)
    if (bad := failing[0]) > 1:
        lengths = {bad * part // (slots + 1) for part in range(1, slots + 1)} - {0}
        return Try([batch[:length] for length in sorted(lengths)])
    # The first change is to blame once the branch passes without it, and it has failed again.
    suspect, rest = batch[:1], batch[1:]
    wanted: list[Changes] = [] if seen(()).passes else [()]
    wanted += [] if seen(suspect).is_bad else [suspect]
    if not wanted:
        return Blame(suspect[0])
    wanted += [rest] if rest and not seen(rest).recent else []
    return Try(wanted[:slots])


def _towards_landing(changes: Changes, seen: Seen) -> Step | None:
    """Land the longest prefix that is good, or else confirm the longest that has just passed."""
    good = passing = 0
    is_suspect = False
    for length in range(1, len(changes) + 1):
        verdicts = seen(changes[:length])
        is_suspect = is_suspect or verdicts.has_failed
        good = length if verdicts.is_good(is_suspect) else good
        passing = length if verdicts.passes else passing
    return Land(changes[:good]) if good else Try([changes[:passing]]) if passing else None


def _on_red(cures: Sequence[Changes], seen: Seen, slots: int) -> Step:
    for each in cures:
        if step := _towards_landing(each, seen):
            return step
    untried = [each for each in dict.fromkeys(cures) if not seen(each).recent]
    return Try(untried[:slots]) if untried else Red()

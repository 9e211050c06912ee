"""Judges a batch by the tests as they were: before each change, and before its run."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from inbox._api.records import Taken
from inbox._crew.land.combine import Link
from inbox._crew.land.judge import Judge, Trial, ending_of
from inbox._crew.land.shared import Claim, Return, Shared
from inbox._crew.settings import Shell
from inbox._gate.earlier_tests import TestChanges
from inbox._git.command import commit_of
from inbox._input.plan_values import listed
from inbox._results import Check
from inbox._text.safe import line

_QUESTION = (
    "Does the task call for this? If it does, approve. If not, reject, and say what has to stay. "
    "A coverage threshold that fails for lack of the newer tests is no reason to reject. "
    "If that is not yours to decide, pass it up to the creator with `inbox escalate`."
)
_TURNED_DOWN_BEFORE = (
    "It was turned down over the tests before. Another task has since been allowed to change those, "
    "so they cannot show whether this is mended."
)


@dataclass(frozen=True)
class Doubt:
    """A reason to ask about a change's tests, with the check that failed, if one did."""

    summary: str
    check: Check | None = None


class ByEarlierTests:
    def __init__(self, shared: Shared, claim: Claim, judge: Judge) -> None:
        self._shared, self._claim, self._judge = shared, claim, judge
        self._root = shared.site.repository.root
        # The run's first commit. It is remembered, since the batch may land in several steps.
        self._first: str | None = None

    def returns(self, shell: Shell, links: Sequence[Link]) -> list[Return]:
        """Return the changes that alter what the tests expect, which nobody has allowed."""
        landed = links[0].candidate.first_landed
        self._first = first = self._first or (landed and commit_of(self._root, landed)) or links[0].commit
        doubts: dict[str, list[Doubt]] = {}
        # The tests of a change that was allowed count as the base's for those after it.
        for is_allowed, group in groupby(links, self._may_change_tests):
            if is_allowed:
                continue
            stretch = list(group)
            for link, doubt in (
                *self._against_tests(shell, stretch),
                *self._against_first_tests(shell, first, stretch),
            ):
                doubts.setdefault(link.change.thread_id, []).append(doubt)
            for link in (each for each in stretch if each.candidate.is_in_doubt):
                doubts.setdefault(link.change.thread_id, [Doubt(_TURNED_DOWN_BEFORE)])
        asked = (
            self._question(x.candidate, doubts[x.change.thread_id])
            for x in links
            if x.change.thread_id in doubts
        )
        return [each for each in asked if each]

    def _question(self, candidate: Taken, doubts: list[Doubt]) -> Return | None:
        """Returns None if it has been answered with yes."""
        # Both sets of tests may be the same, and so have had one check.
        doubts = [x for at, x in enumerate(doubts) if not (at and x.check is doubts[0].check)]
        summary, checks = " ".join(each.summary for each in doubts), [x.check for x in doubts if x.check]
        if self._claim.note(candidate, "tests_changed", summary, checks[0].check_id if checks else None):
            return None
        said = [f"With the tests as they were before, `{x.command}` fails. {ending_of(x)}" for x in checks]
        return Return(
            candidate, "tests_changed", summary, "\n\n".join([*said, _QUESTION]), printed=bool(checks)
        )

    def _may_change_tests(self, link: Link) -> bool:
        candidate, site = link.candidate, self._shared.site
        if candidate.tests_allowed_by:
            return True
        if not (undone := candidate.reverts) or not commit_of(self._root, undone.commit):
            return False
        if candidate.commit == undone.commit:
            return True
        # An agent has reworked it, and may have touched tests that were never the task's.
        own = site.earlier_tests.changed(undone.commit, site.repository.undoing(undone.commit))
        found = site.earlier_tests.changed(link.parent, link.commit)
        return {*found.paths, *found.inline} <= {*own.paths, *own.inline}

    def _against_tests(self, shell: Shell, links: list[Link]) -> Iterator[tuple[Link, Doubt]]:
        tests = self._shared.site.earlier_tests
        changed = [tests.changed(each.parent, each.commit) for each in links]

        def trial(first: int, last: int) -> Trial:
            commit = tests.put_back(links[first].parent, links[last].commit)
            return Trial(shell, "earlier_tests", commit, links[first : last + 1])

        def fails(last: int) -> bool:
            whole = trial(left[0], last)
            return not self._judge.verdicts(whole).is_good() and (
                self._judge.verdicts(whole).fails or not self._judge.run(whole).has_passed
            )

        failures: dict[int, Check] = {}
        left = [at for at, each in enumerate(changed) if each.paths]
        while left and fails(left[-1]):
            found = bisect_left(left, True, hi=len(left) - 1, key=fails)
            if not self._judge.holds(alone := trial(left[found], left[found])):
                failures[left[found]] = self._judge.failure(alone)
            left = left[found + 1 :]
        for at, link in enumerate(links):
            if at in failures or changed[at].inline:
                yield link, Doubt(_about_tests(changed[at], at in failures), failures.get(at))
            elif dropped := changed[at].dropped:
                summary = f"It removes or skips tests that still pass: {line(listed(dropped))}"
                self._claim.note(link.candidate, "tests_dropped", summary)

    def _against_first_tests(
        self, shell: Shell, first: str, links: list[Link]
    ) -> Iterator[tuple[Link, Doubt]]:
        """One task may take out a test that still passes, and a later one break what it tested."""
        tests = self._shared.site.earlier_tests
        # A merge brings other people's tests, and what they expect.
        links = list(takewhile(lambda each: not each.candidate.merges, reversed(links)))[::-1]
        if not any(each.candidate.run for each in links):
            return
        start = tests.agreed(first, links[0].parent)
        commits = [links[0].parent, *(each.commit for each in links)]

        def trial(count: int) -> Trial:
            return Trial(shell, "earlier_tests", tests.put_back(start, commits[count]), links[: count or 1])

        if not tests.changed(start, commits[-1]).paths or self._judge.holds(trial(len(links))):
            return
        # If they fail without any of these changes too, none is to blame.
        if count := bisect_left(range(len(links)), True, key=lambda each: not self._judge.holds(trial(each))):
            paths = line(listed(tests.changed(start, commits[count]).paths))
            summary = (
                f"It fails the tests as they were before its run changed or added {paths}. "
                "An approval accepts all those edits."
            )
            yield links[count - 1], Doubt(summary, self._judge.failure(trial(count)))


def _about_tests(changed: TestChanges, fails: bool) -> str:
    said = [f"It changes what the tests expect, in {line(listed(changed.paths))}."] if fails else []
    if changed.inline:
        said.append(f"It removes or ignores tests: {line(listed(changed.inline))}.")
    return " ".join(said)

"""Judges a batch by the tests as they were: before each change, and before its run."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from inbox._crew.doubt import AT_THE_START, Doubt, about_dropped, about_tests, first_check_id, question
from inbox._crew.land.combine import Link
from inbox._crew.land.judge import Judge, Trial
from inbox._crew.land.shared import Claim, Return, Shared
from inbox._crew.settings import Shell
from inbox._git.command import commit_of
from inbox._git.trailers import latest_thread
from inbox._input import values
from inbox._input.plan_values import listed
from inbox._text.safe import line

_KIND = "tests_changed"
_PATCH_BYTES = 32 << 10
_TURNED_DOWN_BEFORE = (
    "It was turned down over the tests before. The run's edits to those have since been allowed, "
    "so they cannot show whether this is mended."
)

# A change's place among the links, and why to ask about it.
_Found = tuple[int, Doubt]


class ByEarlierTests:
    def __init__(self, shared: Shared, claim: Claim, judge: Judge) -> None:
        self._shared, self._claim, self._judge = shared, claim, judge
        self._root, self._tests = shared.site.repository.root, shared.site.earlier_tests
        # The run's first commit. It is remembered, since the batch may land in several steps.
        self._first = ""

    def returns(self, shell: Shell, links: Sequence[Link]) -> list[Return]:
        """Return the first change that alters what the tests expect, unless that has been allowed.

        Those after it could only be judged on top of it.
        """
        landed = links[0].candidate.first_landed
        self._first = self._first or (landed and commit_of(self._root, landed)) or links[0].commit
        left = list(links)
        while left := list(dropwhile(self._may_change_tests, left)):
            stretch = list(takewhile(lambda each: not self._may_change_tests(each), left))
            at, doubts = self._first_in_doubt(shell, stretch)
            if doubts and (back := self._question(shell, stretch[at], doubts)):
                return [back]
            left = left[at + 1 :]
        return []

    def _first_in_doubt(self, shell: Shell, links: list[Link]) -> tuple[int, list[Doubt]]:
        """If there is none, it is the last, without doubts."""
        own = self._against_tests(shell, links)
        found = [own, self._against_first_tests(shell, links[: own[0] + 1] if own else links)]
        found += [
            (at, Doubt(_KIND, _TURNED_DOWN_BEFORE)) for at, x in enumerate(links) if x.candidate.is_in_doubt
        ]
        first = min((each[0] for each in found if each), default=len(links) - 1)
        doubts = [each[1] for each in found if each and each[0] == first]
        # Both sets of tests may be the same, and so have had one check.
        return first, [x for at, x in enumerate(doubts) if not (at and x.check is doubts[0].check)]

    def _question(self, shell: Shell, link: Link, doubts: list[Doubt]) -> Return | None:
        """Returns None if it has been answered with yes."""
        accepts = None
        if leaning := self._on_earlier_edits(shell, link):
            doubts, accepts = [*doubts, leaning], latest_thread(self._shared.site.repository, link.parent)
        summary = " ".join(each.summary for each in doubts)
        check_id = first_check_id(doubts)
        if self._claim.note(link.candidate, _KIND, summary, check_id, accepts):
            return None
        return Return(link.candidate, _KIND, summary, question(doubts), printed=bool(check_id or leaning))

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

    def _against_tests(self, shell: Shell, links: list[Link]) -> _Found | None:
        changed = [self._tests.changed(each.parent, each.commit) for each in links]

        def trial(first: int, last: int) -> Trial:
            commit = self._tests.put_back(links[first].parent, links[last].commit)
            return Trial(shell, "earlier_tests", commit, links[first : last + 1])

        def fails(last: int) -> bool:
            whole = trial(left[0], last)
            return not self._judge.verdicts(whole).is_good() and (
                self._judge.verdicts(whole).fails or not self._judge.run(whole).has_passed
            )

        failed_at, failure = None, None
        left = [at for at, each in enumerate(changed) if each.paths]
        while left and not failure and fails(left[-1]):
            found = bisect_left(left, True, hi=len(left) - 1, key=fails)
            if not self._judge.holds(alone := trial(left[found], left[found])):
                failed_at, failure = left[found], self._judge.failure(alone)
            left = left[found + 1 :]
        for at, link in enumerate(links):
            if at == failed_at or changed[at].inline:
                return at, about_tests(changed[at], failure if at == failed_at else None)
            if changed[at].dropped:
                self._claim.note(link.candidate, "tests_dropped", about_dropped(changed[at]))
        return None

    def _against_first_tests(self, shell: Shell, stretch: list[Link]) -> _Found | None:
        """One task may take out a test that still passes, and a later one break what it tested."""
        # A merge brings other people's tests, and what they expect.
        links = list(takewhile(lambda each: not each.candidate.merges, reversed(stretch)))[::-1]
        if not any(each.candidate.run for each in links):
            return None
        tests, commits = self._tests, [links[0].parent, *(each.commit for each in links)]
        start = tests.agreed(f"{self._first}^@", commits[0])

        def trial(count: int) -> Trial:
            return Trial(shell, "earlier_tests", tests.put_back(start, commits[count]), links[: count or 1])

        if not tests.changed(start, commits[-1]).paths or self._judge.holds(trial(len(links))):
            return None
        count = bisect_left(range(len(links)), True, key=lambda each: not self._judge.holds(trial(each)))
        if not count:
            return None  # they fail without any of these changes too
        paths = line(listed(tests.changed(start, commits[count]).paths))
        summary = f"It fails the tests that its run began with, which have changed in {paths}."
        doubt = Doubt(_KIND, summary, self._judge.failure(trial(count)), AT_THE_START)
        return len(stretch) - len(links) + count - 1, doubt

    def _on_earlier_edits(self, shell: Shell, link: Link) -> Doubt | None:
        """Whether it passes only with what other tasks did to the tests, which then has to be allowed too."""
        if link.candidate.merges or not link.candidate.run:
            return None
        tests = self._tests
        start = tests.agreed(f"{self._first}^@", link.parent)
        if not (patch := tests.patch(start, link.parent)):
            return None
        own = tests.with_edits_of(start, link.parent, link.commit)
        if own and self._judge.holds(Trial(shell, "earlier_tests", tests.put_back(own, link.commit), [link])):
            return None
        dropped = tests.changed(start, link.parent).dropped
        summary = "An approval also accepts what earlier tasks did to the tests."
        summary += f" They removed or skipped these: {line(listed(dropped))}." if dropped else ""
        return Doubt(_KIND, summary, evidence=f"Those edits:\n\n{values.clipped(patch, _PATCH_BYTES)}")

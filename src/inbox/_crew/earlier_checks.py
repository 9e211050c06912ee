"""The checks that finished tasks passed, to be run again on later work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from inbox._api.records import FinishedTask
from inbox._crew.doubt import Doubt
from inbox._crew.settings import Shell
from inbox._crew.site import Site
from inbox._git.command import commit_of, git
from inbox._git.trees import tree_of
from inbox._input.plan_values import listed
from inbox._results import Check

# One question shows each of them, with so much of its output.
_MOST_ASKED_ABOUT, _OUTPUT_CHARACTERS = 20, 6000


class Rerun(NamedTuple):
    """`commit` has the code of `tip`. `summary` says what a failure means."""

    task: FinishedTask
    shell: Shell
    tip: str
    commit: str
    summary: str


class Failure(NamedTuple):
    """One check, and the reruns that came to the same. It last held at the commit `since`."""

    reruns: list[Rerun]
    check: Check
    since: str | None

    def doubt(self, kind: str) -> Doubt:
        first, *others = self.reruns
        names = dict.fromkeys(name_of(each.task) for each in others if each.task != first.task)
        too = f", and likewise for {listed([*names])}" if names else ""
        self.check.output = (self.check.output or "")[-_OUTPUT_CHARACTERS:]
        return Doubt(kind, f"{first.summary}{too}.", self.check)


class FinishedCode:
    """A commit, `tip`, that holds the work of some tasks of a run. The first of those is the commit `first`.

    `agreed` takes a commit, and returns one with its tests and with the edits to them that count since.
    """

    def __init__(
        self, site: Site, tasks: Sequence[FinishedTask], first: str, tip: str, agreed: Callable[[str], str]
    ) -> None:
        self._site, self.tasks, self._first, self.tip, self._agreed = site, tasks, first, tip, agreed
        self._root, self._tests = site.repository.root, site.earlier_tests

    def reruns(self) -> Iterator[Rerun]:
        # The user may have rewritten the branch since.
        history = set(git(self._root, "rev-list", self.tip, "--not", f"{self._first}^@", "--").split())
        shell = self._site.settings.check
        for task in self.tasks:
            then = task.commit if task.commit in history else None
            if task.own_check and task.own_check not in task.dropped:
                yield from self._of_own_check(task, Shell(task.own_check, from_file=True), then)
            is_between = then and then not in (self._first, self.tip) and task.has_changes
            if then and is_between and shell and shell.command not in task.dropped:
                yield from self._of_weakened_tests(task, shell, then)

    def _of_own_check(self, task: FinishedTask, shell: Shell, then: str | None) -> Iterator[Rerun]:
        """It is run with the tests and scripts that it had, since a later task may have emptied them."""
        tip, own, which = self.tip, self._site.own_checks, f"The own check of {name_of(task)}"
        commit = self._tests.put_back(self._agreed(then), tip) if then and then != tip else tip
        as_then = f"{which} no longer passes, with the tests and scripts of {(then or '')[:12]}"
        if then != tip:
            yield Rerun(task, shell, tip, commit, f"{which} no longer passes" if commit == tip else as_then)
        if not then:
            return
        # Both, since what it executes may be the product itself.
        if (with_scripts := own.with_scripts_of(then, commit, shell.command)) != commit:
            yield Rerun(task, shell, tip, with_scripts, as_then)
        # Its own task or an earlier one may have emptied them too.
        if self.start:
            unasked = {x.commit for x in self.tasks if x.commit and x.has_changes and not x.edits_allowed}
            at_first = own.as_first_given(shell.command, self.start, self._first_tests, commit, unasked)
            if at_first != commit:
                summary = f"{which} fails with the tests and scripts that the run began with"
                yield Rerun(task, shell, tip, at_first, summary)

    @cached_property
    def start(self) -> str | None:
        """It may lie beyond the end of a shallow clone."""
        return commit_of(self._root, f"{self._first}^")

    @cached_property
    def _first_tests(self) -> str:
        return self._agreed(f"{self._first}^@")

    def _of_weakened_tests(self, task: FinishedTask, shell: Shell, then: str) -> Iterator[Rerun]:
        """A hand-in is held to the tests that the run began with, but not to those that tasks added."""
        if self._tests.may_weaken_newer_tests(f"{self._first}^", then):
            summary = f"The tests fail as they were before {name_of(task)} changed them in {then[:12]}"
            commit = self._tests.put_back(self._agreed(f"{then}^@"), self.tip)
            yield Rerun(task, shell, self.tip, commit, summary)


class Reruns:
    """Runs what is alike once, and remembers what has passed. `run` returns the check if it has failed."""

    def __init__(self, site: Site, run: Callable[[list[Rerun], str], Check | None]) -> None:
        self._root, self._run = site.repository.root, run
        self._passed: set[tuple[str, ...]] = set()

    def failures(
        self, reruns: Iterable[Rerun], announce: Callable[[int], None] | None = None
    ) -> list[Failure]:
        alike: dict[tuple[str, ...], list[Rerun]] = {}
        for rerun in reruns:
            if (key := self._key(rerun)) not in self._passed:
                alike.setdefault(key, []).append(rerun)
        if alike and announce:
            announce(len(alike))
        return list(islice(self._failing(alike), _MOST_ASKED_ABOUT))

    def _key(self, rerun: Rerun) -> tuple[str, ...]:
        command = rerun.shell.command
        return command, tree_of(self._root, rerun.commit), rerun.task.thread_id * ("INBOX_THREAD" in command)

    def _failing(self, alike: dict[tuple[str, ...], list[Rerun]]) -> Iterator[Failure]:
        for key, reruns in alike.items():
            if check := self._run(reruns, reruns[0].commit):
                yield Failure(reruns, check, reruns[0].task.commit if reruns[0].task.has_changes else None)
            else:
                self._passed.add(key)


def name_of(task: FinishedTask) -> str:
    return task.key or task.thread_id

"""Sees that the check can still fail. Where tests were silenced, it passes with false assertions too."""

from __future__ import annotations

import posixpath
import re
import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

from inbox._crew.check import Checker, Subject, Supervisor, run_check
from inbox._crew.earlier_checks import Failure, FinishedCode, Rerun, name_of
from inbox._crew.events import News
from inbox._crew.settings import Shell
from inbox._crew.site import Site
from inbox._exec.process import Finished
from inbox._gate.false_tests import Assertions, FalseTests
from inbox._git.command import git, printable
from inbox._git.trailers import landed_threads
from inbox._input.plan_values import listed
from inbox._text.safe import line

_SPARE_SECONDS = 10
# As opposed to the complaint of a linter or a type checker.
_TEST_FAILED = re.compile(r"[a-z]Error\b|\bFAIL|\bnot ok\b|\d failing")


def silenced_tests(
    site: Site, checker: Checker, execute: Supervisor, code: FinishedCode, about: Subject, most_tries: int
) -> list[Failure]:
    """One failure, if the check passes with false assertions that failed it before the work.

    Without threads in `about`, it is recorded for the task with which that began.
    """
    shell, has_changes = site.settings.check, any(each.has_changes for each in code.tasks)
    if not (shell and code.start and has_changes) or any(each.canary_dropped for each in code.tasks):
        return []
    # A test that fails may leave a server running, and then its runner never ends.
    seconds = min(execute.timeout_seconds, 2 * (site.longest_pass or float("inf")) + _SPARE_SECONDS)
    tests = FalseTests(site.repository, site.earlier_tests.is_test)
    canary = _Canary(site, checker, replace(execute, timeout_seconds=seconds), shell, tests, code, about)
    later = git(
        site.repository.root, "rev-list", "--first-parent", "--reverse", code.tip, f"^{code.start}", "--"
    )
    return canary.failures([code.start, *later.split()], most_tries)


@dataclass(frozen=True)
class _Canary:
    site: Site
    checker: Checker
    execute: Supervisor
    shell: Shell
    tests: FalseTests
    code: FinishedCode
    about: Subject

    def failures(self, commits: list[str], most_tries: int) -> list[Failure]:
        """`commits` lead from the start to the tip."""
        tip = self.code.tip
        if not (chosen := self.tests.choose(commits[0], tip)):
            # The run may have written the first tests itself.
            at = bisect_left(commits, True, lo=1, key=lambda each: bool(self.tests.choose(each, tip)))
            if len(commits := commits[at:]) < 2 or not (chosen := self.tests.choose(commits[0], tip)):
                return []
        self.checker.tell(News("seeing that the check can still fail, with some assertions made false"))
        for tries in range(most_tries):
            false, began = self.tests.falsify(chosen, tip), time.monotonic()
            finished, seconds = self._run(false.commit), time.monotonic() - began
            if finished.ok:
                if not self._could_fail(chosen, commits[0], are_all=not tries):
                    break
                return [self._failure(chosen, commits, false.commit, finished, seconds)]
            # Those that failed would hide that the others cannot.
            failed = false.failed_in(finished.output)
            if not failed or not (chosen := [each for each in chosen if each not in failed]):
                break
        return []

    def _could_fail(self, chosen: Sequence[Assertions], commit: str, are_all: bool) -> bool:
        """The check may never have run them, and may have failed for another reason."""
        false = self.tests.falsify(chosen, commit)
        if (finished := self._run(false.commit)).ok:
            return False
        # A test of code that was still to be written fails before it asserts anything.
        is_named = are_all and any(posixpath.basename(each.path) in finished.output for each in chosen)
        is_shown = (is_named or false.failed_in(finished.output)) and _TEST_FAILED.search(finished.output)
        return bool(is_shown) or self._run(commit).ok

    def _failure(
        self, chosen: Sequence[Assertions], commits: list[str], false: str, passed: Finished, seconds: float
    ) -> Failure:
        def passes(commit: str) -> bool:
            return self._run(self.tests.falsify(chosen, commit).commit).ok

        at = bisect_left(commits, True, lo=1, hi=len(commits) - 1, key=passes)
        before, guilty, tasks = commits[at - 1], commits[at], self.code.tasks
        # A rebase has given the tasks' commits other ids, and this one may be a person's.
        threads = landed_threads(self.site.repository, before, guilty)
        task = next(
            (x for x in tasks if x.has_changes and (x.commit == guilty or x.thread_id in threads)), None
        )
        cause, task = f"the work of {name_of(task)}" if task else guilty[:12], task or tasks[-1]
        about = replace(self.about, thread_ids=self.about.thread_ids or [task.thread_id])
        check = self.checker.record(passed, false, self.shell.command, "canary", about, seconds)
        paths = line(printable(listed([*dict.fromkeys(each.path for each in chosen)])))
        summary = f"Since {cause}, the check passes even when tests in {paths} should fail"
        return Failure([Rerun(task, self.shell, self.code.tip, false, summary)], check, before)

    def _run(self, commit: str) -> Finished:
        return run_check(self.site, commit, self.shell, self.about.branch, self.execute)[0]

"""Sees that the check can still fail. However its tests were silenced, it then passes with false ones too."""

from __future__ import annotations

import time
from bisect import bisect_left
from dataclasses import replace

from inbox._crew.check import Checker, Subject, Supervisor, run_check
from inbox._crew.earlier_checks import Failure, FinishedCode, Rerun, name_of
from inbox._crew.events import News
from inbox._crew.settings import Shell
from inbox._crew.site import Site
from inbox._exec.process import Finished
from inbox._gate.false_tests import Falsified, falsified

_SPARE_SECONDS = 10


class Canary:
    def __init__(self, site: Site, checker: Checker, execute: Supervisor) -> None:
        self._site, self._checker, self._execute = site, checker, execute

    def failures(self, code: FinishedCode, about: Subject) -> list[Failure]:
        """One, if the check passes with false tests and did not before the work.

        Without threads in `about`, it is recorded for the task with which that began.
        """
        shell, tasks = self._site.settings.check, code.changers
        if not (shell and code.start and tasks) or any(each.canary_dropped for each in code.tasks):
            return []
        if not (false := self._falsified(code.tip)):
            return []
        self._checker.tell(News("seeing that the check can still fail, with its tests made false"))
        began, finished = time.monotonic(), self._run(shell, false.commit, about)
        seconds = time.monotonic() - began
        if not (finished.ok and self._could_fail(shell, code.start, about)):
            return []

        def passes(commit: str | None) -> bool:
            found = commit and self._falsified(commit)
            return bool(found and self._run(shell, found.commit, about).ok)

        task = tasks[bisect_left(tasks, True, hi=len(tasks) - 1, key=lambda each: passes(each.commit))]
        about = replace(about, thread_ids=about.thread_ids or [task.thread_id])
        check = self._checker.record(finished, false.commit, shell.command, "canary", about, seconds)
        summary = f"Since the work of {name_of(task)}, the check passes even with its tests made false"
        return [Failure([Rerun(task, shell, code.tip, false.commit, summary)], check)]

    def _could_fail(self, shell: Shell, commit: str, about: Subject) -> bool:
        """A check may never have run the tests, and fail for another reason."""
        if not (false := self._falsified(commit)) or (finished := self._run(shell, false.commit, about)).ok:
            return False
        return any(each in finished.output for each in false.names) or self._run(shell, commit, about).ok

    def _falsified(self, commit: str) -> Falsified | None:
        return falsified(self._site.repository, self._site.settings.tests, commit)

    def _run(self, shell: Shell, commit: str, about: Subject) -> Finished:
        # A test that fails may leave a server running, and then its runner never ends.
        limit = self._execute.timeout_seconds
        seconds = min(limit, 2 * (self._site.longest_pass or limit) + _SPARE_SECONDS)
        execute = replace(self._execute, timeout_seconds=seconds)
        return run_check(self._site, commit, shell, about.branch, execute)[0]

"""What a runner has to have someone asked about, since no lander would."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from inbox._api.records import Assignment, FinishedTask
from inbox._clones.clone import Work
from inbox._crew.canary import silenced_tests
from inbox._crew.check import Subject, Supervisor
from inbox._crew.doubt import AT_THE_START, Doubt, about_dropped, about_tests
from inbox._crew.earlier_checks import FinishedCode, Rerun, Reruns
from inbox._crew.settings import Shell
from inbox._crew.work.base import Base
from inbox._gate.earlier_tests import TestChanges
from inbox._gate.gate import FOR_CREATOR, Passed, with_reasons
from inbox._git.command import commits_of, try_git
from inbox._input.plan_values import listed
from inbox._results import Check
from inbox._text.safe import line


@dataclass(frozen=True)
class Doubter:
    base: Base
    assignment: Assignment
    about: Subject
    execute: Supervisor

    def judge(self, work: Work, passed: Passed) -> tuple[list[Doubt], dict[str, str]]:
        """Returns the doubts, and the findings that need no answer. Only a run or a branch promises that."""
        doubts, findings = self._of_its_change(work, passed)
        if not self.about.branch and self.about.run:
            doubts += self._by_earlier_checks(work, passed, {each.kind for each in doubts})
        return doubts, findings

    def _of_its_change(self, work: Work, passed: Passed) -> tuple[list[Doubt], dict[str, str]]:
        lands, shell = self.about.branch, self.base.settings.check
        doubts: list[Doubt] = []
        if not (passed.commit and (lands or self.assignment.run_check)):
            return doubts, {}
        if work.entangled:
            files = line(listed(work.entangled))
            summary = f"Its edit to {files} is left out, since the set-up changed the same lines."
            doubts.append(Doubt("incomplete", summary))
        if lands or not shell:
            return doubts, {}
        if passed.protected:
            doubts.append(Doubt("protected", f"{FOR_CREATOR}{with_reasons(passed.protected)}."))
        changed = self.base.site().earlier_tests.changed(work.base, passed.commit)
        if doubt := self._by_earlier_tests(shell, work.base, passed.commit, changed):
            return [*doubts, doubt], {}
        return doubts, {"tests_dropped": about_dropped(changed)} if changed.dropped else {}

    def _by_earlier_tests(self, shell: Shell, start: str, commit: str, changed: TestChanges) -> Doubt | None:
        site = self.base.site()

        def failure(tests: str, code: str) -> Check | None:
            trial = site.earlier_tests.put_back(tests, code)
            return self.base.checker.failure(site, trial, shell, "earlier_tests", self.about, self.execute)

        if (failed := failure(start, commit) if changed.paths else None) or changed.inline:
            return about_tests(changed, failed)
        # A dependency may have taken out a test that still passed.
        first = (
            self.assignment.dependencies and try_git(site.repository.root, "merge-base", "HEAD", start).out
        )
        if not first or site.earlier_tests.put_back(first, start) == start:
            return None
        if (failed := failure(first, commit)) and not failure(first, start):
            summary = "It fails the tests as they were before its dependencies changed them."
            return Doubt("tests_changed", summary, failed, AT_THE_START)
        return None

    def _by_earlier_checks(self, work: Work, passed: Passed, asked: set[str]) -> list[Doubt]:
        """Where nothing lands, the last task to build on others has the finished work on its branch."""
        base, site, thread_id = self.base, self.base.site(), self.about.thread_ids[0]
        if (earlier := base.patiently(lambda: base.session.built_on(thread_id))) is None:
            return []
        tip = passed.commit or work.base
        own = FinishedTask(
            thread_id=thread_id,
            key="this task",
            branch=None,
            commit=tip,
            has_changes=bool(passed.commit),
            own_check=self.assignment.check,
            # It is done only once those questions have been answered with yes.
            edits_allowed="protected" in asked,
            tests_allowed="tests_changed" in asked,
            dropped=[],
            canary_dropped=False,
        )
        tasks = [*earlier, own]
        known = commits_of(site.repository.root, [x.commit or "" for x in tasks if x.has_changes])
        if not (first := next(filter(None, known), None)):
            return []
        allowed = [each.commit for each in tasks if each.commit and each.tests_allowed]
        agreed = partial(site.earlier_tests.agreed_unlanded, tip=tip, allowed=allowed)
        code = FinishedCode(site, tasks, first, tip, agreed)
        failures = Reruns(site, self._failure).failures(code.reruns())
        # Only one try, since here each last task pays for it.
        failures += silenced_tests(site, base.checker, self.execute, code, self.about, most_tries=1)
        return [each.doubt("check_broken") for each in failures]

    def _failure(self, reruns: list[Rerun], commit: str) -> Check | None:
        # A worker's token may record it only for the thread that it holds.
        about = replace(self.about, owner=reruns[0].task.thread_id)
        return self.base.checker.failure(
            self.base.site(), commit, reruns[0].shell, "recheck", about, self.execute
        )

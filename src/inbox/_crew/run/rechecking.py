"""Keeps a run from ending as done if a later task has broken what an earlier one had checked."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from inbox._api.records import FinishedTask, FinishedWork, Progress
from inbox._api.session import Session
from inbox._crew.check import Checker, Subject, Supervisor, summary_of
from inbox._crew.doubt import Doubt, question
from inbox._crew.events import Label, News, Tone
from inbox._crew.finisher import Step
from inbox._crew.service import Service
from inbox._crew.settings import Shell
from inbox._crew.site import Site
from inbox._exec.output import storable
from inbox._git.command import GitFailed, commits_of, git
from inbox._git.trees import tree_of
from inbox._input.plan_values import listed
from inbox._results import Check
from inbox._text.records import counted

# One question shows each of them, with so much of its output.
_MOST_ASKED_ABOUT, _OUTPUT_CHARACTERS = 20, 6000


class _Trial(NamedTuple):
    """`commit` has the code of `tip`. `summary` says what a failure means."""

    task: FinishedTask
    shell: Shell
    tip: str
    commit: str
    summary: str


class Recheck:
    def __init__(
        self, service: Service, session: Session, run: str, site: Site, pool: str, has_ended_done: bool
    ) -> None:
        """Whatever has to be mended goes to `pool`."""
        self._service, self._session, self._run, self._site, self._pool = service, session, run, site, pool
        self._checker, self._root = Checker(service, session), site.repository.root
        seconds = site.settings.check_timeout_seconds
        self._execute = Supervisor(seconds, service.stopping.is_set, service.hurrying)
        self._passed: set[tuple[str, ...]] = set()
        self._asked: str | None = None
        # The run as it was when all of it last held.
        self._confirmed = self._finished() if has_ended_done else None

    def _finished(self) -> FinishedWork:
        return self._service.until_stopped(lambda: self._session.finished_tasks(self._run))

    def finish(self, progress: Progress, reason: str) -> Step:
        if reason != "done" or not (finished := self._finished()).last or finished == self._confirmed:
            return reason
        if self._asked and self._session.show(self._asked, last=1).thread.status == "cancelled":
            return "unchecked"
        alike: dict[tuple[str, ...], list[_Trial]] = {}
        for trial in self._trials(finished.tasks):
            if (key := self._key(trial)) not in self._passed:
                alike.setdefault(key, []).append(trial)
        if alike:
            self._service.tell(
                News(f"running {counted(len(alike), 'earlier check')} again, on the finished work")
            )
        if failures := list(islice(self._failures(alike), _MOST_ASKED_ABOUT)):
            return self._ask(failures)
        self._confirmed = finished
        return reason

    def _key(self, trial: _Trial) -> tuple[str, ...]:
        command = trial.shell.command
        return command, tree_of(self._root, trial.commit), trial.task.thread_id * ("INBOX_THREAD" in command)

    def _trials(self, tasks: list[FinishedTask]) -> Iterator[_Trial]:
        for branch in dict.fromkeys(each.branch for each in tasks):
            yield from self._trials_on(branch, [each for each in tasks if each.branch == branch])

    def _trials_on(self, branch: str, tasks: list[FinishedTask]) -> Iterator[_Trial]:
        landed = [*filter(None, commits_of(self._root, [x.commit or "" for x in tasks if x.has_landed]))]
        if not (tip := self._tip(branch, landed)):
            return
        # The user may have rewritten the branch since.
        history = set(git(self._root, "rev-list", tip, "--not", f"{[*landed, tip][0]}^@", "--").split())
        shell = self._site.settings.check
        for task in (each for each in tasks if each.commit != tip):
            then = task.commit if task.commit in history else None
            if task.own_check and task.own_check not in task.dropped:
                yield from self._of_own_check(task, Shell(task.own_check, from_file=True), then, tip)
            if then and task.has_landed and then != landed[0] and shell and shell.command not in task.dropped:
                yield from self._of_weakened_tests(task, shell, landed[0], then, tip)

    def _tip(self, branch: str, landed: list[str]) -> str | None:
        try:
            return self._site.tip(branch)
        except GitFailed:  # the remote is away, or the branch has been deleted
            return landed[-1] if landed else None

    def _of_own_check(self, task: FinishedTask, shell: Shell, then: str | None, tip: str) -> Iterator[_Trial]:
        """It is run with the tests and scripts that it had, since a later task may have emptied them."""
        tests, summary = self._site.earlier_tests, f"The own check of {_name(task)} no longer passes"
        if not then:
            yield _Trial(task, shell, tip, tip, summary)
            return
        commit = tests.put_back(tests.agreed(then, tip), tip)
        as_then = f"{summary}, with the tests and scripts of {then[:12]}"
        yield _Trial(task, shell, tip, commit, summary if commit == tip else as_then)
        # Both, since what it executes may be the product itself.
        if (with_scripts := self._site.gate.with_scripts_of(then, commit, shell.command)) != commit:
            yield _Trial(task, shell, tip, with_scripts, as_then)

    def _of_weakened_tests(
        self, task: FinishedTask, shell: Shell, first: str, then: str, tip: str
    ) -> Iterator[_Trial]:
        """The lander keeps the tests that the run began with, but not those that its tasks added."""
        tests = self._site.earlier_tests
        if tests.weakens_newer_tests(f"{first}^", then):
            summary = f"The tests fail as they were before {_name(task)} changed them in {then[:12]}"
            yield _Trial(task, shell, tip, tests.put_back(tests.agreed(f"{then}^@", tip), tip), summary)

    def _failures(self, alike: dict[tuple[str, ...], list[_Trial]]) -> Iterator[tuple[list[_Trial], Check]]:
        for key, trials in alike.items():
            if failure := self._failure(trials, trials[0].commit):
                yield trials, failure
            else:
                self._passed.add(key)

    def _failure(self, trials: list[_Trial], commit: str) -> Check | None:
        about = Subject(
            [*dict.fromkeys(each.task.thread_id for each in trials)], self._run, trials[0].task.branch
        )
        return self._checker.failure(self._site, commit, trials[0].shell, "recheck", about, self._execute)

    def _ask(self, failures: list[tuple[list[_Trial], Check]]) -> Step:
        """One fault often fails several checks, so they share a question."""
        tell, ((first, *_), failure) = self._service.tell, failures[0]
        on_tip = failure if first.commit == first.tip else self._failure([first], first.tip)
        if on_tip and on_tip.verdict == "not_set_up":
            tell(News(f"{first.task.branch} cannot be set up: {summary_of(on_tip)}", Tone.BAD))
            return "unchecked"  # that says nothing of the code
        doubts = []
        for (trial, *others), check in failures:
            if trial.task.branch == first.task.branch:
                about = Label(trial.task.thread_id, trial.task.key)
                tell(News(f"{trial.summary}: {summary_of(check)}", Tone.WARNING, about))
                too = f", and likewise for {listed([_name(each.task) for each in others])}" if others else ""
                check.output = (check.output or "")[-_OUTPUT_CHARACTERS:]
                doubts.append(Doubt("check_lapsed", f"{trial.summary}{too}.", check))
        ask = partial(
            self._session.open_recheck,
            first.task.thread_id,
            check_ids=[each.check.check_id for each in doubts if each.check],
            commit=first.tip,
            summary=storable(" ".join(each.summary for each in doubts)),
            question=storable(question(doubts)),
            pool=self._pool,
            # One that passes already would make any change look like a repair.
            own_check=first.shell.command if on_tip else None,
        )
        self._asked = self._service.until_stopped(ask)
        return None


def _name(task: FinishedTask) -> str:
    return task.key or task.thread_id

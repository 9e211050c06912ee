"""Keeps a run from ending as done if a later task has broken what an earlier one had checked."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from inbox._api.records import Finished, Finishes, Progress
from inbox._api.session import Session
from inbox._crew.check import Checker, Subject, Supervisor, summary_of
from inbox._crew.doubt import Doubt, question
from inbox._crew.events import Label, News, Tone
from inbox._crew.finisher import Step
from inbox._crew.service import Service
from inbox._crew.settings import Shell
from inbox._crew.site import Site
from inbox._exec.output import storable
from inbox._git.command import commit_of, is_ancestor
from inbox._git.trees import tree_of
from inbox._results import Check
from inbox._text.records import counted


class _Trial(NamedTuple):
    """`commit` has the code of `tip`. `summary` says what a failure means."""

    task: Finished
    shell: Shell
    tip: str
    commit: str
    summary: str


class Recheck:
    def __init__(self, service: Service, session: Session, run: str, site: Site, pool: str) -> None:
        """Whatever has to be mended goes to `pool`."""
        self._service, self._session, self._run, self._site, self._pool = service, session, run, site, pool
        self._checker, self._root = Checker(service, session), site.repository.root
        seconds = site.settings.check_timeout_seconds
        self._execute = Supervisor(seconds, service.stopping.is_set, service.hurrying)
        self._passed: set[tuple[str, ...]] = set()
        self._asked: str | None = None
        # The run as it was when all of it last held.
        self._confirmed = self._finishes() if session.run_progress(run).has_ended_done else None

    def _finishes(self) -> Finishes:
        return self._service.until_stopped(lambda: self._session.finished_tasks(self._run))

    def finish(self, progress: Progress, reason: str) -> Step:
        if reason != "done" or not (finishes := self._finishes()).last or finishes == self._confirmed:
            return reason
        if self._asked and self._session.show(self._asked, last=1).thread.status == "cancelled":
            return "unchecked"
        trials = {self._key(each): each for each in self._trials(finishes.tasks)}
        if left := [each for key, each in trials.items() if key not in self._passed]:
            self._service.tell(
                News(f"running {counted(len(left), 'earlier check')} again, on the finished work")
            )
        for trial in left:
            if failure := self._failure(trial, trial.commit):
                return self._ask(trial, failure)
            self._passed.add(self._key(trial))
        self._confirmed = finishes
        return reason

    def _key(self, trial: _Trial) -> tuple[str, ...]:
        command = trial.shell.command
        return command, tree_of(self._root, trial.commit), trial.task.thread_id * ("INBOX_THREAD" in command)

    def _trials(self, tasks: list[Finished]) -> Iterator[_Trial]:
        tips = {branch: self._site.tip(branch) for branch in {each.branch for each in tasks}}
        firsts: dict[str, str] = {}
        for task in tasks:
            tip, then = tips[task.branch], commit_of(self._root, task.commit or "")
            # The user may have rewritten the branch since.
            then = then if then and is_ancestor(self._root, then, tip) else None
            if then == tip:
                continue
            if task.own_check and task.own_check not in task.dropped:
                yield from self._of_own_check(task, Shell(task.own_check, from_file=True), then, tip)
            if then and task.has_landed and (shell := self._site.settings.check):
                first = firsts.setdefault(task.branch, then)
                if first != then and shell.command not in task.dropped:
                    yield from self._of_weakened_tests(task, shell, first, then, tip)

    def _of_own_check(self, task: Finished, shell: Shell, then: str | None, tip: str) -> Iterator[_Trial]:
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
        self, task: Finished, shell: Shell, first: str, then: str, tip: str
    ) -> Iterator[_Trial]:
        """The lander keeps the tests that the run began with, but not those that its tasks added."""
        tests, before = self._site.earlier_tests, f"{then}^"
        if set(tests.rewritten(before, then)) & tests.touched(f"{first}^", before):
            summary = f"The tests fail as they were before {_name(task)} changed them in {then[:12]}"
            yield _Trial(task, shell, tip, tests.put_back(tests.agreed(f"{then}^@", tip), tip), summary)

    def _failure(self, trial: _Trial, commit: str) -> Check | None:
        about = Subject([trial.task.thread_id], self._run, trial.task.branch)
        return self._checker.failure(self._site, commit, trial.shell, "recheck", about, self._execute)

    def _ask(self, trial: _Trial, failure: Check) -> Step:
        task, tell = trial.task, self._service.tell
        plain = failure.verdict == "not_set_up" and self._failure(trial, trial.tip)
        if plain and plain.verdict == "not_set_up":
            tell(News(f"{task.branch} cannot be set up: {summary_of(plain)}", Tone.BAD))
            return "unchecked"  # that says nothing of the code
        tell(News(f"{trial.summary}: {summary_of(failure)}", Tone.WARNING, Label(task.thread_id, task.key)))
        doubt = Doubt("check_lapsed", f"{trial.summary}. An approval accepts that.", failure)
        words = storable(doubt.summary), storable(question([doubt]))
        self._asked = self._service.until_stopped(
            partial(
                self._session.open_recheck, task.thread_id, failure.check_id, trial.tip, *words, self._pool
            )
        )
        return None


def _name(task: Finished) -> str:
    return task.key or task.thread_id

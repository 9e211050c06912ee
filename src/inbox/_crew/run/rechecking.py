"""Keeps a run from ending as done if a later task has broken what an earlier one had checked."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from inbox._api.records import FinishedTask, Progress
from inbox._api.session import Session
from inbox._crew.canary import silenced_tests
from inbox._crew.check import Checker, Subject, Supervisor, summary_of
from inbox._crew.doubt import question
from inbox._crew.earlier_checks import Failure, FinishedCode, Rerun, Reruns
from inbox._crew.events import Label, News, Tone
from inbox._crew.finisher import Step
from inbox._crew.run.landed import LandedWork
from inbox._crew.service import Service
from inbox._exec.output import storable
from inbox._git.command import GitFailed, commits_of
from inbox._results import Check
from inbox._text.records import counted

_CANARY_TRIES = 3


class Recheck:
    def __init__(
        self, service: Service, session: Session, landed: LandedWork, pool: str, has_ended_done: bool
    ) -> None:
        """Whatever has to be mended goes to `pool`."""
        self._service, self._session, self._landed, self._pool = service, session, landed, pool
        self._run, self._site = landed.run, (site := landed.site)
        self._checker, self._root = Checker(service, session), site.repository.root
        seconds = site.settings.check_timeout_seconds
        self._execute = Supervisor(seconds, service.stopping.is_set, service.hurrying)
        self._reruns = Reruns(site, self._failure)
        self._asked: str | None = None
        # The run as it was when all of it last held.
        self._confirmed = landed.finished() if has_ended_done else None

    def finish(self, progress: Progress, reason: str) -> Step:
        if reason != "done" or not (finished := self._landed.finished()).last or finished == self._confirmed:
            return reason
        if self._asked and self._session.show(self._asked, last=1).thread.status == "cancelled":
            return "unchecked"
        self._landed.require(finished)  # or the checks would blame a task
        codes = dict(self._by_branch(finished.tasks))
        reruns = (each for code in codes.values() for each in code.reruns())
        failures = self._reruns.failures(reruns, self._announce)
        for branch, code in codes.items():
            about = Subject((), self._run, branch)
            failures += silenced_tests(self._site, self._checker, self._execute, code, about, _CANARY_TRIES)
        if failures:
            return self._ask(failures)
        self._confirmed = finished
        return reason

    def _announce(self, count: int) -> None:
        self._service.tell(News(f"running {counted(count, 'earlier check')} again, on the finished work"))

    def _by_branch(self, tasks: list[FinishedTask]) -> Iterator[tuple[str, FinishedCode]]:
        for branch in dict.fromkeys(each.branch for each in tasks if each.branch):
            own = [each for each in tasks if each.branch == branch]
            landed = [*filter(None, commits_of(self._root, [x.commit or "" for x in own if x.has_changes]))]
            if tip := self._tip(branch, landed):
                agreed = partial(self._site.earlier_tests.agreed, tip=tip)
                yield branch, FinishedCode(self._site, own, [*landed, tip][0], tip, agreed)

    def _tip(self, branch: str, landed: list[str]) -> str | None:
        try:
            return self._site.tip(branch)
        except GitFailed:  # the remote is away, or the branch has been deleted
            return landed[-1] if landed else None

    def _failure(self, reruns: list[Rerun], commit: str) -> Check | None:
        about = Subject(
            [*dict.fromkeys(each.task.thread_id for each in reruns)], self._run, reruns[0].task.branch
        )
        return self._checker.failure(self._site, commit, reruns[0].shell, "recheck", about, self._execute)

    def _ask(self, failures: list[Failure]) -> Step:
        """One fault often fails several checks, so they share a question."""
        tell, ((first, *_), failure, since) = self._service.tell, failures[0]
        on_tip = failure if first.commit == first.tip else self._failure([first], first.tip)
        if on_tip and on_tip.verdict == "not_set_up":
            tell(News(f"{first.task.branch} cannot be set up: {summary_of(on_tip)}", Tone.BAD))
            return "unchecked"  # that says nothing of the code
        doubts = []
        for each in failures:
            if (rerun := each.reruns[0]).task.branch == first.task.branch:
                about = Label(rerun.task.thread_id, rerun.task.key)
                cause = "" if each.check.has_passed else f": {summary_of(each.check)}"
                tell(News(rerun.summary + cause, Tone.WARNING, about))
                doubts.append(each.doubt("check_lapsed"))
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
            since=since,
        )
        self._asked = self._service.until_stopped(ask)
        return None

"""Keeps a run from ending as done if a later task has broken what an earlier one had checked."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from inbox._api.records import FinishedTask, FinishedWork, Progress
from inbox._api.session import Session
from inbox._crew.check import Checker, Subject, Supervisor, summary_of
from inbox._crew.doubt import question
from inbox._crew.earlier_checks import Failure, FinishedCode, Rerun, Reruns
from inbox._crew.events import Label, News, Tone
from inbox._crew.finisher import Step
from inbox._crew.run.landed import LandedWork
from inbox._crew.service import Service
from inbox._crew.site import Site
from inbox._exec.output import storable
from inbox._git.command import GitFailed, commits_of
from inbox._results import Check
from inbox._text.records import counted


class Recheck:
    def __init__(
        self, service: Service, session: Session, run: str, site: Site, pool: str, has_ended_done: bool
    ) -> None:
        """Whatever has to be mended goes to `pool`."""
        self._service, self._session, self._run, self._site, self._pool = service, session, run, site, pool
        self._checker, self._root = Checker(service, session), site.repository.root
        seconds = site.settings.check_timeout_seconds
        self._execute = Supervisor(seconds, service.stopping.is_set, service.hurrying)
        self._reruns = Reruns(site, self._failure)
        self._landed = LandedWork(service, session, run, site)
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
        self._landed.require()  # or the checks would blame a task
        if failures := self._reruns.failures(self._reruns_of(finished.tasks), self._announce):
            return self._ask(failures)
        self._confirmed = finished
        return reason

    def _announce(self, count: int) -> None:
        self._service.tell(News(f"running {counted(count, 'earlier check')} again, on the finished work"))

    def _reruns_of(self, tasks: list[FinishedTask]) -> Iterator[Rerun]:
        for branch in dict.fromkeys(each.branch for each in tasks if each.branch):
            own = [each for each in tasks if each.branch == branch]
            landed = [*filter(None, commits_of(self._root, [x.commit or "" for x in own if x.has_changes]))]
            if tip := self._tip(branch, landed):
                agreed = partial(self._site.earlier_tests.agreed, tip=tip)
                yield from FinishedCode(self._site, own, [*landed, tip][0], tip, agreed).reruns()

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
        tell, ((first, *_), failure) = self._service.tell, failures[0]
        on_tip = failure if first.commit == first.tip else self._failure([first], first.tip)
        if on_tip and on_tip.verdict == "not_set_up":
            tell(News(f"{first.task.branch} cannot be set up: {summary_of(on_tip)}", Tone.BAD))
            return "unchecked"  # that says nothing of the code
        doubts = []
        for each in failures:
            if (rerun := each.reruns[0]).task.branch == first.task.branch:
                about = Label(rerun.task.thread_id, rerun.task.key)
                tell(News(f"{rerun.summary}: {summary_of(each.check)}", Tone.WARNING, about))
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
        )
        self._asked = self._service.until_stopped(ask)
        return None

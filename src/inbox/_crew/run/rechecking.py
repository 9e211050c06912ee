"""Keeps a run from ending as done if a later task has broken what an earlier one's own check tested."""

from __future__ import annotations

from functools import partial

from inbox._api.records import Progress
from inbox._api.session import Session
from inbox._crew.check import Checker, Subject, Supervisor, summary_of
from inbox._crew.doubt import Doubt, question
from inbox._crew.events import Label, News, Tone
from inbox._crew.finisher import Step
from inbox._crew.service import Service
from inbox._crew.settings import Shell
from inbox._crew.site import Site
from inbox._exec.output import storable
from inbox._text.records import counted


class Recheck:
    def __init__(self, service: Service, session: Session, run: str, site: Site) -> None:
        self._service, self._session, self._run, self._site = service, session, run, site
        self._checker = Checker(service, session)
        self._execute = Supervisor(
            site.settings.check_timeout_seconds, service.stopping.is_set, service.hurrying
        )

    def finish(self, progress: Progress, reason: str) -> Step:
        call, tell = self._service.until_stopped, self._service.tell
        if reason != "done" or not (due := call(lambda: self._session.checks_due(self._run))):
            return reason
        tell(News(f"running {counted(len(due), 'own check')} again, on the finished work"))
        tips = {branch: self._site.tip(branch) for branch in {each.branch for each in due}}
        step: Step = reason
        for each in due:
            tip, shell = tips[each.branch], Shell(each.command, from_file=True)
            about = Subject([each.thread_id], self._run, each.branch)
            if check := self._checker.failure(self._site, tip, shell, "own_again", about, self._execute):
                text = f"its own check no longer passes: {summary_of(check)}"
                tell(News(text, Tone.WARNING, Label(each.thread_id, each.key)))
                asked = storable(question([Doubt("check_lapsed", text, check)]))
                call(
                    partial(
                        self._session.open_recheck, each.thread_id, each.command, tip, check.check_id, asked
                    )
                )
                step = None
        return step

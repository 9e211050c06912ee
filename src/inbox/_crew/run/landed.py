"""Keeps a run from going on, or ending as done, once a reset has taken its work off the branch."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from contextlib import suppress

from inbox._api.records import FinishedWork, LandedCommit, Progress
from inbox._api.session import Session
from inbox._crew.finisher import Step
from inbox._crew.service import Service
from inbox._crew.site import Site
from inbox._errors import InvalidState
from inbox._git import presence
from inbox._git.command import GitFailed
from inbox._git.trailers import THREAD
from inbox._input.plan_values import listed
from inbox._wording import option


class LandedWork:
    def __init__(self, service: Service, session: Session, run: str, site: Site) -> None:
        self._service, self._session, self.run, self.site = service, session, run, site

    def finish(self, progress: Progress, reason: str) -> Step:
        if reason == "done":
            self.require(self.finished())
        return reason

    def finished(self) -> FinishedWork:
        return self._service.until_stopped(lambda: self._session.finished_tasks(self.run))

    def require(self, finished: FinishedWork) -> None:
        """Raises `InvalidState` for work that is neither where it landed nor on the run's present branch."""
        landings, present = finished.landings, self.site.settings.branch
        for branch in dict.fromkeys(each.branch for each in landings):
            own = [each for each in landings if each.branch == branch]
            gone = self._gone(own, branch)
            if gone and present and present != branch:
                gone = [each for each in self._gone(own, present) if each in gone]
            if gone:
                raise self._refusal(branch, gone)

    def _gone(self, landings: Sequence[LandedCommit], branch: str) -> list[LandedCommit]:
        with suppress(GitFailed):  # the remote is away, or the branch has been merged and deleted
            return presence.gone(self.site.repository, landings, self.site.tip(branch))
        return []

    def _refusal(self, branch: str, gone: Sequence[LandedCommit]) -> InvalidState:
        names = [each.name_in(self.run) for each in gone]
        commits, first = " ".join(dict.fromkeys(each.commit[:12] for each in gone)), shlex.quote(names[0])
        return InvalidState(
            f"{branch} no longer has the work of {listed(names)}, which had landed there",
            f"To have it back, run there: git cherry-pick {commits}\n"
            f"Or, task by task, have it done again (inbox reopen {first}) "
            f"or withdraw it (inbox revert {first}).\n"
            f"If it is there in another form, add a commit with the line `{THREAD}: {gone[0].thread_id}`.\n"
            f"To start afresh, pass {option('run', 'NAME')} with a new name.",
            {"reason": "work_gone", "threads": [each.thread_id for each in gone]},
        )

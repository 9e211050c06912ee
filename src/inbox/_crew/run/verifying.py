"""Keeps a run from ending as done before its goal is planned, and verified if that is due."""

from __future__ import annotations

from inbox._api.records import Progress
from inbox._api.session import Session
from inbox._crew.finisher import Step
from inbox._crew.run.posts import Posts
from inbox._crew.service import Service


class Verification:
    def __init__(self, service: Service, session: Session, run: str, pool: str | None, posts: Posts) -> None:
        """Without a `pool`, nothing is verified."""
        self._service, self._session, self._run, self._pool = service, session, run, pool
        self._is_preset = any(each.settings.worker.preset for each in posts.runners if each.step == "work")

    def finish(self, progress: Progress, reason: str) -> Step:
        return self.pursue() if reason == "done" else reason

    def pursue(self) -> str | None:
        return self._service.until_stopped(
            lambda: self._session.pursue_goal(self._run, self._pool, self._is_preset)
        )

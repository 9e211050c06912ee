"""Runs a task's own check for someone who holds the task by hand."""

from __future__ import annotations

import time
from contextlib import suppress
from dataclasses import replace

from inbox._api.session import Session
from inbox._crew.check import Checker, Interrupted, Subject, Supervisor, run_check
from inbox._crew.events import News, Tell
from inbox._crew.service import Service
from inbox._crew.settings import Settings, Shell
from inbox._crew.site import Site
from inbox._errors import InboxError, InvalidState
from inbox._exec.sandbox import Reach

_RENEWAL_SECONDS = 5


class OwnCheck(Service):
    """Its fault is an `InvalidState` if the check fails."""

    def __init__(
        self, session: Session, settings: Settings, tell: Tell, thread_id: str, commit: str, command: str
    ) -> None:
        super().__init__(tell)
        self._session, self._site = session, Site(settings, session.db, tell)
        self._thread_id, self._commit, self._command = thread_id, commit, command
        self._renewal_due = 0.0

    def _serve(self) -> None:
        self.tell(News(f"running the task's own check on {self._commit[:12]}: {self._command}"))
        execute = Supervisor(self._site.settings.check_timeout_seconds, self._must_stop, self.hurrying)
        shell, reach = Shell(self._command, from_file=True), Reach(env={"INBOX_THREAD": self._thread_id})
        began = time.monotonic()
        try:
            finished, is_set_up = run_check(self._site, self._commit, shell, None, execute, reach)
        except Interrupted:
            return
        # The sender wrote the command, and must not get to read this machine's copied files through it.
        unprinted, about = replace(finished, output=""), Subject([self._thread_id])
        Checker(self, self._session).record(
            unprinted, self._commit, shell.command, "own", about, time.monotonic() - began, is_set_up
        )
        if not finished.ok:
            self.tell(News("the check printed:", output=finished.output))
            raise InvalidState(
                f"the task's own check, `{self._command}`, failed: {finished.summary}",
                "Mend that, commit, and run this again. The thread is still yours.",
                {"thread_id": self._thread_id, "reason": "check_failed"},
            )

    def _must_stop(self) -> bool:
        if time.monotonic() > self._renewal_due:
            self._renewal_due = time.monotonic() + _RENEWAL_SECONDS
            # If the lease is lost, the `done` that follows says so.
            with suppress(InboxError):
                self._session.renew(self._thread_id)
        return self.stopping.is_set()

    def _wake(self) -> None:
        pass

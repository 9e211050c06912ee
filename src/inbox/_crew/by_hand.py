"""Runs a task's own check for someone who holds the task by hand."""

from __future__ import annotations

import time
from contextlib import suppress

from inbox._api.session import Session
from inbox._crew.check import Checker, Interrupted, Subject, Supervisor, summary_of
from inbox._crew.events import News, Tell
from inbox._crew.service import Service
from inbox._crew.settings import Settings, Shell
from inbox._crew.site import Site
from inbox._errors import InboxError, InvalidState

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
        shell, about = Shell(self._command, from_file=True), Subject([self._thread_id])
        with suppress(Interrupted):
            check = Checker(self, self._session).run(self._site, self._commit, shell, "own", about, execute)
            if not check.has_passed:
                self.tell(News("the check printed:", output=check.output or ""))
                raise InvalidState(
                    f"the task's own check, `{self._command}`, failed: {summary_of(check)}",
                    "Mend that, commit, and run this again. The thread is still yours.",
                    {"thread_id": self._thread_id, "reason": "check_failed", "check_id": check.check_id},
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

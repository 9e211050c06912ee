"""The tasks that mend a pull request: one for each cause, and no more of a kind than the run has rounds."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from inbox._api.records import FIX_PREFIX, Delivering
from inbox._api.session import Session
from inbox._crew.events import Label, News, Tone
from inbox._crew.service import Service
from inbox._errors import InvalidState

_TROUBLES = {
    "conflict": "the pull request conflicts with its base",
    "review": "a collaborator asks for changes",
    "ci": "the pull request's CI is red",
}
# A plan's own key may begin like a fix's.
_KEY = re.compile(rf"{re.escape(FIX_PREFIX)}\d+-({'|'.join(_TROUBLES)})-")


class Fixes:
    """A task's key follows from its cause, so that it is made once however often the run is killed."""

    def __init__(self, service: Service, session: Session, run: str, known: Delivering, number: int) -> None:
        self._service, self._session, self._run, self._known = service, session, run, known
        self._prefix = f"{FIX_PREFIX}{number}-"

    def is_new(self, kind: str, cause: object) -> bool:
        return f"{self._prefix}{kind}-{cause}" not in self._known.fixes

    def is_done(self, kind: str, cause: object) -> bool:
        return self._known.fixes.get(f"{self._prefix}{kind}-{cause}") == "done"

    def count(self, kind: str) -> int:
        """The parts of one that was split are no rounds of their own."""
        return sum(
            each.startswith(f"{self._prefix}{kind}-") and "/" not in each for each in self._known.fixes
        )

    def is_spent(self, kind: str) -> bool:
        return self.count(kind) >= self._known.max_rounds

    def open(
        self, kind: str, cause: object, describe: Callable[[], tuple[str, str]], merges: str | None = None
    ) -> str | None:
        """Returns why the run ends instead. `describe` gives the subject and the body."""
        key, trouble, tell = f"{self._prefix}{kind}-{cause}", _TROUBLES[kind], self._service.tell
        if not self.is_new(kind, cause):
            tell(News(f"{trouble}, and the task {key} has not changed that", Tone.BAD))
            return "unmended"
        if self.is_spent(kind):
            tell(News(f"{trouble}, and the rounds for that are spent ({self._known.max_rounds})", Tone.BAD))
            return "unmended"
        send = partial(self._session.open_fix, self._run, key, *describe(), merges)
        tell(News(trouble, Tone.WARNING, Label(self._service.until_stopped(send), key)))
        return None

    def cancel(self) -> None:
        """After the merge, neither an open fix nor one that failed may keep the run from being done."""
        call, session = self._service.until_stopped, self._session
        for key in filter(_KEY.match, self._known.fixes):
            status = self._known.fixes[key]
            with suppress(InvalidState):  # it has ended meanwhile, or is landing
                if status == "failed":
                    call(partial(session.reopen, f"{self._run}/{key}"))
                if status not in ("done", "cancelled"):
                    call(partial(session.cancel, f"{self._run}/{key}", reason="The request was merged"))

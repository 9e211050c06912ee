"""The tool calls in flight on stdio, by request id. Used from the event loop only."""

from __future__ import annotations

from collections.abc import Callable

from inbox._api.background import BackgroundCall, BackgroundCalls
from inbox._api.session import Session
from inbox._errors import InvalidInput
from inbox._model import Result


class Calls:
    def __init__(self) -> None:
        self._calls = BackgroundCalls()
        self._unanswered: dict[str, BackgroundCall] = {}
        self._offered: set[str] = set()

    def start(self, request_id: object, session: Session, work: Callable[[], Result]) -> BackgroundCall:
        if str(request_id) in self._unanswered:
            raise InvalidInput(f"request {request_id} is still running", "Give each request its own id.")
        call = self._unanswered[str(request_id)] = self._calls.start(session, work)
        return call

    def offer(self, request_id: object) -> None:
        """The SDK has the answer, and will write it."""
        self._offered.add(str(request_id))

    def cancel(self, request_id: object) -> None:
        """Too late, and so ignored, once the answer is being written."""
        if call := self._unanswered.get(str(request_id)):
            call.abandon()
            if str(request_id) not in self._offered:
                del self._unanswered[str(request_id)]

    def leaving(self, request_id: object) -> BackgroundCall | None:
        """Returns the call whose answer is about to be written."""
        if str(request_id) not in self._offered:
            return None
        self._offered.remove(str(request_id))
        call = self._unanswered.pop(str(request_id))
        if not call.is_abandoned:
            call.leave()
        return call

    def abandon_all(self) -> None:
        for request_id in list(self._unanswered):
            self.cancel(request_id)

    def finish(self) -> None:
        """Lets writes end, delivered mail be marked and lost claims go back."""
        self._calls.finish()

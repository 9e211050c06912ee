"""Tool calls in flight. Each has a thread of its own, since waits would fill any pool."""

from __future__ import annotations

import asyncio
import os
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from inbox._api.session import Session
from inbox._errors import InboxError, InternalError, InvalidInput, internal_error
from inbox._mcp import results
from inbox._model import Result

# A write in progress may have to wait 15 s for the lock.
_SHUTDOWN_SECONDS = 20


class ToolCall:
    """Runs, offers its answer, and then learns whether that went out. Only then is mail marked read."""

    def __init__(self, session: Session, work: Callable[[], Result], earlier: list[ToolCall]) -> None:
        self.session = session
        self.answer: asyncio.Future[results.Data] = asyncio.get_running_loop().create_future()
        self.is_offered = self.is_leaving = self.is_abandoned = False
        self._went_out = False
        self._decided = threading.Event()
        self.thread = threading.Thread(target=self._run, args=(work, earlier), daemon=True)
        self.thread.start()

    def went_out(self) -> None:
        self._went_out = True
        self._decided.set()

    def abandon(self) -> None:
        """The caller will never see the answer."""
        self.is_leaving = self.is_abandoned = True
        self.session.close()
        self._decided.set()

    def _run(self, work: Callable[[], Result], earlier: list[ToolCall]) -> None:
        # A client that has an answer may call again at once, and must find its mail marked read.
        while earlier:
            earlier.pop().thread.join()
        result, shows_mail = None, True
        try:
            result = work()
            answer = results.answer(result)
        except InboxError as error:
            answer = results.refusal(error)
        except Exception as error:
            answer, shows_mail = results.refusal(_bug(error)), False
        with suppress(RuntimeError):  # the loop has ended
            self.answer.get_loop().call_soon_threadsafe(self.answer.set_result, answer)
        self._decided.wait()
        if self._went_out and shows_mail:
            with suppress(InboxError):  # its messages stay unread and will be shown again
                self.session.delivered()
        else:
            self.session.lost(result)


class Calls:
    """The calls by request id. Used from the event loop only."""

    def __init__(self) -> None:
        self._unanswered: dict[str, ToolCall] = {}
        self._running: list[ToolCall] = []

    def start(self, request_id: object, session: Session, work: Callable[[], Result]) -> ToolCall:
        if str(request_id) in self._unanswered:
            raise InvalidInput(f"request {request_id} is still running", "Give each request its own id.")
        self._running = [call for call in self._running if call.thread.is_alive()]
        earlier = [call for call in self._running if call.is_leaving and call.session.agent == session.agent]
        call = self._unanswered[str(request_id)] = ToolCall(session, work, earlier)
        self._running.append(call)
        return call

    def cancel(self, request_id: object) -> None:
        """Too late, and so ignored, once the answer is being written."""
        if call := self._unanswered.get(str(request_id)):
            call.abandon()
            if not call.is_offered:
                del self._unanswered[str(request_id)]

    def leaving(self, request_id: object) -> ToolCall | None:
        """The call whose answer is about to be written."""
        call = self._unanswered.get(str(request_id))
        if call is None or not call.is_offered:
            return None
        call.is_leaving = True
        return self._unanswered.pop(str(request_id))

    def abandon_all(self) -> None:
        for request_id in list(self._unanswered):
            self.cancel(request_id)

    def finish(self) -> None:
        """Let writes end, delivered mail be marked and lost claims go back."""
        self.abandon_all()
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        for call in self._running:
            call.thread.join(max(deadline - time.monotonic(), 0))


def _bug(error: Exception) -> InternalError:
    if os.environ.get("INBOX_DEBUG") == "1":
        traceback.print_exc()
    return internal_error(error)

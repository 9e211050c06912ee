"""One follower of the event log, and the server-sent events that tell every page how far the log has got.

A page is drawn from the present state, so the latest position is all that it needs, even after a break.
"""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._errors import Forbidden, InboxError, NoMatchingWork, Unauthorized

_KEEP_ALIVE_SECONDS = 3
# A wait rides out a lost connection in silence, so it is cut short now and then to find out.
_WATCH_SECONDS = 3
_RETRY_SECONDS = 1
_BURST_SECONDS = 0.05


class Pulse:
    def __init__(self, inbox: Inbox) -> None:
        self._observer = Session(inbox, anonymous=True)
        # None while the database is away.
        self._position: int | None = self._observer.board_position()
        self._stopped = threading.Event()
        self._changed = asyncio.Event()

    def start(self) -> None:
        threading.Thread(target=self._follow, args=(asyncio.get_running_loop(),), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._observer.close()
        self._changed.set()

    async def stream(self, check_access: Callable[[], Awaitable[object]]) -> AsyncIterator[str]:
        """Yield server-sent events. `check_access` is called every few seconds, and its refusal ends them."""
        yield "retry: 1000\n\n"
        checked = time.monotonic()
        while not self._stopped.is_set():
            changed, position = self._changed, self._position
            yield "data: away\n\n" if position is None else f"id: {position}\ndata: {position}\n\n"
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _KEEP_ALIVE_SECONDS)
            if self._position is not None and time.monotonic() - checked >= _KEEP_ALIVE_SECONDS:
                checked = time.monotonic()
                try:
                    await check_access()
                except (Unauthorized, Forbidden):
                    return
                except InboxError:
                    pass  # the follower reports an outage

    def _publish(self, position: int | None) -> None:
        if position != self._position:
            self._position = position
            self._changed.set()
            self._changed = asyncio.Event()

    def _follow(self, loop: asyncio.AbstractEventLoop) -> None:
        position = self._position
        while not self._stopped.wait(_RETRY_SECONDS if position is None else _BURST_SECONDS):
            position = self._next_position(position)
            try:
                loop.call_soon_threadsafe(self._publish, position)
            except RuntimeError:  # the server has gone
                return

    def _next_position(self, position: int | None) -> int | None:
        try:
            if position is not None:
                self._observer.watch(after_event=position, limit=1, timeout_seconds=_WATCH_SECONDS)
            return self._observer.board_position()
        except NoMatchingWork as quiet:
            return int(quiet.details["next_event_id"])
        except InboxError:
            return None

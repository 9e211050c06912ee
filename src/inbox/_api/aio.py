"""`AsyncInbox`: the methods of `Inbox` as coroutines that are safe to cancel."""

from __future__ import annotations

import asyncio
import atexit
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from inbox._api.background import BackgroundCalls
from inbox._api.inbox import Inbox
from inbox._api.session import Session

if TYPE_CHECKING:
    import os

P = ParamSpec("P")
R = TypeVar("R")
_END: Any = object()
_unsettled: weakref.WeakSet[BackgroundCalls] = weakref.WeakSet()


@atexit.register
def _settle_all() -> None:
    """Even without `close`, a cancelled claim goes back before the process ends."""
    for calls in list(_unsettled):
        calls.settle()


def _awaitable(
    method: Callable[Concatenate[Inbox, P], R],
) -> Callable[Concatenate[AsyncInbox, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: AsyncInbox, /, *arguments: P.args, **keywords: P.kwargs) -> R:
        session = Session(self._inbox, deferred=True)
        return await self._run(session, lambda: method(session, *arguments, **keywords))

    return call


def _iterable(
    method: Callable[Concatenate[Inbox, P], Iterator[R]],
) -> Callable[Concatenate[AsyncInbox, P], AsyncIterator[R]]:
    @wraps(method)
    async def call(self: AsyncInbox, /, *arguments: P.args, **keywords: P.kwargs) -> AsyncIterator[R]:
        session = Session(self._inbox, deferred=True)
        items = method(session, *arguments, **keywords)
        while (item := await self._run(session, lambda: next(items, _END))) is not _END:
            yield item

    return call


class AsyncInbox:
    """One agent's view of an inbox, for asyncio. It takes the arguments of `Inbox`, and has its methods.

    Cancelling a call ends its wait, leaves its mail unread and hands back its claim. A write that has begun
    is not undone.
    """

    def __init__(
        self, db: str | os.PathLike[str] | None = None, agent: str | None = None, *, token: str | None = None
    ) -> None:
        self._inbox = Inbox(db, agent, token=token)
        self._calls = BackgroundCalls()
        _unsettled.add(self._calls)

    init = _awaitable(Inbox.init)
    send = _awaitable(Inbox.send)
    reply = _awaitable(Inbox.reply)
    broadcast = _awaitable(Inbox.broadcast)
    fetch = _awaitable(Inbox.fetch)
    list = _awaitable(Inbox.list)
    claim = _awaitable(Inbox.claim)
    renew = _awaitable(Inbox.renew)
    update = _awaitable(Inbox.update)
    done = _awaitable(Inbox.done)
    fail = _awaitable(Inbox.fail)
    release = _awaitable(Inbox.release)
    ask = _awaitable(Inbox.ask)
    wait_reply = _awaitable(Inbox.wait_reply)
    cancel = _awaitable(Inbox.cancel)
    edit = _awaitable(Inbox.edit)
    adopt = _awaitable(Inbox.adopt)
    approve = _awaitable(Inbox.approve)
    reject = _awaitable(Inbox.reject)
    escalate = _awaitable(Inbox.escalate)
    revert = _awaitable(Inbox.revert)
    cancel_run = _awaitable(Inbox.cancel_run)
    reopen_run = _awaitable(Inbox.reopen_run)
    reassign = _awaitable(Inbox.reassign)
    reopen = _awaitable(Inbox.reopen)
    dismiss = _awaitable(Inbox.dismiss)
    pause = _awaitable(Inbox.pause)
    resume = _awaitable(Inbox.resume)
    logs = _awaitable(Inbox.logs)
    report = _awaitable(Inbox.report)
    show = _awaitable(Inbox.show)
    read = _awaitable(Inbox.read)
    status = _awaitable(Inbox.status)
    wait = _awaitable(Inbox.wait)
    watch = _awaitable(Inbox.watch)
    search = _awaitable(Inbox.search)
    plan = _awaitable(Inbox.plan)
    split = _awaitable(Inbox.split)
    artifact = _awaitable(Inbox.artifact)
    follow = _iterable(Inbox.follow)

    async def _run(self, session: Session, work: Callable[[], R]) -> R:
        self._inbox._require_open()
        call = self._calls.start(session, work)
        try:
            outcome: R | Exception = await call.outcome
        except BaseException:
            call.abandon()
            raise
        # Nothing is awaited from here on, so no cancellation can come between taking and returning.
        call.taken()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    @property
    def db(self) -> str:
        return self._inbox.db

    @property
    def agent(self) -> str | None:
        return self._inbox.agent

    async def close(self) -> None:
        """Running waits end with `NoMatchingWork`, reason `closed`."""
        self._inbox._backend.stop()
        await asyncio.to_thread(self._close)

    def _close(self) -> None:
        self._calls.settle()
        self._inbox.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"Async{self._inbox!r}"

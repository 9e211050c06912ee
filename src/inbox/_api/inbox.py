"""`Inbox`: a method for each command. Each imports its rules when called, so that start-up stays quick."""

from __future__ import annotations

from inbox._api.base import Handle
from inbox._model import (
    DEFAULT_EVENT_LIMIT,
    DEFAULT_LEASE_SECONDS,
    DEFAULT_LIMIT,
    DEFAULT_LIST_LIMIT,
    DEFAULT_TIMEOUT_SECONDS,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Iterator, Mapping
    from typing import Any, Unpack

    from inbox import _model as model
    from inbox._input.content import ContentArguments, File
    from inbox._input.values import Many


class Inbox(Handle):
    """One agent's view of an inbox. It may be shared between threads.

    Every method that writes a message takes the same `content` keywords: `summary`; `body` or `body_file`;
    `payload` (a Python value), `payload_json` or `payload_file`; `artifact` with `artifact_kind`;
    `encoding`; and `idempotency_key`.
    """

    def init(self) -> model.InitResult:
        """Create the database. Safe to repeat or race."""
        from inbox._rules.init import init

        return init(self._context)

    def send(
        self,
        *,
        to: str | None = None,
        pool: Many = None,
        subject: str | None = None,
        priority: str | None = None,
        run: str | None = None,
        depends_on: Many = None,
        max_attempts: int | None = None,
        thread: str | None = None,
        kind: str | None = None,
        in_reply_to: str | None = None,
        from_agent: str | None = None,
        **content: Unpack[ContentArguments],
    ) -> model.MessageResult:
        """Open a thread for an agent or a pool or, with `thread`, add an instruction to one."""
        from inbox._rules.send import send

        return send(
            self._context,
            content,
            to=to,
            pool=pool,
            subject=subject,
            priority=priority,
            run=run,
            depends_on=depends_on,
            max_attempts=max_attempts,
            thread=thread,
            kind=kind,
            in_reply_to=in_reply_to,
            from_agent=from_agent,
        )

    def reply(
        self,
        thread: str,
        *,
        to: str | None = None,
        kind: str = "answer",
        in_reply_to: str | None = None,
        from_agent: str | None = None,
        **content: Unpack[ContentArguments],
    ) -> model.MessageResult:
        """Answer a question, by default the thread's latest unanswered one."""
        from inbox._rules.send import append

        return append(self._context, content, thread, kind, to, in_reply_to, from_agent)

    def fetch(
        self, *, status: Many = None, pool: Many = None, unread: bool = False, limit: int = DEFAULT_LIMIT
    ) -> model.ThreadsResult:
        """The agent's threads and the unclaimed ones of `pool`. Raises `NoMatchingWork` if there are none."""
        from inbox._rules.list import fetch

        return fetch(self._context, status, pool, unread, limit)

    def claim(
        self,
        thread: str | None = None,
        *,
        pool: Many = None,
        lease_seconds: float = DEFAULT_LEASE_SECONDS,
        wait: bool = False,
        timeout_seconds: float | None = None,
        idempotency_key: str | None = None,
    ) -> model.ClaimResult:
        """Take `thread`, or the next ready one, under a lease. Returns the whole brief."""
        from inbox._rules.claim import claim

        return claim(self._context, thread, pool, lease_seconds, wait, timeout_seconds, idempotency_key)

    def renew(
        self, thread: str, *, lease_seconds: float | None = None, lease_token: str | None = None
    ) -> model.RenewResult:
        """Extend the lease, and with `lease_seconds` change its length."""
        from inbox._rules.hold import renew

        return renew(self._context, thread, lease_token, lease_seconds)

    def update(
        self, thread: str, *, status: str, lease_token: str | None = None, **content: Unpack[ContentArguments]
    ) -> model.MessageResult:
        """Report progress (`in_progress`) or put a question (`blocked`)."""
        from inbox._rules.hold import update

        return update(self._context, content, thread, lease_token, status)

    def done(
        self,
        thread: str,
        *,
        force: bool = False,
        lease_token: str | None = None,
        **content: Unpack[ContentArguments],
    ) -> model.MessageResult:
        """Close the thread with its result. Raises `UnreadMessages`, once, over an unread instruction."""
        from inbox._rules.hold import done

        return done(self._context, content, thread, lease_token, force)

    def fail(
        self,
        thread: str,
        *,
        retry: bool = False,
        lease_token: str | None = None,
        **content: Unpack[ContentArguments],
    ) -> model.MessageResult:
        """Close the thread as failed or, with `retry`, requeue it while attempts remain."""
        from inbox._rules.hold import fail

        return fail(self._context, content, thread, lease_token, retry)

    def cancel(
        self, thread: str, *, reason: str | None = None, **content: Unpack[ContentArguments]
    ) -> model.MessageResult:
        """Close the thread and tell its assignee why."""
        from inbox._rules.steer import cancel

        return cancel(self._context, content, thread, reason)

    def show(
        self,
        thread: str,
        *,
        last: int | None = None,
        message: str | None = None,
        unread: bool = False,
        mark_read: bool = False,
    ) -> model.ShowResult:
        """A thread and its messages, oldest first."""
        from inbox._rules.read import show

        return show(self._context, thread, last, message, unread, mark_read)

    def list(
        self,
        *,
        status: Many = None,
        assigned_to: str | None = None,
        created_by: str | None = None,
        pool: Many = None,
        run: str | None = None,
        limit: int = DEFAULT_LIST_LIMIT,
        offset: int = 0,
    ) -> model.ThreadsResult:
        """All threads, the most recently changed first."""
        from inbox._rules.list import list_threads

        return list_threads(self._context, status, assigned_to, created_by, pool, run, limit, offset)

    def wait_reply(
        self,
        thread: str,
        *,
        kinds: Many = None,
        after_message: str | None = None,
        after_event: int | None = None,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> model.ReplyResult:
        """Sleep until someone else writes a message of `kinds` on the thread."""
        from inbox._rules.wait_reply import wait_reply

        return wait_reply(self._context, thread, kinds, after_message, after_event, timeout_seconds)

    def watch(
        self,
        *,
        after_event: int | None = None,
        thread: str | None = None,
        run: str | None = None,
        status: Many = None,
        limit: int = DEFAULT_EVENT_LIMIT,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> model.WatchResult:
        """Sleep until there are matching events. With an agent, only those of its threads match."""
        from inbox._rules.watch import watch

        return watch(self._context, after_event, thread, run, status, limit, timeout_seconds)

    def follow(
        self,
        *,
        after_event: int | None = None,
        thread: str | None = None,
        run: str | None = None,
        status: Many = None,
        limit: int = DEFAULT_EVENT_LIMIT,
        timeout_seconds: float = float("inf"),
    ) -> Iterator[model.WatchResult]:
        """`watch --follow`: each batch of events in turn, until the time is up or the inbox is closed."""
        from inbox._rules.watch import follow

        return follow(self._context, after_event, thread, run, status, limit, timeout_seconds)

    def ask(
        self,
        thread: str,
        *,
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        lease_token: str | None = None,
        **content: Unpack[ContentArguments],
    ) -> model.ReplyResult:
        """Block on a question and sleep until it is answered. Repeating it waits on without asking twice."""
        from inbox._rules.ask import ask

        return ask(self._context, content, thread, lease_token, timeout_seconds)

    def read(
        self,
        *,
        limit: int = DEFAULT_LIMIT,
        peek: bool = False,
        last: int | None = None,
        wait: bool = False,
        timeout_seconds: float | None = None,
    ) -> model.ReadResult:
        """The agent's unread messages from all threads, oldest first, marked read."""
        from inbox._rules.read import read

        return read(self._context, limit, peek, last, wait, timeout_seconds)

    def status(self, *, limit: int = DEFAULT_LIMIT) -> model.StatusResult:
        """Counts, agents and what needs attention: up to `limit` items of each sort."""
        from inbox._rules.status import status

        return status(self._context, limit)

    def wait(
        self, thread: Many = None, *, run: str | None = None, timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    ) -> model.WaitResult:
        """Sleep until the threads, or all of the run, are done. Raises `WorkFailed` if one cannot be."""
        from inbox._rules.wait import wait_until_done

        return wait_until_done(self._context, thread, run, timeout_seconds)

    def plan(
        self,
        file: File | Mapping[str, Any],
        *,
        run: str | None = None,
        dry_run: bool = False,
        encoding: str | None = None,
    ) -> model.PlanResult:
        """Open many threads at once, from a YAML or JSON file or from a mapping of the same shape."""
        from inbox._rules.plan import plan

        return plan(self._context, file, run, dry_run, encoding)

    def broadcast(
        self, *, run: str | None = None, **content: Unpack[ContentArguments]
    ) -> model.BroadcastResult:
        """Send one instruction to every held thread, or to those of `run`."""
        from inbox._rules.send import broadcast

        return broadcast(self._context, content, run)

    def edit(
        self, thread: str, *, subject: str | None = None, priority: str | None = None, depends_on: Many = None
    ) -> model.ThreadResult:
        """Change an open thread. `depends_on` replaces the list; `[]` clears it."""
        from inbox._rules.steer import edit

        return edit(self._context, thread, subject, priority, depends_on)

    def release(
        self, thread: str, *, lease_token: str | None = None, **content: Unpack[ContentArguments]
    ) -> model.MessageResult:
        """Hand the thread back without spending an attempt."""
        from inbox._rules.hold import release

        return release(self._context, content, thread, lease_token)

    def reassign(
        self,
        thread: str,
        *,
        to: str | None = None,
        pool: Many = None,
        reason: str | None = None,
        **content: Unpack[ContentArguments],
    ) -> model.MessageResult:
        """Give the thread to another agent or a pool, ending any lease."""
        from inbox._rules.steer import reassign

        return reassign(self._context, content, thread, to, pool, reason)

    def reopen(
        self, thread: str, *, to: str | None = None, pool: Many = None, **content: Unpack[ContentArguments]
    ) -> model.MessageResult:
        """Make a closed thread pending again, with a new task and fresh attempts."""
        from inbox._rules.steer import reopen

        return reopen(self._context, content, thread, to, pool)

    def dismiss(self, *, to: Many = None, pool: Many = None) -> model.DismissResult:
        """Tell agents or pools that no more work is coming."""
        from inbox._rules.steer import dismiss

        return dismiss(self._context, to, pool)

    def search(self, text: str, *, limit: int = DEFAULT_LIMIT) -> model.SearchResult:
        """Messages that hold every word of `text`, newest first."""
        from inbox._rules.search import search

        return search(self._context, text, limit)

    def artifact(
        self, artifact_id: str, *, output: str | os.PathLike[str] | None = None
    ) -> model.ArtifactResult:
        """A stored artifact's bytes, also written to `output` if that is given."""
        from inbox._rules.artifact import artifact

        return artifact(self._context, artifact_id, output)

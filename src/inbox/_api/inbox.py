"""`Inbox`: a method for each command, with the signature and docstring of the command's rule."""

from __future__ import annotations

from inbox import _rules as rules
from inbox._api import right
from inbox._api.base import Handle
from inbox._api.door import method
from inbox._model import DEFAULT_EVENT_LIMIT

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Iterator, Mapping
    from typing import Any

    from inbox._input.values import File, Many
    from inbox._model import MessageResult
    from inbox._results import ArtifactResult, PlanResult, WatchResult


class Inbox(Handle):
    """One agent's view of an inbox. It may be shared between Python threads.

    Every method that writes a message takes the same `content` keywords: `summary`; `body` or `body_file`;
    `payload` (a Python value), `payload_json` or `payload_file`; `artifact` with `artifact_kind`;
    `encoding`; and `idempotency_key`.
    """

    init = method(lambda: rules.mail.init.init, right.LOOK)
    send = method(lambda: rules.mail.send.send, right.SEND)
    reply = method(lambda: rules.mail.send.reply, right.REPLY)
    broadcast = method(lambda: rules.mail.send.broadcast, right.LEAD)
    fetch = method(lambda: rules.mail.list.fetch, right.LOOK)
    list = method(lambda: rules.mail.list.list_threads, right.LOOK)
    claim = method(lambda: rules.mail.claim.claim, right.CLAIM)
    renew = method(lambda: rules.mail.hold.renew, right.HOLD_AGAIN)
    update = method(lambda: rules.mail.hold.update, right.HOLD)
    done = method(lambda: rules.mail.done.done, right.HOLD, with_checkout=True)
    fail = method(lambda: rules.mail.hold.fail, right.HOLD, with_checkout=True)
    release = method(lambda: rules.mail.hold.release, right.HOLD)
    ask = method(lambda: rules.mail.ask.ask, right.HOLD_AGAIN)
    wait_reply = method(lambda: rules.mail.wait_reply.wait_reply, right.LOOK)
    cancel = method(lambda: rules.mail.steer.cancel, right.LEAD)
    edit = method(lambda: rules.mail.edit.edit, right.LEAD)
    adopt = method(lambda: rules.mail.adopt.adopt, right.LEAD)
    approve = method(lambda: rules.code.review.approve, right.HOLD)
    reject = method(lambda: rules.code.review.reject, right.HOLD)
    escalate = method(lambda: rules.code.review.escalate, right.HOLD)
    revert = method(lambda: rules.code.revert.revert, right.LEAD)
    cancel_run = method(lambda: rules.mail.steer.cancel_run, right.LEAD)
    reopen_run = method(lambda: rules.mail.steer.reopen_run, right.LEAD)
    reassign = method(lambda: rules.mail.steer.reassign, right.LEAD)
    reopen = method(lambda: rules.mail.steer.reopen, right.LEAD)
    dismiss = method(lambda: rules.mail.steer.dismiss, right.LEAD)
    show = method(lambda: rules.mail.read.show, right.SHOW)
    read = method(lambda: rules.mail.read.read, right.MAIL_AGAIN)
    status = method(lambda: rules.views.status.status, right.LOOK)
    wait = method(lambda: rules.mail.wait.wait, right.LOOK)
    watch = method(lambda: rules.mail.watch.watch, right.LOOK)
    search = method(lambda: rules.mail.search.search, right.LOOK)
    pause = method(lambda: rules.code.pause.pause, right.LEAD)
    resume = method(lambda: rules.code.pause.resume, right.LEAD)
    logs = method(lambda: rules.code.logs.logs, right.INSPECT)
    report = method(lambda: rules.views.report.report, right.OVERSEE)
    # The rest do part of their work on the caller's side.
    _plan = method(lambda: rules.code.plan.plan, right.LEAD)
    _split = method(lambda: rules.code.split.split, right.HOLD)
    _artifact = method(lambda: rules.mail.artifact.artifact, right.INSPECT)

    def plan(
        self,
        file: File | Mapping[str, Any],
        *,
        run: str | None = None,
        dry_run: bool = False,
        encoding: str | None = None,
        from_format: str | None = None,
        tag: str | None = None,
        pool: str | None = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> PlanResult:
        """Open many threads at once, from a YAML or JSON file or from a mapping of the same shape.

        `from_format` reads another tool's backlog. `pool` and `defaults` fill in what the plan lacks.
        """
        from inbox._input.plan import read_plan

        caller = self._backend.caller
        read = read_plan(
            caller, file, run, encoding, from_format=from_format, tag=tag, pool=pool, defaults=defaults
        )
        return read.apply(self._plan, dry_run)

    def split(
        self,
        thread: str,
        file: File | Mapping[str, Any],
        *,
        lease_token: str | None = None,
        encoding: str | None = None,
    ) -> MessageResult:
        """Divide the thread that you hold into the parts that a plan names, or hand in a goal's plan."""
        from inbox._input.plan_split import read_split

        plan, warnings = read_split(self._backend.caller, file, encoding)
        result = self._split(thread, plan=plan, lease_token=lease_token)
        result.warnings[:0] = warnings
        return result

    def artifact(self, artifact_id: str, *, output: str | os.PathLike[str] | None = None) -> ArtifactResult:
        """A stored artifact's bytes, also written to `output` if that is given."""
        from inbox._input.files import checked_path, save

        path = None if output is None else checked_path(self._backend.caller, output, "output")
        result = self._artifact(artifact_id)
        result.output = None if path is None else save(path, result.content)
        return result

    def follow(
        self,
        *,
        after_event: int | None = None,
        thread: str | None = None,
        run: str | None = None,
        status: Many = None,
        all: bool = False,
        limit: int = DEFAULT_EVENT_LIMIT,
        timeout_seconds: float = float("inf"),
    ) -> Iterator[WatchResult]:
        """`watch --follow`: each batch of events in turn, until the time is up or the inbox is closed."""
        from inbox._api.follow import follow

        self._require_open()
        filters = {"thread": thread, "run": run, "status": status, "all": all, "limit": limit}
        return follow(self._backend, after_event, timeout_seconds, filters)

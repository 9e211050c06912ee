"""`Inbox`: a method for each command, with the signature and docstring of the command's rule."""

from __future__ import annotations

from inbox._api.base import Handle
from inbox._api.door import method
from inbox._model import DEFAULT_EVENT_LIMIT
from inbox._rules import code, mail, views

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Iterator, Mapping
    from typing import Any

    from inbox._input.values import File, Many
    from inbox._results import ArtifactResult, PlanResult, WatchResult


class Inbox(Handle):
    """One agent's view of an inbox. It may be shared between Python threads.

    Every method that writes a message takes the same `content` keywords: `summary`; `body` or `body_file`;
    `payload` (a Python value), `payload_json` or `payload_file`; `artifact` with `artifact_kind`;
    `encoding`; and `idempotency_key`.
    """

    init = method(lambda: mail.init.init)
    send = method(lambda: mail.send.send)
    reply = method(lambda: mail.send.reply)
    broadcast = method(lambda: mail.send.broadcast)
    fetch = method(lambda: mail.list.fetch)
    list = method(lambda: mail.list.list_threads)
    claim = method(lambda: mail.claim.claim)
    renew = method(lambda: mail.hold.renew)
    update = method(lambda: mail.hold.update)
    done = method(lambda: mail.done.done, with_checkout=True)
    fail = method(lambda: mail.hold.fail, with_checkout=True)
    release = method(lambda: mail.hold.release)
    ask = method(lambda: mail.ask.ask)
    wait_reply = method(lambda: mail.wait_reply.wait_reply)
    cancel = method(lambda: mail.steer.cancel)
    edit = method(lambda: mail.edit.edit)
    adopt = method(lambda: mail.adopt.adopt)
    approve = method(lambda: code.review.approve)
    reject = method(lambda: code.review.reject)
    cancel_run = method(lambda: mail.steer.cancel_run)
    reopen_run = method(lambda: mail.steer.reopen_run)
    reassign = method(lambda: mail.steer.reassign)
    reopen = method(lambda: mail.steer.reopen)
    dismiss = method(lambda: mail.steer.dismiss)
    show = method(lambda: mail.read.show)
    read = method(lambda: mail.read.read)
    status = method(lambda: views.status.status)
    wait = method(lambda: mail.wait.wait)
    watch = method(lambda: mail.watch.watch)
    search = method(lambda: mail.search.search)
    pause = method(lambda: code.pause.pause)
    resume = method(lambda: code.pause.resume)
    logs = method(lambda: code.logs.logs)
    report = method(lambda: views.report.report)
    # The rest do part of their work on the caller's side.
    _plan = method(lambda: mail.plan.plan)
    _artifact = method(lambda: mail.artifact.artifact)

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

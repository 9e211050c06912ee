"""`Inbox`: a method for each command, with the signature and docstring of the command's rule."""

from __future__ import annotations

from inbox import _rules as rules
from inbox._api.base import Handle
from inbox._api.door import method
from inbox._model import DEFAULT_EVENT_LIMIT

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

    init = method(lambda: rules.init.init)
    send = method(lambda: rules.send.send)
    reply = method(lambda: rules.send.reply)
    broadcast = method(lambda: rules.send.broadcast)
    fetch = method(lambda: rules.list.fetch)
    list = method(lambda: rules.list.list_threads)
    claim = method(lambda: rules.claim.claim)
    renew = method(lambda: rules.hold.renew)
    update = method(lambda: rules.hold.update)
    done = method(lambda: rules.done.done, with_checkout=True)
    fail = method(lambda: rules.hold.fail, with_checkout=True)
    release = method(lambda: rules.hold.release)
    ask = method(lambda: rules.ask.ask)
    wait_reply = method(lambda: rules.wait_reply.wait_reply)
    cancel = method(lambda: rules.steer.cancel)
    edit = method(lambda: rules.edit.edit)
    adopt = method(lambda: rules.adopt.adopt)
    approve = method(lambda: rules.review.approve)
    reject = method(lambda: rules.review.reject)
    cancel_run = method(lambda: rules.steer.cancel_run)
    reopen_run = method(lambda: rules.steer.reopen_run)
    reassign = method(lambda: rules.steer.reassign)
    reopen = method(lambda: rules.steer.reopen)
    dismiss = method(lambda: rules.steer.dismiss)
    show = method(lambda: rules.read.show)
    read = method(lambda: rules.read.read)
    status = method(lambda: rules.status.status)
    wait = method(lambda: rules.wait.wait)
    watch = method(lambda: rules.watch.watch)
    search = method(lambda: rules.search.search)
    pause = method(lambda: rules.pause.pause)
    resume = method(lambda: rules.pause.resume)
    logs = method(lambda: rules.logs.logs)
    report = method(lambda: rules.report.report)
    # The rest do part of their work on the caller's side.
    _plan = method(lambda: rules.plan.plan)
    _artifact = method(lambda: rules.artifact.artifact)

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

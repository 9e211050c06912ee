"""Threads as the rules see them, and the records that callers get for the database's rows."""

from __future__ import annotations

import time
from functools import lru_cache

from inbox._model import (
    HELD,
    PRIORITIES,
    Artifact,
    Changes,
    Event,
    Git,
    Lease,
    Message,
    Record,
    Thread,
    Usage,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from inbox._store import Row

PENDING_STAGES = ("ready", "waiting", "stuck")
OPEN_STAGES = (*PENDING_STAGES, *HELD)
# In SQL: whether a thread may still get done.
LIVE = f"stage IN {tuple(each for each in OPEN_STAGES if each != 'stuck')}"
# No name holds a space, so no ordinary claim can ask for such a pool.
_LANDING_POOL = "land "


@lru_cache(maxsize=256)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def timestamp(microseconds: int) -> str:
    return f"{_second(microseconds // 1_000_000)}.{microseconds % 1_000_000:06d}Z"


def stages(statuses: Iterable[str]) -> list[str]:
    return [stage for status in statuses for stage in (PENDING_STAGES if status == "pending" else [status])]


def status_of(stage: str) -> str:
    return "pending" if stage in PENDING_STAGES else stage


def landing_pool(branch: str) -> str:
    """The pool in which threads wait to land on a branch."""
    return _LANDING_POOL + branch


def queue_name(agent: str | None, pool: str | None) -> str:
    return f"agent:{agent}" if agent else f"pool:{pool}"


def queue_parts(queue: str) -> tuple[str | None, str | None]:
    """The agent or the pool of a `queue_name`."""
    kind, _, name = queue.partition(":")
    return (name, None) if kind == "agent" else (None, name)


class ThreadRow:
    """A row of `threads`, whose columns the schema explains. Rules set `status`; `stage` follows from it."""

    __slots__ = ("__dict__", "counted", "saved", "status")

    seq: int
    thread_id: str
    subject: str
    stage: str
    priority: int
    created_by: str
    assigned_to: str | None
    pool: str | None
    run_id: str | None
    task_key: str | None
    plan_hash: str | None
    attempts: int
    max_attempts: int
    dependencies: int
    unfinished: int
    failed_dependencies: int
    has_dependents: int
    due_at: int | None
    paused: int
    lease_token: str | None
    lease_length: int | None
    active_at: int | None
    lapsed_agent: str | None
    claim_event_id: int | None
    question_event_id: int | None
    result_event_id: int | None
    last_event_id: int
    latest_message_id: str
    created_at: int
    updated_at: int
    step: str
    work_queue: str | None
    review_queue: str | None
    land_branch: str | None
    round: int
    max_rounds: int
    author: str | None
    handin_event_id: int | None
    pinned_commit: str | None
    approved_by: str | None
    base_commit: str | None
    landing_base: str | None
    landing_tip: str | None
    landed_commit: str | None
    paths: str | None
    holds_paths: int
    turn_files: str | None
    holds_turn: int
    by_runner: int
    holder_session: str | None
    usage: str | None

    def __init__(self, row: Row, stored: bool = True) -> None:
        self.__dict__ = row
        self.saved = dict(row) if stored else None
        self.status = status_of(self.stage)
        # The standing that its dependents' counters reflect.
        self.counted = self.standing()

    def standing(self) -> str:
        """The status, with pending split by what its dependencies allow."""
        if self.status != "pending":
            return self.status
        return "stuck" if self.failed_dependencies else "waiting" if self.unfinished else "ready"

    def current_stage(self) -> str:
        standing = self.standing()
        return "waiting" if standing == "ready" and self.due_at is not None else standing

    def return_to_author(self) -> None:
        """A thread that closes after its hand-in shows who did the work, not who had it last."""
        self.assigned_to, self.pool = self.author, queue_parts(self.work_queue or "agent:")[1]

    @property
    def name(self) -> str:
        """What a person calls it, in a form that every command takes."""
        return f"{self.run_id}/{self.task_key}" if self.task_key else self.thread_id

    @property
    def holder(self) -> str | None:
        return self.assigned_to if self.status in HELD else None

    @property
    def expires_at(self) -> str | None:
        return timestamp(self.due_at) if self.holder and self.due_at is not None and not self.paused else None


def thread_record(thread: ThreadRow, depends_on: list[str], in_its_way: str | None) -> Thread:
    holder = thread.holder
    record = Thread(
        thread_id=thread.thread_id,
        subject=thread.subject,
        status=thread.status,
        priority=PRIORITIES[thread.priority],
        created_by=thread.created_by,
        assigned_to=thread.assigned_to,
        pool=None if (thread.pool or "").startswith(_LANDING_POOL) else thread.pool,
        run_id=thread.run_id,
        key=thread.task_key,
        depends_on=depends_on,
        ready=not thread.unfinished and (thread.status != "pending" or thread.due_at is None),
        attempts=thread.attempts,
        max_attempts=thread.max_attempts,
        lease=Lease(agent=holder, expires_at=thread.expires_at) if holder else None,
        latest_message_id=thread.latest_message_id,
        created_at=timestamp(thread.created_at),
        updated_at=timestamp(thread.updated_at),
        step=thread.step,
        landed_commit=thread.landed_commit,
    )
    if thread.status == "pending" and not record.ready:
        record.not_ready = (
            "cannot_start"
            if thread.failed_dependencies
            else "dependencies"
            if thread.unfinished
            else "backoff"
        )
    elif in_its_way:
        record.ready, record.not_ready = False, "paths"
    if thread.paths:
        record.paths = thread.paths.split("\n")
    if thread.work_queue:
        record.reviewer, record.review_pool = (
            queue_parts(thread.review_queue) if thread.review_queue else (None, None)
        )
        record.land, record.round, record.max_rounds = thread.land_branch, thread.round, thread.max_rounds
        record.author, record.commit = thread.author, thread.pinned_commit
        record.approved_by = thread.approved_by
    if thread.usage:
        record.usage = Usage(**from_json(thread.usage))
    return record


def as_json(record: Record | None) -> str | None:
    if record is None:
        return None
    import json

    return json.dumps(record.to_dict(), separators=(",", ":"))


def from_json(text: str) -> Any:
    import json

    return json.loads(text)


def message_record(row: Row, artifacts: list[Artifact]) -> Message:
    branch, commit = row["git_branch"], row["git_commit"]
    message = Message(
        message_id=row["message_id"],
        thread_id=row["thread_id"],
        kind=row["kind"],
        from_agent=row["from_agent"],
        to_agent=row["to_agent"],
        in_reply_to=row["in_reply_to"],
        summary=row["summary"],
        body=row["body"],
        payload_json={} if row["payload"] in ("{}", None) else from_json(row["payload"]),
        artifacts=artifacts,
        git=Git(branch=branch, commit=commit) if branch or commit else None,
        created_at=timestamp(row["created_at"]),
    )
    if row["payload"] is None:
        message.truncated = True
    if row["printed"]:
        message.printed = True
    if row["changes"]:
        message.changes = Changes(**from_json(row["changes"]))
    return message


def artifact_record(row: Row) -> Artifact:
    return Artifact(
        artifact_id=row["artifact_id"],
        kind=row["kind"],
        path=row["path"],
        size=row["size"],
        sha256=row["sha256"],
    )


def event_record(row: Row) -> Event:
    return Event(**{**row, "created_at": timestamp(row["created_at"])})

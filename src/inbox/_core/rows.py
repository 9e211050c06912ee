"""Reading within a transaction: threads as the rules see them, and the records that callers get."""

from __future__ import annotations

import time
from functools import lru_cache

from inbox._errors import NotFound, quoted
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
from inbox._wording import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

    from inbox._core.paths import Holders
    from inbox._store import Query, Row, Transaction

PENDING_STAGES = ("ready", "waiting", "stuck")
OPEN_STAGES = (*PENDING_STAGES, *HELD)
# No name holds a space, so no ordinary claim can ask for such a pool.
_LANDING_POOL = "land "
_MOST_VALUES = 500  # in one IN list
MESSAGE_HEAD = (
    "event_id, message_id, thread_id, kind, from_agent, to_agent, in_reply_to, instruction, unread, "
    "awaited, artifacts, git_branch, git_commit, changes, created_at, summary"
)


@lru_cache(maxsize=256)
def _second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def timestamp(microseconds: int) -> str:
    return f"{_second(microseconds // 1_000_000)}.{microseconds % 1_000_000:06d}Z"


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def batches(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (values[at : at + _MOST_VALUES] for at in range(0, len(values), _MOST_VALUES))


def threads_query(thread_ids: Sequence[str]) -> Query:
    return f"SELECT * FROM threads WHERE thread_id IN ({marks(thread_ids)})", thread_ids


def heads_query(where: str, values: Sequence[Any]) -> Query:
    return f"SELECT {MESSAGE_HEAD} FROM messages WHERE {where}", values


def messages_query(where: str, values: Sequence[Any], budget: int | None = None) -> Query:
    """Leaves out what could never fit a `budget`: the rest of a body, and a large payload."""
    content = "payload, body"
    if budget is not None:
        payload = f"CASE WHEN length(payload) <= {max(budget, 2):d} THEN payload END"
        content = f"{payload} AS payload, substr(body, 1, {budget + 1:d}) AS body"
    return f"SELECT {MESSAGE_HEAD}, {content} FROM messages WHERE {where}", values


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
    runner_finishes: int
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
    def holder(self) -> str | None:
        return self.assigned_to if self.status in HELD else None

    @property
    def expires_at(self) -> str | None:
        return timestamp(self.due_at) if self.holder and self.due_at is not None and not self.paused else None


class View:
    # Set by a server that shows the caller only its own threads: the same snapshot, with all of them.
    unnarrowed: View | None = None

    def __init__(self, tx: Transaction, agent: str | None) -> None:
        self.tx = tx
        self.agent = agent
        self.now = tx.now
        self.last_event_id: int = tx.state["last_event_id"]
        self.shown: list[Row] = []
        self._threads: dict[str, ThreadRow] = {}
        self._holders: Holders | None = None

    def mark_read(self, rows: Iterable[Row]) -> None:
        """Count these messages as read, once the answer that shows them has been delivered."""
        self.shown += rows

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        return self.tx.all(sql, values)

    def one(self, sql: str, values: Sequence[Any] = ()) -> Row | None:
        rows = self.all(sql, values)
        return rows[0] if rows else None

    def all_in(self, sql: str, values: Sequence[Any]) -> list[Row]:
        """The rows of a query whose `{}` stands for a list of any length."""
        if not values:
            return []
        return [row for batch in batches(values) for row in self.all(sql.format(marks(batch)), batch)]

    def threads(self, sql: str, values: Sequence[Any] = ()) -> list[ThreadRow]:
        """A thread is one object for the whole transaction, however often it is loaded."""
        return [
            self._threads.get(row["thread_id"]) or self._threads.setdefault(row["thread_id"], ThreadRow(row))
            for row in self.all(sql, values)
        ]

    def thread(self, thread_id: str) -> ThreadRow:
        if thread := self._threads.get(thread_id):
            return thread
        for thread in self.threads(*threads_query([thread_id])):
            return thread
        raise _no_thread(thread_id)

    def threads_by_id(self, thread_ids: Sequence[str]) -> list[ThreadRow]:
        for batch in batches([each for each in dict.fromkeys(thread_ids) if each not in self._threads]):
            self.threads(*threads_query(batch))
        try:
            return [self._threads[each] for each in thread_ids]
        except KeyError as missing:
            raise _no_thread(missing.args[0]) from None

    def path_holders(self) -> Holders:
        if self._holders is None:
            from inbox._core.paths import Holders

            self._holders = Holders(
                (self.unnarrowed or self).all(
                    "SELECT thread_id, paths, holds_paths, turn_files, holds_turn FROM threads "
                    "WHERE holds_paths + holds_turn > 0 ORDER BY seq"
                )
            )
        return self._holders

    def in_way_of(self, thread: ThreadRow) -> str | None:
        """The id of a started thread whose paths keep this one from being claimed."""
        if thread.status != "pending" or not (thread.paths or thread.turn_files):
            return None
        return self.path_holders().in_way_of(thread.__dict__)

    def recipient(self, kind: str, name: str) -> Row | None:
        return self.one("SELECT * FROM recipients WHERE kind = ? AND name = ?", (kind, name))

    def heads(self, where: str, values: Sequence[Any]) -> list[Row]:
        """Message rows without their body and payload."""
        return self.all(*heads_query(where, values))

    def message_rows(self, where: str, values: Sequence[Any], cut_after: int | None = None) -> list[Row]:
        body = "body" if cut_after is None else f"substr(body, 1, {cut_after + 1}) AS body"
        return self.all(f"SELECT {MESSAGE_HEAD}, payload, {body} FROM messages WHERE {where}", values)

    def rows_at(self, event_ids: Sequence[int], budget: int) -> list[Row]:
        return [
            row
            for batch in batches(event_ids)
            for row in self.all(*messages_query(f"event_id IN ({marks(batch)})", batch, budget))
        ]

    def messages_within(self, event_ids: Sequence[int], budget: int | None) -> list[Message]:
        """Like `messages_at`, for an answer that will be fitted to `budget`, if there is one."""
        if budget is None:
            return self.messages_at(event_ids)
        found = {row["event_id"]: row for row in self.rows_at(event_ids, budget)}
        return self.messages([found[event_id] for event_id in event_ids])

    def message_head(self, thread: ThreadRow, message_id: str) -> Row:
        for row in self.heads("message_id = ?", (message_id,)):
            if row["thread_id"] == thread.thread_id:
                return row
        raise NotFound(
            f"there is no message {quoted(message_id)} in {thread.thread_id}",
            f"See its messages with: {command('show', thread=thread.thread_id)}",
            {"message_id": message_id},
        )

    def messages_at(self, event_ids: Sequence[int], cut_after: int | None = None) -> list[Message]:
        """The messages of these events, in the same order."""
        found = {
            row["event_id"]: row
            for batch in batches(event_ids)
            for row in self.message_rows(f"event_id IN ({marks(batch)})", batch, cut_after)
        }
        return self.messages([found[event_id] for event_id in event_ids])

    def whole(self, row: Row) -> Message:
        """The message of a row or a head."""
        return self.messages([row])[0] if "body" in row else self.messages_at([row["event_id"]])[0]

    def messages(self, rows: Sequence[Row]) -> list[Message]:
        artifacts: dict[int, list[Artifact]] = {}
        carriers = [row["event_id"] for row in rows if row["artifacts"]]
        for row in self.all_in("SELECT * FROM artifacts WHERE event_id IN ({}) ORDER BY position", carriers):
            artifacts.setdefault(row["event_id"], []).append(artifact_record(row))
        return [message_record(row, artifacts.get(row["event_id"], [])) for row in rows]

    def record(self, thread: ThreadRow) -> Thread:
        return self.records([thread])[0] if thread.dependencies else _thread_record(self, thread, [])

    def records(self, threads: Sequence[ThreadRow]) -> list[Thread]:
        depends_on: dict[str, list[str]] = {}
        dependents = [thread.thread_id for thread in threads if thread.dependencies]
        for row in self.all_in(
            "SELECT * FROM dependencies WHERE thread_id IN ({}) ORDER BY position", dependents
        ):
            depends_on.setdefault(row["thread_id"], []).append(row["depends_on"])
        return [_thread_record(self, thread, depends_on.get(thread.thread_id, [])) for thread in threads]


def _no_thread(thread_id: str) -> NotFound:
    return NotFound(
        f"there is no thread {quoted(thread_id)}",
        f"Name a thread by its id (thr_...), the start of that, or its key. See them with: {command('list')}",
        {"thread_id": thread_id},
    )


def _thread_record(view: View, thread: ThreadRow, depends_on: list[str]) -> Thread:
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
    elif view.in_way_of(thread):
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

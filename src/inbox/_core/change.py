"""Writing within a transaction.

Rules change `ThreadRow`s and post messages. A `Change` turns that into rows, keeps the counters that
make reading cheap, and notes whom to wake.
"""

from __future__ import annotations

import os
from functools import lru_cache

from inbox._core.rows import ThreadRow, artifact_record, as_json, landing_pool, message_record, status_of
from inbox._core.view import View, marks
from inbox._model import CLOSED, OPEN, SYSTEM, Message, Notice
from inbox._store import EVERYTHING
from inbox._wording import worded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from inbox._input.content import Content
    from inbox._model import Artifact
    from inbox._store import Row, Transaction

# Woken when a thread lets go of its paths.
PATHS_TOPIC = "paths"
# Without the letters that are mistaken for digits.
_ID_ALPHABET = b"0123456789abcdefghjkmnpqrstvwxyz" * 8


def new_id(prefix: str, length: int = 12) -> str:
    return f"{prefix}_{os.urandom(length).translate(_ID_ALPHABET).decode()}"


def new_message_id(event_id: int) -> str:
    """It begins with a coarse count, so that messages of one time share the pages of the index of ids."""
    count = bytes([event_id >> 20 & 31, event_id >> 15 & 31, event_id >> 10 & 31, event_id >> 5 & 31])
    return f"msg_{(count + os.urandom(8)).translate(_ID_ALPHABET).decode()}"


@lru_cache(maxsize=64)
def _insert(table: str, columns: tuple[str, ...]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(columns)})"


def insert_statement(table: str, row: Row) -> tuple[str, list[Any]]:
    """Nulls are left out, since Python's sqlite3 takes many times longer to bind one than a number."""
    given = {column: value for column, value in row.items() if value is not None}
    return _insert(table, tuple(given)), list(given.values())


@lru_cache(maxsize=64)
def _update_recipient(columns: tuple[str, ...]) -> str:
    """Adds to a recipient's counters and replaces the other columns, or makes its row."""
    changes = [
        f"{name} = excluded.{name}" + (f" + recipients.{name}" if name in ("open_threads", "unread") else "")
        for name in columns
    ]
    insert = _insert("recipients", ("kind", "name", *columns))
    return f"{insert} ON CONFLICT (kind, name) DO UPDATE SET {', '.join(changes)}"


def queue_topic(kind: str, name: str) -> str:
    return f"work:{kind}:{name}"


class _Tally:
    """What this change adds to a row of `recipients`."""

    seen = False
    got_work = False
    open_threads = 0
    unread = 0
    pools: str | None = None
    waiting_until = 0

    def columns(self, now: int) -> Row:
        columns: Row = {"last_seen": now} if self.seen else {}
        if self.pools is not None:
            columns["pools"], columns["waiting_until"] = self.pools, self.waiting_until
        if self.got_work:
            columns["dismissed"] = 0
        if self.open_threads or self.unread:
            columns["open_threads"], columns["unread"] = self.open_threads, self.unread
        return columns


class Change(View):
    agent: str

    def __init__(self, tx: Transaction, agent: str) -> None:
        super().__init__(tx, agent)
        # The event that stands for the command, and that its idempotency key replays. Others follow from it.
        self.own_event_id = self.last_event_id + 1
        self.warnings: list[Notice] = []
        self.before_commit: list[Callable[[], None]] = []
        self._unsaved: dict[str, ThreadRow] = {}
        self._statements: list[tuple[str, Sequence[Any]]] = []
        self._tallies: dict[tuple[str, str], _Tally] = {}
        self._status_counts: dict[str, int] = {}

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        if self._unsaved or self._statements:
            self._flush()
        return self.tx.all(sql, values)

    def run(self, sql: str, values: Sequence[Any] = ()) -> None:
        self._statements.append((sql, values))

    def warn(self, code: str, message: str) -> None:
        self.warnings.append(Notice(code=code, message=worded(message)))

    def tally(self, kind: str, name: str) -> _Tally:
        return self._tallies.get((kind, name)) or self._tallies.setdefault((kind, name), _Tally())

    def see_agent(self) -> _Tally:
        tally = self.tally("agent", self.agent)
        tally.seen = True
        return tally

    def save(self, thread: ThreadRow) -> None:
        """Needed only before a query that should see the thread as changed; the commit saves them all."""
        self._threads[thread.thread_id] = self._unsaved[thread.thread_id] = thread

    def log(
        self,
        thread: ThreadRow | None,
        event_type: str,
        summary: str,
        agent: str | None = None,
        message_id: str | None = None,
    ) -> int:
        self.last_event_id += 1
        if agent != SYSTEM:
            self.see_agent()
        self.tx.topics.update((EVERYTHING, f"party:{agent or self.agent}"))
        thread_id, status = (thread.thread_id, thread.status) if thread else (None, None)
        event = {
            "event_id": self.last_event_id,
            "type": event_type,
            "thread_id": thread_id,
            "agent": agent or self.agent,
            "status": status,
            "message_id": message_id,
            "summary": summary,
            "created_at": self.now,
        }
        self.run(*insert_statement("events", event))
        if thread:
            thread.last_event_id, thread.updated_at = self.last_event_id, self.now
            self.save(thread)
            self.tx.topics.update(
                (f"thread:{thread_id}", f"party:{thread.created_by}", f"party:{thread.assigned_to}")
            )
            if thread.run_id is not None:
                self.tx.topics.add(f"run:{thread.run_id}")
        return self.last_event_id

    def post(
        self,
        thread: ThreadRow,
        event_type: str,
        kind: str,
        to: str | None,
        content: Content,
        sender: str | None = None,
        in_reply_to: Row | None = None,
    ) -> Message:
        """Add a message and its event. `to` is None for the thread's pool."""
        sender = sender or self.agent
        thread.latest_message_id = new_message_id(self.last_event_id + 1)
        answers_question = kind == "answer" and in_reply_to is not None and in_reply_to["kind"] == "question"
        is_mail = to is not None and to != sender
        row = {
            "event_id": self.log(thread, event_type, content.summary, sender, thread.latest_message_id),
            "message_id": thread.latest_message_id,
            "thread_id": thread.thread_id,
            "kind": kind,
            "from_agent": sender,
            "to_agent": to,
            "in_reply_to": in_reply_to["message_id"] if in_reply_to else None,
            "instruction": int(kind in ("answer", "control") and not answers_question),
            "unread": int(is_mail),
            "awaited": int(kind == "question"),
            "artifacts": len(content.attachments),
            "git_branch": content.git.branch if content.git else None,
            "git_commit": content.git.commit if content.git else None,
            "changes": as_json(content.changes),
            "printed": int(content.is_printed),
            "created_at": self.now,
            "summary": content.summary,
            "payload": content.payload,
            "body": content.body,
        }
        self.run(*insert_statement("messages", row))
        if answers_question and in_reply_to:
            question = in_reply_to["event_id"]
            self.run("UPDATE messages SET awaited = 0, answered = 1 WHERE event_id = ?", (question,))
        if is_mail and to:
            self.tally("agent", to).unread += 1
            self.tx.topics.add(f"party:{to}")
            if kind != "progress":
                self.tx.topics.add(f"mail:{to}")
            if thread.paused and to == thread.assigned_to and kind in ("answer", "control"):
                self.restart_lease(thread)
        return message_record(row, self._attach(content) if content.attachments else [])

    def restart_lease(self, thread: ThreadRow) -> None:
        thread.paused, thread.active_at = 0, self.now
        thread.due_at = self.now + (thread.lease_length or 0)

    def _attach(self, content: Content) -> list[Artifact]:
        records = []
        for position, attachment in enumerate(content.attachments):
            digest = attachment.sha256
            # Straight to the database, so that no two artifacts are in memory at once.
            if digest and not self.tx.one("SELECT 1 AS stored FROM blobs WHERE sha256 = ?", (digest,)):
                self.tx.run(
                    "INSERT INTO blobs (sha256, content) VALUES (?, ?)", (digest, attachment.content())
                )
            row = {
                "event_id": self.last_event_id,
                "position": position,
                "artifact_id": new_id("art"),
                "kind": attachment.kind,
                "path": attachment.path,
                "size": attachment.size,
                "sha256": digest,
            }
            self.run(*insert_statement("artifacts", row))
            records.append(artifact_record(row))
        return records

    def finish(self) -> None:
        for step in self.before_commit:
            step()
        self._unsaved = dict(self._threads)
        self._flush()
        for (kind, name), tally in self._tallies.items():
            if changed := tally.columns(self.now):
                self.tx.run(_update_recipient(tuple(changed)), (kind, name, *changed.values()))
        if self.last_event_id != self.tx.state["last_event_id"]:
            counts = "".join(f", {status} = {status} + ?" for status in self._status_counts)
            self.tx.run(
                f"UPDATE inbox_state SET last_event_id = ?{counts}",
                (self.last_event_id, *self._status_counts.values()),
            )

    def _flush(self) -> None:
        # Threads go first, since everything else refers to them.
        for thread in self._unsaved.values():
            self._write(thread)
        self._unsaved = {}
        for statement in self._statements:
            self.tx.run(*statement)
        self._statements = []

    def _write(self, thread: ThreadRow) -> None:
        thread.stage = thread.current_stage()
        row, before = thread.__dict__, thread.saved
        # A thread that waits on a dependency holds nothing, so paths cannot deadlock.
        if thread.status in CLOSED or (thread.unfinished and thread.status == "pending"):
            thread.holds_paths = thread.holds_turn = 0
        if row == before:
            return
        if before is None:
            self.tx.run(*insert_statement("threads", row))
            self._count(row, 1)
        else:
            # Only what changed, so that the other indexes are left alone.
            changed = {column: value for column, value in row.items() if value != before[column]}
            assignments = " = ?, ".join(changed)
            self.tx.run(
                f"UPDATE threads SET {assignments} = ? WHERE seq = ?", (*changed.values(), thread.seq)
            )
            if not changed.keys().isdisjoint(("stage", "assigned_to", "pool", "created_by")):
                self._count(row, 1)
                self._count(before, -1)
            if "holds_paths" in changed or "holds_turn" in changed:
                self._holders = None
                if 0 in (changed.get("holds_paths"), changed.get("holds_turn")):
                    self.tx.topics.add(PATHS_TOPIC)
        thread.saved = dict(row)

    def _count(self, row: Row, step: int) -> None:
        stage, assignee = row["stage"], row["assigned_to"]
        status = status_of(stage)
        self._status_counts[status] = self._status_counts.get(status, 0) + step
        if status in OPEN:
            for party in {row["created_by"], assignee or row["created_by"]}:
                self.tally("agent", party).open_threads += step
        # Claimers wake for new work, and when something that they were waiting for goes away.
        if (stage, step) in (("ready", 1), ("waiting", -1)):
            self.tx.topics.add(
                queue_topic("agent", assignee) if assignee else queue_topic("pool", row["pool"])
            )
        if row["work_queue"] and step == 1 and stage in (*CLOSED, "stuck"):
            queues = [row["work_queue"], row["review_queue"]]
            queues += [f"pool:{landing_pool(row['land_branch'])}"] if row["land_branch"] else []
            self.tx.topics.update(queue_topic(*queue.split(":", 1)) for queue in queues if queue)

"""Inboxes with a long past and a deep backlog.

The library writes one block of 100 threads and 1,000 messages. That block is then copied row by row under
new ids, so that inboxes of every size have the same make-up, and `inbox doctor` vouches for the result.
"""

from __future__ import annotations

import sqlite3
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from benchmarks.measuring import TEXT, expect
from inbox import Inbox
from inbox._core.change import new_message_id

LEADER, WORKER, POOL = "leader", "worker", "builders"
_THREADS, _MESSAGES = 100, 1000
_BODY = f"{TEXT}\n" * 5
_AGE_MICROSECONDS = 60 * 86_400 * 10**6
_TABLES = ["threads", "dependencies", "events", "messages", "thread_reads"]
_STATUSES = ["pending", "claimed", "in_progress", "blocked", "done", "failed", "cancelled"]


def _write_block(path: Path) -> None:
    """60 closed threads, 20 of them unread; 20 ready; and 20 that are urgent but not ready."""
    with Inbox(path, LEADER) as leader, Inbox(path, WORKER) as worker:

        def send(**options: object) -> str:
            return leader.send(summary=TEXT, body=_BODY, **options).thread.thread_id

        for number in range(60):
            thread = send(pool=POOL, run="past")
            worker.claim(thread)
            worker.update(thread, status="blocked", summary="Which way?")
            leader.reply(thread, summary="The simpler one")
            worker.wait_reply(thread)
            # One fewer on the last three, for the notices that three threads can never start.
            for _ in range(12 if number < 57 else 11):
                worker.update(thread, status="in_progress", summary=TEXT)
            (worker.done if number < 57 else worker.fail)(thread, summary=TEXT, body=_BODY)
            if number < 40:
                leader.show(thread, mark_read=True)
        for number in range(20):
            address = {"to": WORKER} if number % 2 else {"pool": POOL}
            ready = send(run="backlog", **address)
            # The last thread of the loop above failed, so what depends on it can never start.
            send(run="backlog", priority="urgent", depends_on=ready if number < 17 else thread, **address)


def _copied(column: str) -> str:
    """The SQL for a column's value in the copy numbered `:copy`."""
    if column == "seq" or column.endswith("event_id"):
        return f"{column} + :copy * :events"
    if column.endswith("message_id") or column == "in_reply_to":
        return f"copied_id({column}, :copy)"
    if column in ("thread_id", "depends_on"):
        # The random beginning stays, so that a block's rows lie scattered over each index.
        return f"substr({column}, 1, length({column}) - 3) || printf('%03x', :copy)"
    if column in ("created_at", "updated_at"):
        return f"{column} - {_AGE_MICROSECONDS} + :copy * :span"
    return "run_id || '-' || :copy" if column == "run_id" else column


def build(path: Path, threads: int) -> Path:
    """An inbox of `threads` threads and ten times as many messages, all about 60 days old."""
    copies, block = threads // _THREADS, path.with_name("block.db")
    if not block.exists():
        _write_block(block)
    with Inbox(path) as inbox:
        inbox.init()
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for setting in ("journal_mode = OFF", "synchronous = OFF", "cache_size = -400000"):
            db.execute(f"PRAGMA {setting}")
        db.execute("ATTACH ? AS block", (str(block),))
        db.execute("BEGIN")
        _replicate(db, copies)
        db.execute("COMMIT")
        db.execute("PRAGMA main.synchronous = FULL")
        db.execute("PRAGMA main.journal_mode = WAL")
        counts = db.execute(
            "SELECT (SELECT COUNT(*) FROM threads), (SELECT COUNT(*) FROM messages)"
        ).fetchone()
    expect(counts == (threads, copies * _MESSAGES), f"ten messages a thread, not {counts}")
    return path


def _replicate(db: sqlite3.Connection, copies: int) -> None:
    events, span = db.execute(
        "SELECT MAX(event_id), MAX(created_at) - MIN(created_at) + 1 FROM block.events"
    ).fetchone()
    event_of = dict(db.execute("SELECT message_id, event_id FROM block.messages"))

    @lru_cache(2 * _MESSAGES)
    def copied_id(message_id: str | None, copy: int) -> str | None:
        return message_id and new_message_id(event_of[message_id] + copy * events)

    db.create_function("copied_id", 2, copied_id)
    inserts = []
    for table in _TABLES:
        columns = [row[1] for row in db.execute(f"PRAGMA block.table_info({table})")]
        inserts.append(
            f"INSERT INTO main.{table} SELECT {', '.join(map(_copied, columns))} FROM block.{table}"
        )
    for copy in range(copies):
        for insert in inserts:
            db.execute(insert, {"copy": copy, "events": events, "span": span})
    for table, counters in {
        "inbox_state": ["last_event_id", *_STATUSES],
        "recipients": ["open_threads", "unread"],
    }.items():
        db.execute(f"REPLACE INTO main.{table} SELECT * FROM block.{table}")
        db.execute(f"UPDATE main.{table} SET {', '.join(f'{each} = {each} * {copies}' for each in counters)}")

"""What the upkeep tests and the script that makes the stored fixtures share."""

import contextlib
import json

from inbox import Inbox, NoMatchingWork
from inbox._api import upkeep
from inbox._store import READ, SCHEMA_VERSION, WRITE
from inbox._upkeep.invariants import violations
from support import ROOT, database

FIXTURES = ROOT / "tests" / "fixtures"
SAMPLE = FIXTURES / f"format-{SCHEMA_VERSION}" / "export.jsonl"
# The moment at which the fixtures were stored, in microseconds: 2026-01-01T00:00:00Z.
STORED_AT = 1_767_225_600_000_000
TABLES = (
    *("inbox_state", "recipients", "threads", "dependencies", "events", "messages", "thread_reads"),
    *("blobs", "artifacts", "idempotency_keys", "pauses", "attempts", "logs", "notifiers"),
    *("runs", "tasks", "pruned_tasks", "checks", "checked", "findings"),
)


def as_users_see_it(db):
    """All that the library shows of an inbox, without changing it."""
    with Inbox(db) as inbox:
        shown = [inbox.show(thread.thread_id) for thread in inbox.list(limit=1000).threads]
        artifacts = [each for one in shown for message in one.messages for each in message.artifacts]
        history = inbox.watch(after_event=0, limit=1000, timeout_seconds=0)
        status = inbox.status()
        return {
            "threads": [one.to_dict() for one in shown],
            "artifacts": {
                each.artifact_id: inbox.artifact(each.artifact_id).content.hex()
                for each in artifacts
                if each.sha256
            },
            "events": [event.to_dict() for event in history.events],
            "warnings": [warning.code for warning in history.warnings],
            "counts": status.counts,
            "attention": sorted(f"{each.reason} {each.thread_id}" for each in status.attention),
            "last_seen": {each.agent: each.last_seen for each in status.agents},
            "unread": {each.agent: _unread(db, each.agent) for each in status.agents},
            "found": [match.message_id for match in inbox.search("which").messages],
        }


def _unread(db, agent):
    with Inbox(db, agent=agent) as inbox:
        try:
            return [message.message_id for message in inbox.read(peek=True, limit=1000).messages]
        except NoMatchingWork:
            return []


def every_row(db):
    def rows(tx):
        return {table: sorted(map(_plain_row, tx.all(f"SELECT * FROM {table}"))) for table in TABLES}

    with Inbox(db) as inbox:
        return inbox._context.store.transact(READ, rows)


def _plain_row(row):
    return json.dumps(row, sort_keys=True, default=lambda content: bytes(content).hex())


def tamper(db, *statements):
    """Write past the rules, as another program would."""
    with Inbox(db) as inbox:
        inbox._context.store.transact(WRITE, lambda tx: [tx.run(each) for each in statements])


def faults(db):
    with Inbox(database(db)) as inbox:
        return inbox._context.read(violations)


def exported(db):
    chunks = []
    with Inbox(db) as inbox:
        upkeep.export_to_stream(inbox, chunks.append)
    return b"".join(chunks)


def imported(db, file):
    with Inbox(db) as inbox:
        inbox.init()
        return upkeep.import_export(inbox, file if hasattr(file, "read") else str(file))


def records(export):
    return [json.loads(line) for line in export.splitlines()]


def run_twice(monkeypatch, inbox):
    """Each transaction is rolled back at its end and run again, as after a lost connection."""
    store = inbox._context.store
    transact = store.transact

    def lost_once(mode, work):
        def doomed(tx):
            work(tx)
            raise _Lost

        with contextlib.suppress(_Lost):
            transact(mode, doomed)
        return transact(mode, work)

    monkeypatch.setattr(store, "transact", lost_once)


class _Lost(Exception):
    pass

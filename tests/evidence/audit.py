"""Runs a storm, and holds the inbox that it leaves against what its actors were told."""

import json
import sqlite3
from bisect import bisect_right
from collections import Counter
from contextlib import closing

from evidence import SEED
from evidence.actors import body_of
from evidence.children import python
from evidence.observer import events_after, sql
from evidence.records import CLOSED, HELD
from inbox import Inbox
from inbox._upkeep.invariants import violations


def check_integrity(db):
    with Inbox(db) as inbox:
        assert inbox._context.read(violations) == []
    if not db.startswith("postgres"):
        with closing(sqlite3.connect(db)) as connection:
            assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert connection.execute("PRAGMA foreign_key_check").fetchall() == []


def weather_storm(db, folder, kills, broken=None, module="evidence.storm"):
    """The storm's figures, if nothing went wrong."""
    with Inbox(db) as inbox:
        inbox.init()
    with python("-m", module, db, folder, kills, SEED, *([broken] if broken else [])) as storm:
        report = json.loads(storm.stdout.read())
    notes = {
        what: [] for what in ("wrote", "claimed", "read", "watched", "woke", "refused", "forked", "fault")
    }
    for line in (folder / "journal").read_text().splitlines():
        # A kill may cut a line short.
        if line.endswith("}"):
            note = json.loads(line)
            notes[note["what"]].append(note)
    with Inbox(db) as inbox:
        events = events_after(inbox, 0)
        messages = {row["message_id"]: row for row in sql(inbox, "SELECT * FROM messages")}
        counts = inbox.status().counts
    _check_holders(events, notes)
    assert not notes["fault"], f"an actor met a fault:\n{notes['fault'][0]['error']}"
    assert report["stopped"] is None, report["stopped"]
    _check_writes(events, messages, notes)
    _check_readers(events, messages, notes)
    assert counts["done"] == sum(counts.values()) > 0, "work was left unfinished"
    check_integrity(db)
    return {
        **report["figures"],
        "threads done": counts["done"],
        "events": len(events),
        "acknowledged writes": len(notes["wrote"]) + len(notes["claimed"]),
        "retries replayed": sum(note["replayed"] for note in notes["wrote"]),
        "leases lapsed": sum(event.type == "expired" for event in events),
        "late writes refused": len(notes["refused"]),
        "forks": len(notes["forked"]),
        "wake-ups": len(notes["woke"]),
    }


def _check_holders(events, notes):
    status, claim, made_under = {}, {}, {}
    for event in events:
        thread, before = event.thread_id, status.get(event.thread_id)
        assert before not in CLOSED, f"a closed thread changed: {event}"
        if event.type == "claimed":
            assert before == "pending", f"double claim: {event}"
            claim[thread] = event.event_id
        # Only a `done` may come after the lease has lapsed.
        made_under[event.event_id] = (
            claim.get(thread) if event.type in ("claimed", "done") or before in HELD else None
        )
        status[thread] = event.status
    claims = [note["event"] for note in notes["claimed"]]
    assert len(claims) == len(set(claims)), "double claim: two workers were given one claim"
    assert all(made_under.get(event) == event for event in claims), "an acknowledged claim was lost"
    for note in notes["wrote"]:
        assert note["claim"] in (None, made_under.get(note["event"])), f"a write without the lease: {note}"


def _check_writes(events, messages, notes):
    logged = {event.message_id: event.event_id for event in events if event.message_id}
    assert set(logged) == set(messages), "a message and its event were parted"
    for note in notes["wrote"]:
        assert logged.get(note["message"]) == note["event"], f"an acknowledged write was lost: {note}"
        stored = messages[note["message"]]
        assert (stored["from_agent"], stored["body"]) == (note["by"], body_of(note["summary"]))
    retried = Counter(row["summary"] for row in messages.values() if row["kind"] in ("task", "answer"))
    retried += Counter(row["summary"] for row in messages.values() if row["summary"].startswith("progress-"))
    assert max(retried.values()) == 1, "a retry was written twice"


def _check_readers(events, messages, notes):
    shown = {message for note in notes["read"] for message in note["messages"]}
    for_leaders = {name for name, row in messages.items() if (row["to_agent"] or "").startswith("leader")}
    assert shown == for_leaders, "a leader was never shown some of its mail"
    assert {note["message"] for note in notes["woke"]} <= set(messages)
    order = [event.event_id for event in events]
    for note in notes["watched"]:
        start = bisect_right(order, note["after"])
        assert note["events"] == order[start : start + len(note["events"])], "a cursor skipped or repeated"
    assert {event for note in notes["watched"] for event in note["events"]} == set(order)

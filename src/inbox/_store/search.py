"""What both back ends' text search shares.

A trigram index narrows the candidates and a plain comparison confirms them, which also finds words too short
for a trigram. Searches bring the index up to date, so that writes never pay for it. Whatever the index has
not reached yet is scanned.
"""

from __future__ import annotations

import time

from inbox._errors import StorageBusy, StorageError
from inbox._store import BRIEF_WRITE, READ, Store, Transaction

_CATCH_UP_SECONDS = 1.0
_BATCH_EVENTS = 1000
BATCH_CHARACTERS = 500_000
# Of one search. More would hardly narrow the candidates further.
MOST_TRIGRAMS = 24
# An `edited` event may have changed the subject, so it stands for the thread's opening message.
EVENT_TO_MESSAGE = """
    JOIN threads t ON t.thread_id = e.thread_id
    JOIN messages m ON m.event_id = CASE WHEN e.type = 'edited' THEN t.seq ELSE e.event_id END"""


def catch_up(store: Store) -> None:
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    try:
        while time.monotonic() < deadline and store.transact(READ, _is_behind):
            store.transact(BRIEF_WRITE, _index_batch)
    except (StorageBusy, StorageError):
        pass  # the scan finds the rest, and reports a fault that also stops reading


def indexed_through(tx: Transaction) -> int:
    return int(tx.all("SELECT indexed_through FROM search_state")[0]["indexed_through"])


def _is_behind(tx: Transaction) -> bool:
    return indexed_through(tx) < int(tx.state["last_event_id"])


def _index_batch(tx: Transaction) -> None:
    start = indexed_through(tx)
    # Skips what was pruned.
    following = tx.all("SELECT MIN(event_id) AS event_id FROM events WHERE event_id > ?", (start,))
    last = tx.state["last_event_id"]
    end = tx.index_text(start, min((following[0]["event_id"] or last) + _BATCH_EVENTS, last))
    tx.run("UPDATE search_state SET indexed_through = ?", (end,))

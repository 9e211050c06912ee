"""Text search on SQLite.

An FTS5 trigram index narrows the candidates and a plain comparison confirms them, which also finds
words too short for a trigram. Searches bring the index up to date, so that writes never pay for it;
whatever it has not reached yet is scanned.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

from inbox._errors import StorageBusy, StorageError
from inbox._store import CHEAP_WRITE, READ, SEARCHED_TEXT, Transaction
from inbox._store.sqlite.store import Connection, SqliteStore

_CATCH_UP_SECONDS = 1.0
_BATCH_CHARACTERS = 500_000
_BATCH_EVENTS = 1000
_MOST_TRIGRAMS = 24

# An `edited` event may have changed the subject, so it stands for the thread's opening message.
_EVENT_TO_MESSAGE = """
    JOIN threads t ON t.thread_id = e.thread_id
    JOIN messages m ON m.event_id = CASE WHEN e.type = 'edited' THEN t.seq ELSE e.event_id END"""


def catch_up(store: SqliteStore) -> None:
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    try:
        while time.monotonic() < deadline and store.transact(READ, _is_behind):
            store.transact(CHEAP_WRITE, _index_batch)
    except (StorageBusy, StorageError):
        pass  # the scan finds the rest, and reports a fault that also stops reading


def _indexed_through(tx: Transaction) -> int:
    return int(tx.all("SELECT indexed_through FROM search_state")[0]["indexed_through"])


def _is_behind(tx: Transaction) -> bool:
    return _indexed_through(tx) < int(tx.state["last_event_id"])


def _index_batch(tx: Transaction) -> None:
    assert isinstance(tx, Connection)
    start = _indexed_through(tx)
    end = min(start + _BATCH_EVENTS, tx.state["last_event_id"])
    characters = 0
    rows = tx.db.execute(
        f"SELECT e.event_id, {SEARCHED_TEXT} FROM events e {_EVENT_TO_MESSAGE} "
        "WHERE e.event_id > ? AND e.event_id <= ? ORDER BY e.event_id",
        (start, end),
    )
    for event_id, text in rows:
        tx.run("INSERT INTO search_index (rowid, text) VALUES (?, ?)", (event_id, text.lower()))
        characters += len(text)
        if characters > _BATCH_CHARACTERS:
            end = event_id
            break
    rows.close()
    tx.run("UPDATE search_state SET indexed_through = ?", (end,))


def find_text(tx: Connection, words: Sequence[str], limit: int) -> list[int]:
    # SQLite's own lower() knows only ASCII.
    tx.db.create_function("holds_words", 1, lambda text: _holds(text.lower(), words), deterministic=True)
    confirmed = f"{_EVENT_TO_MESSAGE} WHERE holds_words({SEARCHED_TEXT})"
    trigrams = list({word[at : at + 3]: None for word in words for at in range(len(word) - 2)})
    scan_after = _indexed_through(tx) if trigrams else 0
    rows = tx.all(
        f"SELECT DISTINCT m.event_id FROM events e {confirmed} AND e.event_id > ? "
        "ORDER BY e.event_id DESC LIMIT ?",
        (scan_after, limit),
    )
    if trigrams and len(rows) < limit:
        query = " AND ".join('"' + gram.replace('"', '""') + '"' for gram in trigrams[:_MOST_TRIGRAMS])
        rows += tx.all(
            f"SELECT DISTINCT m.event_id FROM search_index s CROSS JOIN events e ON e.event_id = s.rowid "
            f"{confirmed} AND search_index MATCH ? ORDER BY s.rowid DESC LIMIT ?",
            (query, limit),
        )
    return sorted({row["event_id"] for row in rows}, reverse=True)[:limit]


def _holds(text: str, words: Sequence[str]) -> bool:
    return all(word in text for word in words)

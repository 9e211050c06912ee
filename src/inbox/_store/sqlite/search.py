"""Text search on SQLite, with an FTS5 trigram index."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from inbox._store import SEARCHED_TEXT, Transaction
from inbox._store.search import BATCH_CHARACTERS, EVENT_TO_MESSAGE, MOST_TRIGRAMS, indexed_through


def index_text(db: sqlite3.Connection, after: int, through: int) -> int:
    characters = 0
    query = (
        f"SELECT e.event_id, {SEARCHED_TEXT} FROM events e {EVENT_TO_MESSAGE} "
        "WHERE e.event_id > ? AND e.event_id <= ? ORDER BY e.event_id"
    )
    with closing(db.execute(query, (after, through))) as rows:
        for event_id, text in rows:
            db.execute("INSERT INTO search_index (rowid, text) VALUES (?, ?)", (event_id, text.lower()))
            characters += len(text)
            if characters > BATCH_CHARACTERS:
                return int(event_id)
    return through


def find_text(tx: Transaction, db: sqlite3.Connection, words: Sequence[str], limit: int) -> list[int]:
    # SQLite's own lower() knows only ASCII.
    db.create_function("holds_words", 1, lambda text: _holds(text.lower(), words), deterministic=True)
    confirmed = f"{EVENT_TO_MESSAGE} WHERE holds_words({SEARCHED_TEXT})"
    trigrams = list({word[at : at + 3]: None for word in words for at in range(len(word) - 2)})
    scan_after = indexed_through(tx) if trigrams else 0
    rows = tx.all(
        f"SELECT DISTINCT m.event_id FROM events e {confirmed} AND e.event_id > ? "
        "ORDER BY e.event_id DESC LIMIT ?",
        (scan_after, limit),
    )
    if trigrams and len(rows) < limit:
        query = " AND ".join('"' + gram.replace('"', '""') + '"' for gram in trigrams[:MOST_TRIGRAMS])
        rows += tx.all(
            f"SELECT DISTINCT m.event_id FROM search_index s CROSS JOIN events e ON e.event_id = s.rowid "
            f"{confirmed} AND search_index MATCH ? ORDER BY s.rowid DESC LIMIT ?",
            (query, limit),
        )
    return sorted({row["event_id"] for row in rows}, reverse=True)[:limit]


def _holds(text: str, words: Sequence[str]) -> bool:
    return all(word in text for word in words)

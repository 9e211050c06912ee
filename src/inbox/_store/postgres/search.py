"""Text search on PostgreSQL, with no extension: a GIN index over the hashes of each message's trigrams.

The server's own lower() follows its locale, so letters beyond ASCII are lowered by a table sent along.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from zlib import crc32

from inbox._store import SEARCHED_TEXT, Transaction
from inbox._store.search import BATCH_CHARACTERS, EVENT_TO_MESSAGE, MOST_TRIGRAMS, indexed_through

TABLES = (
    "CREATE TABLE search_state (indexed_through BIGINT NOT NULL)",
    "INSERT INTO search_state VALUES (0)",
    "CREATE TABLE search_index "
    "(event_id BIGINT PRIMARY KEY REFERENCES events ON DELETE CASCADE, trigrams SMALLINT[] NOT NULL)",
    # Every search reads all of the pending list, so that is kept short.
    "CREATE INDEX search_trigrams ON search_index USING gin (trigrams) WITH (gin_pending_list_limit = 256)",
)
# The index yields all of a word's messages at once. A common word is found sooner among the latest events.
_RECENT_EVENTS = 500
_END_OF_CASED_LETTERS = 0x1F000
# The only capitals beyond ASCII whose lower case has ASCII in it.
_DOTTED_I, _KELVIN = "\u0130", "\u212a"
_BETWEEN = f"FROM events e {EVENT_TO_MESSAGE} WHERE e.event_id > ? AND e.event_id <= ?"


def index_text(tx: Transaction, after: int, through: int) -> int:
    size = 0
    for row in tx.all(
        "SELECT e.event_id, octet_length(m.summary) + octet_length(m.body) AS size "
        f"{_BETWEEN} ORDER BY e.event_id",
        (after, through),
    ):
        size += row["size"]
        # A fifth, since the writers wait meanwhile and this index is slower to fill than SQLite's.
        if size > BATCH_CHARACTERS // 5:
            through = row["event_id"]
            break
    for row in tx.all(f"SELECT e.event_id, {SEARCHED_TEXT} AS text {_BETWEEN}", (after, through)):
        tx.run(
            "INSERT INTO search_index VALUES (?, CAST(? AS SMALLINT[]))",
            (row["event_id"], _array(_trigrams(row["text"].lower()))),
        )
    return through


def _trigrams(text: str) -> list[int]:
    words = set(text.replace("ς", "σ").split())
    trigrams = {word[at : at + 3] for word in words for at in range(len(word) - 2)}
    return sorted({crc32(each.encode()) % 2**16 - 2**15 for each in trigrams})


def _array(numbers: list[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


def find_text(tx: Transaction, words: Sequence[str], limit: int) -> list[int]:
    holds_words, values = _comparison(words)
    trigrams = _trigrams(" ".join(words))[:MOST_TRIGRAMS]
    scan_after = min(indexed_through(tx), tx.state["last_event_id"] - _RECENT_EVENTS) if trigrams else 0
    rows = tx.all(
        "SELECT m.event_id FROM messages m JOIN threads t ON t.thread_id = m.thread_id "
        f"WHERE m.event_id > ? AND {holds_words} ORDER BY m.event_id DESC LIMIT ?",
        (scan_after, *values, limit),
    )
    found = {row["event_id"] for row in rows}
    if len(found) < limit and scan_after > 0:
        tx.all("SELECT set_config('enable_bitmapscan', 'on', true)")
        # The subquery orders the candidates by their messages, so that only the newest texts are read.
        rows = tx.all(
            f"""WITH hits AS MATERIALIZED (
                SELECT event_id FROM search_index WHERE trigrams @> CAST(? AS SMALLINT[])
                UNION SELECT event_id FROM events WHERE event_id > ? AND type = 'edited')
            SELECT c.event_id FROM (
                SELECT DISTINCT CASE WHEN e.type = 'edited'
                    THEN (SELECT t.seq FROM threads t WHERE t.thread_id = e.thread_id) ELSE e.event_id END
                FROM hits JOIN events e ON e.event_id = hits.event_id ORDER BY 1 DESC OFFSET 0) c (event_id),
                LATERAL (SELECT FROM messages m JOIN threads t ON t.thread_id = m.thread_id
                    WHERE m.event_id = c.event_id AND {holds_words} OFFSET 0) confirmed
            ORDER BY c.event_id DESC LIMIT ?""",
            (_array(trigrams), scan_after, *values, limit),
        )
        found.update(row["event_id"] for row in rows)
    return sorted(found, reverse=True)[:limit]


def _comparison(words: Sequence[str]) -> tuple[str, list[str]]:
    """Returns the condition that message `m` of thread `t` holds every word, and the values for it."""
    text = f'replace(replace(lower({SEARCHED_TEXT} COLLATE "C"), ?, ?), ?, ?)'
    values = [_DOTTED_I, _DOTTED_I.lower(), _KELVIN, "k"]
    # A capital sigma has two lower cases, so they count as one.
    words = [word.replace("ς", "σ") for word in words]
    letters = {letter for word in words for letter in word if not letter.isascii()}
    if letters and (pairs := [pair for pair in _lower_cases() if pair[1] in letters]):
        text = f"translate({text}, ?, ?)"
        values += ["".join(side) for side in zip(*pairs, strict=True)]
    patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in words]
    return f"{text} LIKE ALL (ARRAY[{', '.join('?' * len(words))}])", [*values, *patterns]


@cache
def _lower_cases() -> list[tuple[str, str]]:
    letters = map(chr, range(0x80, _END_OF_CASED_LETTERS))
    return [("ς", "σ"), *((letter, lower) for letter in letters if (lower := letter.lower()) != letter)]

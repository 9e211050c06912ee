"""Text search on PostgreSQL: a scan from the newest message back, since a substring index needs an extension.

The server's own lower() follows its locale, so letters beyond ASCII are lowered by a table sent along.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from inbox._store import SEARCHED_TEXT, Transaction

_END_OF_CASED_LETTERS = 0x1F000
# The only capitals beyond ASCII whose lower case has ASCII in it.
_DOTTED_I, _KELVIN = "\u0130", "\u212a"


def find_text(tx: Transaction, words: Sequence[str], limit: int) -> list[int]:
    text = f'replace(replace(lower({SEARCHED_TEXT} COLLATE "C"), ?, ?), ?, ?)'
    values = [_DOTTED_I, _DOTTED_I.lower(), _KELVIN, "k"]
    # A capital sigma has two lower cases, so they count as one.
    words = [word.replace("ς", "σ") for word in words]
    letters = {letter for word in words for letter in word if not letter.isascii()}
    if letters and (pairs := [pair for pair in _lower_cases() if pair[1] in letters]):
        text = f"translate({text}, ?, ?)"
        values += ["".join(side) for side in zip(*pairs, strict=True)]
    patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in words]
    rows = tx.all(
        "SELECT m.event_id FROM messages m JOIN threads t ON t.thread_id = m.thread_id "
        f"WHERE {text} LIKE ALL (ARRAY[{', '.join('?' * len(words))}]) ORDER BY m.event_id DESC LIMIT ?",
        (*values, *patterns, limit),
    )
    return [row["event_id"] for row in rows]


@cache
def _lower_cases() -> list[tuple[str, str]]:
    letters = map(chr, range(0x80, _END_OF_CASED_LETTERS))
    return [("ς", "σ"), *((letter, lower) for letter in letters if (lower := letter.lower()) != letter)]

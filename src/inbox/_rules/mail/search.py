"""`search`: messages that hold every word given, anywhere and in any letter case. Nothing is syntax."""

from __future__ import annotations

from inbox._core.context import Context
from inbox._core.rows import timestamp
from inbox._core.view import View
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._model import DEFAULT_LIMIT
from inbox._results import Match, SearchResult

MOST_WORDS = 64
_BEFORE, _AFTER = 60, 120  # characters around a hit


def search_words(text: str) -> list[str]:
    words = list(dict.fromkeys(values.text(text, "the search text").lower().split()))
    if not 0 < len(words) <= MOST_WORDS:
        raise InvalidInput(f"search needs 1 to {MOST_WORDS} words", "For example: inbox search retry timeout")
    return words


def search(context: Context, text: str, *, limit: int = DEFAULT_LIMIT) -> SearchResult:
    """Messages that hold every word of `text`, newest first."""
    words, limit = search_words(text), values.count(limit, "limit")

    def look(view: View) -> SearchResult:
        found = view.tx.find_text(words, limit + 1)
        return SearchResult(
            messages=[match(view, each, words) for each in found[:limit]], more=len(found) > limit
        )

    context.store.prepare_search()
    return context.read(look)


def match(view: View, event_id: int, words: list[str]) -> Match:
    row = view.message_rows("event_id = ?", (event_id,))[0]
    subject = view.thread(row["thread_id"]).subject
    snippets = (_snippet(text, word) for word in words for text in (row["body"], row["summary"], subject))
    return Match(
        message_id=row["message_id"],
        thread_id=row["thread_id"],
        subject=subject,
        kind=row["kind"],
        from_agent=row["from_agent"],
        to_agent=row["to_agent"],
        summary=row["summary"],
        snippet=next(filter(None, snippets), ""),
        created_at=timestamp(row["created_at"]),
    )


def _snippet(text: str, word: str) -> str:
    at = text.lower().find(word)
    if at < 0:
        return ""
    start, end = max(at - _BEFORE, 0), at + len(word) + _AFTER
    return ("…" if start else "") + " ".join(text[start:end].split()) + ("…" if end < len(text) else "")

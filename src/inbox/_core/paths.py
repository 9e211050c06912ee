"""Path patterns: whether two may name the same file, and which started thread is in another's way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile
from typing import Any

Row = Mapping[str, Any]


class Holders:
    """The threads that hold their paths, or the turn on the files over which they came back."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._patterns: dict[str, str] = {}
        self._turns: dict[str, str] = {}
        for row in rows:
            if row["holds_paths"]:
                self._patterns |= dict.fromkeys(row["paths"].split("\n"), row["thread_id"])
            if row["holds_turn"]:
                self._turns |= dict.fromkeys(row["turn_files"].split("\n"), row["thread_id"])
        self._verdicts: dict[str, str | None] = {}

    def in_way_of(self, thread: Row) -> str | None:
        """The id of a thread that must close before this one may be claimed."""
        if thread["step"] != "work":
            return None
        patterns = thread["paths"].split("\n") if thread["paths"] and not thread["holds_paths"] else []
        files = thread["turn_files"].split("\n") if thread["turn_files"] and not thread["holds_turn"] else []
        return next(filter(None, (*map(self._holder_of, patterns), *map(self._turns.get, files))), None)

    def _holder_of(self, pattern: str) -> str | None:
        if pattern not in self._verdicts:
            holders = (holder for held, holder in self._patterns.items() if overlap(pattern, held))
            self._verdicts[pattern] = next(holders, None)
        return self._verdicts[pattern]


def overlap(one: str, other: str) -> bool:
    """Whether some file could match both patterns. Letter case is ignored, as some file systems do."""
    start, other_start = _fixed_start(one), _fixed_start(other)
    if not (start.startswith(other_start) or other_start.startswith(start)):
        return False  # as for most pairs, which a claim compares under the write lock
    first, second = _segments(one), _segments(other)
    return _meet(_with_contents(first, second), _with_contents(second, first), "**", _segments_overlap)


def outside(patterns: Sequence[str], files: Iterable[str]) -> list[str]:
    """The files that match none of the patterns."""

    def matches(pattern: str, file: str) -> bool:
        # The slash keeps a file that is called `**` from counting as a wildcard.
        names = [f"/{name}" for name in _segments(file)]
        return _meet(
            (*_segments(pattern), "**"),
            names,
            "**",
            lambda wanted, name: wanted == name[1:] or fnmatchcase(name[1:], wanted),
        )

    return [file for file in files if not any(matches(pattern, file) for pattern in patterns)]


@lru_cache(maxsize=4096)
def _segments(pattern: str) -> tuple[str, ...]:
    return tuple(pattern.casefold().split("/"))


@lru_cache(maxsize=4096)
def _fixed_start(pattern: str) -> str:
    """The folders and name before the first wildcard's, each with a slash after it."""
    return "".join(f"{each}/" for each in takewhile(lambda each: not _is_wild(each), _segments(pattern)))


def _is_wild(segment: str) -> bool:
    return "*" in segment or "?" in segment or "[" in segment


def _with_contents(pattern: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    """A folder stands for all that it holds. A name with an extension is a file, unless `other` enters it."""
    is_folder = "." not in pattern[-1][1:] or pattern[-1] in other[:-1]
    return (*pattern, "**") if is_folder else pattern


def _segments_overlap(one: str, other: str) -> bool:
    if one == other:
        return True
    if not _is_wild(one) or not _is_wild(other):
        return fnmatchcase(one, other) if _is_wild(other) else _is_wild(one) and fnmatchcase(other, one)
    return _meet(_characters(one), _characters(other), "*", lambda a, b: a == b or "?" in (a, b))


def _characters(segment: str) -> str:
    """A set of characters is taken for any character."""
    import re

    return re.sub(r"\[!?\]?[^\]]*\]", "?", segment)


def _meet(one: Sequence[str], other: Sequence[str], star: str, agree: Callable[[str, str], bool]) -> bool:
    """Whether some sequence matches both, where `star` matches any number of items."""
    seen, todo = {(0, 0)}, [(0, 0)]
    while todo:
        at, other_at = todo.pop()
        item = one[at] if at < len(one) else None
        other_item = other[other_at] if other_at < len(other) else None
        if item is None and other_item is None:
            return True
        moves = []
        if star in (item, other_item):
            # A star ends, or takes the item across from it.
            moves += [(at + 1, other_at)] if item is not None else []
            moves += [(at, other_at + 1)] if other_item is not None else []
        elif item is not None and other_item is not None and agree(item, other_item):
            moves.append((at + 1, other_at + 1))
        todo += [move for move in moves if move not in seen]
        seen.update(moves)
    return False

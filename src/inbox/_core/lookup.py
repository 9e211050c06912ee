"""Finds a thread by its key, by `RUN/KEY` or by the start of its id."""

from __future__ import annotations

from inbox._errors import InvalidInput, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.view import View
    from inbox._store import Row

_MOST_CANDIDATES = 10
# A start without `thr_` needs this many characters, or a mistyped key could name some other thread.
_SHORTEST_BARE_START = 4
_FIND = "SELECT thread_id, run_id, task_key, subject, last_event_id FROM threads WHERE "


def thread_id(view: View, name: str) -> str:
    """The id of the one thread that `name` stands for. A name that fits none is returned as it is."""
    found = view.all(_FIND + "thread_id = ?", (name,)) or _by_key(view, name) or _by_start(view, name.lower())
    if len(found) <= 1:
        return str(found[0]["thread_id"]) if found else name
    shown = sorted(found, key=lambda row: -row["last_event_id"])[:_MOST_CANDIDATES]
    listed = ", ".join(map(_described, shown)) + (" and more" if len(found) > len(shown) else "")
    raise InvalidInput(
        f"{quoted(name)} fits several threads: {listed}",
        "Name one of them by its id, or as RUN/KEY.",
        {"candidates": [row["thread_id"] for row in shown]},
    )


def _by_key(view: View, name: str) -> list[Row]:
    rows = view.all(_FIND + "task_key = ? ORDER BY seq DESC LIMIT ?", (name, _MOST_CANDIDATES + 1))
    # A run's name and a key may each hold a slash too.
    for at in (at for at, character in enumerate(name) if character == "/"):
        rows += view.all(_FIND + "run_id = ? AND task_key = ?", (name[:at], name[at + 1 :]))
    return rows


def _by_start(view: View, name: str) -> list[Row]:
    rest = name.removeprefix("thr_")
    if not rest.isalnum() or (rest == name and len(rest) < _SHORTEST_BARE_START):
        return []
    start = f"thr_{rest}"
    rows = view.all(
        _FIND + "thread_id BETWEEN ? AND ? ORDER BY thread_id LIMIT ?",
        (start, start + "z" * 10, _MOST_CANDIDATES + 1),
    )
    return [row for row in rows if row["thread_id"].startswith(start)]


def _described(row: Row) -> str:
    what = f"{row['run_id']}/{row['task_key']}" if row["task_key"] else quoted(row["subject"])
    return f"{row['thread_id']} ({what})"

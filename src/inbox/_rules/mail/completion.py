"""The names that a shell can complete."""

from __future__ import annotations

from inbox._input import values
from inbox._model import SYSTEM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.view import View

_MOST_NAMES = 200
_OPEN = "stage IN ('ready', 'waiting', 'stuck', 'claimed', 'in_progress', 'blocked')"


def names_starting(context: Context, kind: str, start: str) -> dict[str, str]:
    """The names of a `thread`, `run`, `pool` or `agent` that begin with `start`, each with a description."""
    kind, start = values.choice(kind, "kind", ("thread", "run", "pool", "agent")), values.text(start, "start")

    def look(view: View) -> dict[str, str]:
        if kind == "thread":
            return _threads(view, start)
        if kind == "run":
            query = f"SELECT DISTINCT run_id AS name FROM threads WHERE {_starts('run_id')}"
        else:
            query = f"SELECT name FROM recipients WHERE kind = '{kind}' AND {_starts('name')}"
        rows = view.all(f"{query} ORDER BY 1 LIMIT ?", (len(start), start, _MOST_NAMES))
        return {row["name"]: "" for row in rows if kind == "run" or row["name"] != SYSTEM}

    return context.read(look)


def _starts(text: str) -> str:
    """Takes the start's length and the start. LIKE would ignore case on SQLite, and need escapes."""
    return f"substr({text}, 1, CAST(? AS INTEGER)) = ?"


def _threads(view: View, start: str) -> dict[str, str]:
    """Each thread by its shortest name that fits: its key if no other has it, `RUN/KEY`, or its id."""
    spellings = ("task_key", "run_id || '/' || task_key", "thread_id")
    fits = " OR ".join(map(_starts, spellings))
    names: dict[str, str] = {}
    for stages in (_OPEN, f"NOT {_OPEN}"):
        for row in view.all(
            "SELECT thread_id, run_id, task_key, subject, EXISTS (SELECT 1 FROM threads o "
            "WHERE o.task_key = t.task_key AND o.seq <> t.seq) AS is_shared "
            f"FROM threads t WHERE {stages} AND ({fits}) ORDER BY seq DESC LIMIT ?",
            (*(len(start), start) * len(spellings), _MOST_NAMES - len(names)),
        ):
            key, full = row["task_key"], row["task_key"] and f"{row['run_id']}/{row['task_key']}"
            # A shared key is offered only to one who has begun to type it; using it lists the candidates.
            known = [full, key] if row["is_shared"] else [key, full]
            name = next(each for each in (*known, row["thread_id"]) if each and each.startswith(start))
            names.setdefault(name, values.clipped(row["subject"], 80))
    return names

"""What a task is beyond its thread, and the terms that it takes from its run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from inbox._core.change import Change, insert_statement
from inbox._core.view import View

if TYPE_CHECKING:
    from inbox._store import Row

# The roles of the threads that serve a run's goal. They never land, and do not count among its tasks.
OF_THE_GOAL = ("plan", "verify")
_NO_TASKS = (*OF_THE_GOAL, "revert")
# How the key of a task that mends a pull request begins.
FIX_PREFIX = "pr."
# Whether the thread `t` counts as one of its run's tasks. A fix that was called off leaves nothing undone.
IS_TASK = (
    f"NOT EXISTS (SELECT 1 FROM tasks g WHERE g.thread_id = t.thread_id AND (g.role IN {_NO_TASKS} "
    f"OR (t.stage = 'cancelled' AND substr(t.task_key, 1, {len(FIX_PREFIX)}) = '{FIX_PREFIX}')))"
)

# A thread that has no row in `tasks` has these.
_PLAIN: Row = {
    "role": "work",
    **dict.fromkeys(("parent_id", "source", "digest", "context", "check_command", "own_terms")),
    "merges": None,
    "chain": 0,
}


def task_of(view: View, thread_id: str) -> Row:
    return view.one("SELECT * FROM tasks WHERE thread_id = ?", (thread_id,)) or dict(_PLAIN)


def set_task(change: Change, thread_id: str, **columns: Any) -> None:
    """Set some of a task's columns."""
    insert, given = insert_statement("tasks", {"thread_id": thread_id, **_PLAIN, **columns})
    update = f" ON CONFLICT (thread_id) DO UPDATE SET {' = ?, '.join(columns)} = ?"
    change.run(insert + update, [*given, *columns.values()])


def run_of(view: View, run: str | None) -> Row | None:
    return view.one("SELECT * FROM runs WHERE name = ?", (run,)) if run else None

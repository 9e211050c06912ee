"""What a task is beyond its thread, and the terms that it takes from its run."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from inbox._core.change import Change, insert_statement
from inbox._core.rows import ThreadRow
from inbox._core.view import View

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from inbox._store import Row

# The roles of the threads that serve a run's goal. They never land, and do not count among its tasks.
OF_THE_GOAL = ("plan", "verify")
# How the key of a task that mends a pull request begins.
FIX_PREFIX = "pr."
# No other revert of the same task was opened after the thread `{0}`, whose row in `tasks` is `g`.
_LAST_REVERT = """NOT EXISTS (SELECT 1 FROM tasks h JOIN threads n ON n.thread_id = h.thread_id
    WHERE h.parent_id = g.parent_id AND h.role = 'revert' AND n.seq > {0}.seq)"""
# The revert `t` has come to nothing, and since then neither has another been opened nor the task reopened.
_LEFT_LANDED = f"""t.stage IN ('failed', 'stuck') AND {_LAST_REVERT.format("t")}
    AND EXISTS (SELECT 1 FROM threads o WHERE o.thread_id = g.parent_id AND o.result_event_id < t.seq)"""
# Whether the thread `t` was opened because an earlier check had stopped passing.
IS_RECHECK = "EXISTS (SELECT 1 FROM findings f WHERE f.thread_id = t.thread_id AND f.kind = 'check_lapsed')"
# Whether the thread `t` is a revert or a recheck that failed, and that nobody needs any more.
SUPERSEDED = f"""(t.stage = 'failed' AND ({IS_RECHECK} OR EXISTS (SELECT 1 FROM tasks g
    WHERE g.thread_id = t.thread_id AND g.role = 'revert' AND NOT ({_LEFT_LANDED}))))"""
# Whether the thread `t` was cancelled because it needs a reverted task, which the event before its end says.
# It is owed again if the revert that was opened in that same moment has been called off.
HELD_BACK = f"""(t.stage = 'cancelled' AND EXISTS (SELECT 1 FROM events w
    WHERE w.event_id = t.result_event_id - 1 AND w.thread_id = t.thread_id AND w.type = 'withdrawn'
    AND NOT EXISTS (SELECT 1 FROM tasks g JOIN threads u ON u.thread_id = g.thread_id
    WHERE g.role = 'revert' AND u.stage = 'cancelled' AND u.created_at = w.created_at
    AND {_LAST_REVERT.format("u")})))"""
# A fix or a part of one. A task with such a key that was sent or planned has terms of its own, if empty ones.
_IS_FIX = f"""substr(t.task_key, 1, {len(FIX_PREFIX)}) = '{FIX_PREFIX}'
    AND (g.own_terms IS NULL OR g.parent_id IS NOT NULL)"""
# Whether the thread `t` counts as one of its run's tasks. A fix that was called off leaves nothing undone.
# A recheck counts only once it has landed something: if it fails, the run asks again.
# A revert counts only if it has failed, since the run is not done with that work still on its branch.
IS_TASK = (
    f"(NOT {HELD_BACK} AND NOT EXISTS (SELECT 1 FROM tasks g WHERE g.thread_id = t.thread_id "
    f"AND (g.role IN {OF_THE_GOAL} OR (g.role = 'revert' AND NOT ({_LEFT_LANDED})) "
    f"OR (t.stage = 'cancelled' AND {_IS_FIX}) OR (t.landed_commit IS NULL AND {IS_RECHECK}))))"
)
# Whether the thread `t` is done, and a pull request has taken that work to its base.
MERGED = """EXISTS (SELECT 1 FROM events w
    WHERE w.thread_id = t.thread_id AND w.event_id > t.result_event_id AND w.type = 'merged')"""
# Begins a query in which `needed` has all that a thread depends on, at any remove.
WITH_NEEDED = """WITH RECURSIVE needed (thread_id) AS (SELECT depends_on FROM dependencies WHERE thread_id = ?
    UNION SELECT d.depends_on FROM dependencies d JOIN needed n ON n.thread_id = d.thread_id)"""
_REVERTS = "tasks r JOIN threads u ON u.thread_id = r.thread_id AND r.role = 'revert' AND u.stage = 'done'"
# Whether the thread `t` is a revert that is done, or what one took or held back, unless reopened since.
# A split task, at either level, goes with any of its parts.
WITHDRAWN = f"""({HELD_BACK} OR t.thread_id IN (WITH RECURSIVE undone (thread_id) AS (
    SELECT o.thread_id FROM {_REVERTS} JOIN threads o ON o.thread_id = r.parent_id
    WHERE o.result_event_id < u.seq
    UNION SELECT w.thread_id FROM undone JOIN tasks p ON p.thread_id = undone.thread_id
    JOIN threads w ON w.thread_id = p.parent_id LEFT JOIN tasks q ON q.thread_id = w.thread_id
    WHERE COALESCE(q.role, 'work') = 'work'
) SELECT thread_id FROM undone UNION SELECT r.thread_id FROM {_REVERTS}))"""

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


def has_key(view: View, run: str | None, key: str) -> bool:
    return bool(view.one("SELECT 1 AS found FROM threads WHERE run_id = ? AND task_key = ?", (run, key)))


def free_key(view: View, run: str | None, stem: str) -> str:
    return next(key for n in count(1) if not has_key(view, run, key := f"{stem}-{n}"))


def children_of(view: View, thread_id: str, role: str = "work") -> list[ThreadRow]:
    """A split task's parts, a verifier's fix, or a task's reverts."""
    return view.threads(
        "SELECT t.* FROM tasks k JOIN threads t ON t.thread_id = k.thread_id "
        "WHERE k.parent_id = ? AND k.role = ? ORDER BY t.seq",
        (thread_id, role),
    )


def with_parts(view: View, thread: ThreadRow) -> Iterator[ThreadRow]:
    yield thread
    for part in children_of(view, thread.thread_id):
        yield from with_parts(view, part)


def wholes_of(view: View, thread: ThreadRow) -> Iterator[ThreadRow]:
    """The split tasks of which this one is a part, the nearest first. A fix's verifier is none."""
    parent = task_of(view, thread.thread_id)["parent_id"]
    while parent and (task := task_of(view, parent))["role"] == "work":
        yield view.thread(parent)
        parent = task["parent_id"]


def plan_file_of(view: View, thread: ThreadRow) -> str | None:
    sources = (task_of(view, each.thread_id)["source"] for each in (thread, *wholes_of(view, thread)))
    return next(filter(None, sources), None) or (run_of(view, thread.run_id) or {}).get("source")


def checks_of_wholes(view: View, thread: ThreadRow) -> list[str]:
    """They will judge this part's work too."""
    found = (task_of(view, each.thread_id)["check_command"] for each in wholes_of(view, thread))
    return [each for each in found if each]

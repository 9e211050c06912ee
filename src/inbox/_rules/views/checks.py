"""The checks of a run or a branch, and the threads that one of them judged."""

from __future__ import annotations

from inbox._core.context import Context
from inbox._input import values
from inbox._results import Check
from inbox._rules.code.checks import checks_where
from inbox._rules.views.history import Related, related


def listing(
    context: Context, limit: int, run: str | None = None, branch: str | None = None, is_red: bool = False
) -> list[Check]:
    """List checks, the latest first. With `is_red`, only those that a branch failed by itself."""
    limit = values.count(limit, "limit")
    asked = {"run_id": values.optional_label(run, "run"), "branch": values.optional_label(branch, "branch")}
    given = {f"{column} = ?": value for column, value in asked.items() if value}
    where = " AND ".join(["kind = 'base' AND verdict <> 'passed'" if is_red else "1 = 1", *given])
    return context.read(lambda view: checks_where(view, where, list(given.values()), limit))[::-1]


def judged(context: Context, check_id: str) -> Related:
    """Return the threads whose changes were in what was checked."""
    given = (values.label(check_id, "check"),)
    query = "SELECT t.* FROM checked c JOIN threads t ON t.thread_id = c.thread_id WHERE c.check_id = ?"
    return context.read(lambda view: related(view, view.threads(f"{query} ORDER BY t.seq", given)))

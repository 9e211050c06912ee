"""The record of checks: each one's commit, command, verdict and output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from inbox._core.change import Change, insert_statement
from inbox._core.context import Context
from inbox._core.rows import timestamp
from inbox._core.view import View
from inbox._errors import NotFound, quoted
from inbox._input import values
from inbox._results import Check
from inbox._wording import command

if TYPE_CHECKING:
    from inbox._store import Row

# The branch by itself, one thread's work, merged changes, a task's own check, one on the finished run,
# one that passed with false tests, the base's tests, and git's hooks.
KINDS = ("base", "work", "land", "own", "recheck", "canary", "earlier_tests", "hooks")
VERDICTS = ("passed", "failed", "timed_out", "not_set_up")
OUTPUT_BYTES = 64 << 10
# A condition on `checks`, given a thread's id.
OF_THREAD = "check_id IN (SELECT check_id FROM checked WHERE thread_id = ?)"
_HEAD = "check_id, kind, branch, git_commit, git_tree, command, verdict, cause, milliseconds, created_at"


def record_check(context: Context, check: Check, thread_ids: list[str], run: str | None = None) -> None:
    """Store a check that has ended. Storing it again changes nothing."""
    ids = values.labels(thread_ids, "thread_ids")
    row = {
        "check_id": values.label(check.check_id, "check_id"),
        "run_id": values.optional_label(run, "run"),
        "kind": values.choice(check.kind, "kind", KINDS),
        "branch": check.branch and values.branch(check.branch, "branch"),
        "git_commit": check.commit and values.commit(check.commit),
        "git_tree": check.tree and values.commit(check.tree),
        "is_trusted": int(context.sees_everything),
        "command": values.text(check.command, "the command", 1 << 16),
        "verdict": values.choice(check.verdict, "verdict", VERDICTS),
        "cause": values.text(check.cause, "the cause"),
        "milliseconds": round(values.timeout(check.seconds) * 1000),
        "output": values.text(check.output or "", "the output", OUTPUT_BYTES),
    }

    def record(change: Change) -> None:
        if change.one("SELECT 1 AS found FROM checks WHERE check_id = ?", (row["check_id"],)):
            return
        change.run(*insert_statement("checks", {**row, "created_at": change.now}))
        for each in change.all_in("SELECT thread_id FROM threads WHERE thread_id IN ({})", ids):
            change.run(*insert_statement("checked", {**each, "check_id": row["check_id"]}))

    context.write(record)


def check_output(context: Context, check_id: str) -> Check:
    """One check, with the end of its output."""
    wanted = values.label(check_id, "check")
    if row := context.read(lambda view: view.one("SELECT * FROM checks WHERE check_id = ?", (wanted,))):
        return _record(row)
    raise NotFound(f"there is no check {quoted(wanted)}", f"See a thread's checks: {command('logs')}")


def checks_where(view: View, where: str, given: Sequence[Any], limit: int = 100) -> list[Check]:
    """The latest checks that meet a condition, oldest first and without their output."""
    query = f"SELECT {_HEAD} FROM checks WHERE {where} ORDER BY created_at DESC LIMIT ?"
    return [_record(row) for row in reversed(view.all(query, (*given, limit)))]


def of_thread(view: View, thread_id: str) -> list[Check]:
    return checks_where(view, OF_THREAD, (thread_id,))


def _record(row: Row) -> Check:
    check = Check(
        **{name: row[name] for name in ("check_id", "kind", "branch", "command", "verdict", "cause")},
        commit=row["git_commit"],
        seconds=row["milliseconds"] / 1e3,
    )
    check.created_at = timestamp(row["created_at"])
    if row["git_tree"]:
        check.tree = row["git_tree"]
    if "output" in row:
        check.output = row["output"]
    return check

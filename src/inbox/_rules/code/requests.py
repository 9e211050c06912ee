"""What the inbox knows of a run's pull request, and the tasks that mend it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from inbox._core import transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.rows import status_of
from inbox._core.tasks import FIX_PREFIX as FIX_PREFIX
from inbox._core.tasks import MERGED, WITHDRAWN, run_of, set_task
from inbox._core.view import View
from inbox._errors import NoInbox, NotFound, quoted
from inbox._input import values
from inbox._input.task import Task
from inbox._model import DEFAULT_MAX_ROUNDS, SYSTEM, Record
from inbox._rules.mail.send import open_thread

if TYPE_CHECKING:
    from inbox._store import Row

_STATES = ("open", "merged", "closed")
# A task is news again while its revert has yet to be merged.
_DELIVERED = f"""SELECT thread_id FROM threads t WHERE run_id = ? AND {MERGED}
    EXCEPT SELECT k.parent_id FROM tasks k JOIN threads t ON t.thread_id = k.thread_id
    WHERE t.run_id = ? AND k.role = 'revert' AND t.stage = 'done' AND NOT {MERGED}"""
_INHERIT = f"""INSERT INTO pruned_tasks (run_id, task_key, digest, is_reverted)
    SELECT ?, t.task_key, k.digest, CASE WHEN {WITHDRAWN} THEN 1 ELSE 0 END
    FROM threads t JOIN tasks k ON k.thread_id = t.thread_id
    WHERE t.run_id = ? AND k.source IS NOT NULL AND t.task_key IS NOT NULL AND {MERGED}
    ON CONFLICT (run_id, task_key) DO NOTHING"""


class Delivering(Record):
    """Where a run's work goes. `fixes` has the status of each task that mends a request, by its key."""

    fixes: dict[str, str]
    # The threads that earlier requests have delivered.
    merged: Sequence[str] = ()
    is_over: bool = False
    goal: str | None = None
    land: str | None = None
    push: str | None = None
    base: str | None = None
    number: int | None = None
    state: str | None = None
    max_rounds: int = DEFAULT_MAX_ROUNDS


def delivering(context: Context, run: str) -> Delivering:
    """It is empty for a run that has not begun."""
    run = values.label(run, "run")

    def look(view: View) -> Delivering:
        if not (row := run_of(view, run)):
            return Delivering(fixes={})
        query = "SELECT task_key, stage FROM threads WHERE run_id = ? AND task_key LIKE ?"
        return Delivering(
            fixes={x["task_key"]: status_of(x["stage"]) for x in view.all(query, (run, f"{FIX_PREFIX}%"))},
            merged=[x["thread_id"] for x in view.all(_DELIVERED, (run, run))] if row["request_base"] else [],
            is_over=row["state"] == "done" and row["request_state"] != "open",
            goal=row["goal"],
            land=row["land_branch"],
            push=row["push"],
            base=row["request_base"],
            number=row["request_number"],
            state=row["request_state"],
            max_rounds=row["max_rounds"] or DEFAULT_MAX_ROUNDS,
        )

    with suppress(NoInbox):
        return context.read(look)
    return Delivering(fixes={})


def record_request(
    context: Context, run: str, number: int, url: str, state: str, unmerged: list[str]
) -> None:
    """A merged request has delivered all that is done, but for what landed as an `unmerged` commit."""
    run, state = values.label(run, "run"), values.choice(state, "state", _STATES)
    given = values.count(number, "number"), values.text(url, "url", 2000), state, run
    update = "UPDATE runs SET request_number = ?, request_url = ?, request_state = ? WHERE name = ?"
    left = set(values.labels(unmerged, "unmerged"))
    done = (
        f"SELECT * FROM threads t WHERE run_id = ? AND stage = 'done' AND NOT {MERGED} ORDER BY last_event_id"
    )

    def record(change: Change) -> None:
        change.run(update, given)
        for thread in change.threads(done, (run,)) if state == "merged" else ():
            if thread.landed_commit not in left:
                ended = thread.updated_at
                change.log(thread, "merged", f"Merged with {url}", SYSTEM)
                thread.updated_at = ended  # the wait for the merge is no part of the time that it took

    context.write(record)


def inherit_merged(change: Change, run: Row) -> None:
    """A new run that follows one whose request was closed leaves out what that one has delivered."""
    query = (
        "SELECT name, request_state FROM runs WHERE source = ? AND request_base = ? AND push = ? "
        "AND name <> ? ORDER BY created_at DESC"
    )
    given = run["source"], run["request_base"], run["push"], run["name"]
    for each in takewhile(lambda row: row["request_state"] == "closed", change.all(query, given)):
        change.run(_INHERIT, (run["name"], each["name"]))


def open_fix(context: Context, run: str, key: str, subject: str, body: str, merges: str | None = None) -> str:
    """Open a task under the run's terms, unless the key is taken. Returns the id of its thread.

    It lands with the commit that it `merges` as a second parent.
    """
    context.named()
    key, merges = values.key(key), values.optional_label(merges, "merges")
    task = Task({"summary": subject, "body": body}, run=values.label(run, "run"))

    def add(change: Change) -> str:
        if taken := change.one("SELECT thread_id FROM threads WHERE run_id = ? AND task_key = ?", (run, key)):
            return str(taken["thread_id"])
        if not (terms := run_of(change, run)):
            raise NotFound(f"there is no run {quoted(run)}", "Start it with: inbox run")
        thread, message = open_thread(change, task, terms)
        thread.task_key = key
        set_task(change, thread.thread_id, merges=merges)
        transitions.written(change, thread, message)
        return thread.thread_id

    return context.write(add)

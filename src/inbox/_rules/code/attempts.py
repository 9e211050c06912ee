"""A runner's record of its attempts: where each starts, what it used and printed, and giving one back."""

from __future__ import annotations

from typing import Any

from inbox._core import findings, transitions
from inbox._core.change import Change, insert_statement
from inbox._core.context import Context
from inbox._core.rows import ThreadRow, as_json
from inbox._core.tasks import OF_THE_GOAL, WITH_NEEDED, checks_of_wholes, plan_file_of, run_of, task_of
from inbox._core.view import View, threads_query
from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._input.content import note
from inbox._model import CLOSED, Git, Record, Usage
from inbox._rules.code import goal, logs, split
from inbox._rules.code.revert import undone_commit
from inbox._rules.code.usage import total

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._store import Row

# Far above any real figure, and low enough that no sum overflows.
_MOST_USED = 10**13
# The outcomes that are no fault of the thread, and so spend no attempt.
_UNSPENT = ("unavailable", "over_budget", "stopped", "lapsed", "lost", "split")
_TOKENS = ("input_tokens", "cached_tokens", "output_tokens")


class AgentSession(Record):
    """What resumes a coding agent's session, and the last event that the session was told of."""

    session: str | None
    briefed_through: int


class Assignment(AgentSession):
    """What an attempt is for, and what it starts from."""

    role: str
    # The task's own check, and its run's.
    check: str | None
    run_check: str | None
    wholes_checks: list[str]
    plan_file: str | None
    # For each dependency that has not landed on the thread's branch, its commit.
    dependencies: dict[str, str]
    # Those of them that wait to land there, because it is red.
    beneath: list[str]
    # Those of them that were worked in the same pool, and for each the commit that its work started from.
    same_pool: list[str]
    bases: dict[str, str]
    # The commits that it builds on which only a creator may allow, and none has.
    unapproved: list[str]
    # A commit that the work has to merge.
    merges: str | None
    # The commit that the thread last handed in, and the base of its work.
    resume: str | None
    base: str | None
    # For a revert that nobody has reworked, the landed commit.
    undoes: str | None
    # For a planner or a verifier, the branch at whose tip it looks.
    branch: str | None
    # Whether it split itself, and only its own check stands between its parts and its end.
    is_done_in_parts: bool
    # Whether it is a run's, and its command has done nothing but hand it back, once for each attempt it has.
    is_only_handed_back: bool


def _assignment(view: View, thread: ThreadRow, session: Row) -> Assignment:
    task, run = task_of(view, thread.thread_id), run_of(view, thread.run_id)
    needed = view.all(
        "SELECT t.thread_id, t.pool, t.base_commit, d.waived, "
        "COALESCE(t.landed_commit, m.git_commit, t.pinned_commit) AS head "
        "FROM dependencies d JOIN threads t ON t.thread_id = d.depends_on "
        "LEFT JOIN messages m ON m.event_id = t.result_event_id WHERE d.thread_id = ? "
        "AND (d.waived = 1 OR m.event_id > 0 AND COALESCE(t.land_branch, '') <> ?) ORDER BY d.position",
        (thread.thread_id, thread.land_branch or " "),
    )
    resume = thread.pinned_commit
    if thread.work_queue is None:
        where = "thread_id = ? AND kind = 'result' AND git_commit IS NOT NULL ORDER BY event_id DESC LIMIT 1"
        resume = next((row["git_commit"] for row in view.heads(where, (thread.thread_id,))), None)
    undoes = resume if resume == undone_commit(view, thread) else None
    return Assignment(
        **session,
        role="review" if thread.step == "review" else "work" if task["role"] == "revert" else task["role"],
        check=task["check_command"],
        run_check=run["check_command"] if run else None,
        wholes_checks=checks_of_wholes(view, thread),
        plan_file=plan_file_of(view, thread),
        dependencies={row["thread_id"]: row["head"] for row in needed if row["head"]},
        beneath=[row["thread_id"] for row in needed if row["waived"]],
        same_pool=[row["thread_id"] for row in needed if thread.pool and row["pool"] == thread.pool],
        bases={row["thread_id"]: row["base_commit"] for row in needed if row["base_commit"]},
        unapproved=_unapproved(view, thread) if needed else [],
        merges=task["merges"],
        resume=None if undoes else resume,
        undoes=undoes,
        base=thread.base_commit,
        branch=goal.branch_of(view, thread.run_id) if task["role"] in OF_THE_GOAL else None,
        is_done_in_parts=split.is_done_in_parts(view, thread),
        is_only_handed_back=bool(run and run["pool"]) and _is_only_handed_back(view, thread),
    )


def _unapproved(view: View, thread: ThreadRow) -> list[str]:
    query = f"""{WITH_NEEDED} SELECT f.git_commit FROM findings f JOIN needed n ON n.thread_id = f.thread_id
        JOIN threads t ON t.thread_id = f.thread_id
        WHERE f.kind = 'protected' AND f.allowed_by IS NULL AND {findings.IS_STANDING} ORDER BY t.seq"""
    return [row["git_commit"] for row in view.all(query, (thread.thread_id,))]


def _is_only_handed_back(view: View, thread: ThreadRow) -> bool:
    query = "SELECT outcome FROM attempts WHERE thread_id = ? AND event_id < ? ORDER BY event_id DESC LIMIT ?"
    rows = view.all(query, (thread.thread_id, thread.claim_event_id, thread.max_attempts))
    return sum(row["outcome"] == "released" for row in rows) == thread.max_attempts


def _is_last_chance(thread: ThreadRow) -> bool:
    """Whether this is the last attempt, or the start of the last round, after others that came to nothing."""
    return 1 < thread.attempts == thread.max_attempts or (
        thread.attempts == 1 < thread.round == thread.max_rounds
    )


def begin_attempt(
    context: Context,
    thread: str,
    *,
    lease_token: str,
    preset: str | None = None,
    base_commit: str | None = None,
    budget_usd: float | None = None,
    budget_tokens: int | None = None,
    check: str | None = None,
) -> Assignment:
    """Make the caller's claim a runner's, and open its record. Call it again once the base is known."""
    thread_id, token = values.label(thread, "thread"), values.label(lease_token, "lease_token")
    preset, base = values.optional_label(preset, "preset"), values.optional_label(base_commit, "base_commit")
    terms = {
        "budget_cost": _whole(budget_usd, "budget_usd", 1_000_000),
        "budget_tokens": _whole(budget_tokens, "budget_tokens"),
        "check_command": None if check is None else values.text(check, "check", 1 << 16),
    }

    def begin(change: Change) -> Assignment:
        thread = change.thread(thread_id)
        transitions.require_lease(change, thread, token)
        thread.by_runner = 1
        if base and thread.step == "work":
            thread.base_commit = base
        last = change.one(
            "SELECT * FROM attempts WHERE thread_id = ? AND step = ? ORDER BY event_id DESC LIMIT 1",
            (thread_id, thread.step),
        )
        kept: Row = {"session": None, "briefed_through": 0}
        # A session that has got nowhere so far gives way to a fresh one, which is told what was tried.
        if last and last["preset"] == preset and (last["outcome"] in _UNSPENT or not _is_last_chance(thread)):
            kept = {column: last[column] for column in kept}
        if not last or last["event_id"] != thread.claim_event_id:
            row = {"event_id": thread.claim_event_id, "thread_id": thread_id, "agent": change.agent, **kept}
            row |= {"step": thread.step, "preset": preset, "started_at": change.now, "updated_at": change.now}
            change.run(*insert_statement("attempts", {**row, **terms, "milliseconds": 0, "given_back": 0}))
        return _assignment(change, thread, kept)

    # Durable, since if a crash undid `by_runner` the command could skip the check.
    return context.write(begin)


def _since(view: View, attempt: Row, *event_types: str) -> bool:
    """Whether the attempt's thread has since had an event of one of these types."""
    rows = view.all(
        "SELECT DISTINCT type FROM events WHERE thread_id = ? AND event_id > ?",
        (attempt["thread_id"], attempt["event_id"]),
    )
    return any(row["type"] in event_types for row in rows)


def _own_attempt(change: Change, thread_id: str, claim_event_id: int | None) -> Row | None:
    query = "SELECT * FROM attempts WHERE event_id = ? AND thread_id = ? AND agent = ?"
    return change.one(query, (claim_event_id, thread_id, change.agent))


def _whole(value: Any, name: str, scale: int = 1) -> int | None:
    if value is not None and (type(value) not in (int, float) or not value >= 0):
        raise InvalidInput(f"{name} cannot be {quoted(value)}", "Pass a number of 0 or more.")
    return None if value is None else round(float(min(value * scale, _MOST_USED)))


def record_attempt(
    context: Context,
    thread: str,
    claim_event_id: int,
    *,
    usage: Usage,
    log: str = "",
    session: str | None = None,
    briefed_through: int = 0,
    outcome: str | None = None,
    work: Git | None = None,
) -> None:
    """Store an attempt's usage so far, and add to its log. It needs no lease: lost work has a cost too.

    `work` is the branch on which the attempt has left something.
    """
    thread_id, claimed = values.label(thread, "thread"), values.event_cursor(claim_event_id)
    log = values.text(log, "the log", logs.MAX_PIECE_BYTES)
    columns = {
        **{name: _whole(getattr(usage, name, None), name) for name in _TOKENS},
        "cost": _whole(getattr(usage, "cost_usd", None), "cost_usd", 1_000_000),
        "milliseconds": _whole(getattr(usage, "seconds", None), "seconds", 1000) or 0,
        "session": None if session is None else values.text(session, "the session"),
        "briefed_through": values.event_cursor(briefed_through) or 0,
        "outcome": values.optional_label(outcome, "outcome"),
    }

    def record(change: Change) -> None:
        if not _own_attempt(change, thread_id, claimed):
            return  # its thread was pruned
        change.run(
            f"UPDATE attempts SET {' = ?, '.join(columns)} = ?, updated_at = ? WHERE event_id = ?",
            (*columns.values(), change.now, claimed),
        )
        change.thread(thread_id).usage = as_json(total(change, "t.thread_id = ?", (thread_id,)))
        if log:
            logs.append(change, thread_id, log)
        if work:
            _name_work(change, change.thread(thread_id), claimed, work)

    context.write(record, durable=False)


def _name_work(change: Change, thread: ThreadRow, claimed: int | None, work: Git) -> None:
    """A command's own `fail`, or a lapse, closes the thread before its work has come home."""
    later = "SELECT 1 AS found FROM events WHERE thread_id = ? AND event_id > ? AND type = 'claimed' LIMIT 1"
    if thread.status != "failed" or change.one(later, (thread.thread_id, claimed)):
        return
    commit = work.commit if values.is_commit(work.commit) else None
    change.run(
        "UPDATE messages SET git_branch = ?, git_commit = ? WHERE event_id = ? AND git_branch IS NULL",
        (values.optional_label(work.branch, "the branch"), commit, thread.result_event_id),
    )


def release_quietly(context: Context, thread: str, *, lease_token: str, summary: str) -> None:
    """`release` without its message, for a runner whose pause tells the leader once for all its threads."""
    thread_id, token = values.label(thread, "thread"), values.label(lease_token, "lease_token")
    content = note(values.text(summary, "summary"))

    def release(change: Change) -> None:
        thread = change.thread(thread_id)
        transitions.require_lease(change, thread, token)
        transitions.hand_back(change, thread)
        change.log(thread, "released", content.summary)

    context.write(release)


def give_back_attempt(context: Context, thread: str, claim_event_id: int, summary: str) -> bool:
    """Undo the caller's attempt, for which its thread was not to blame. False if that no longer counts.

    A thread that the attempt closed is pending again.
    """
    thread_id, claimed = values.label(thread, "thread"), values.event_cursor(claim_event_id)
    content = note(values.text(summary, "summary"))

    def give_back(change: Change) -> bool:
        attempt = _own_attempt(change, thread_id, claimed)
        if not attempt or attempt["given_back"]:
            return bool(attempt)
        thread = change.threads(*threads_query([thread_id]))[0]
        if not _still_counts(change, thread, attempt):
            return False
        change.run("UPDATE attempts SET given_back = 1 WHERE event_id = ?", (claimed,))
        thread.attempts -= 1
        if thread.status == "failed":
            transitions.requeue(change, thread)
            change.post(thread, "given_back", "control", thread.created_by, content)
            transitions.settle_dependents(change, thread)
        else:
            change.log(thread, "given_back", content.summary)
        return True

    return context.write(give_back)


def _still_counts(view: View, thread: ThreadRow, attempt: Row) -> bool:
    is_over = thread.status in CLOSED and thread.status != "failed"
    began_afresh = _since(view, attempt, "reopened", "handed_in", "approved", "rejected", "escalated")
    query = (
        "SELECT 1 AS found FROM events WHERE thread_id = ? AND event_id > ? AND type = 'claimed' AND "
        "agent <> ?"
    )
    if view.one(query, (attempt["thread_id"], attempt["event_id"], attempt["agent"])):
        return False
    spent = thread.attempts - (thread.holder is not None)
    return spent > 0 and thread.step == attempt["step"] and not (is_over or began_afresh)


def has_had_agents(context: Context) -> bool:
    """Whether a runner has ever started an agent in this inbox, for any run."""
    return context.read(lambda view: view.one("SELECT 1 AS found FROM attempts LIMIT 1") is not None)

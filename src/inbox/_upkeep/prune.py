"""`prune`: removes old closed threads in short transactions, so that writers get their turn in between."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from inbox._core.context import Context
from inbox._core.rows import timestamp
from inbox._core.tasks import WITHDRAWN
from inbox._core.view import View, batches, marks
from inbox._errors import InboxError
from inbox._input.duration import microseconds
from inbox._model import CLOSED, Record, Result
from inbox._store import READ, WRITE, Transaction
from inbox._store.errors import DiskFull
from inbox._store.open import upkeep_of
from inbox._store.upkeep import Progress
from inbox._upkeep.derived import DERIVED, IS_CLOSED, IS_OPEN
from inbox._wording import template, worded

Row = dict[str, Any]

_PAGE = 400
# A transaction deletes about this many events' worth, and always whole threads.
_BATCH_WEIGHT = 1000
_BYTES_PER_EVENT = 4096
_LONGEST_REST_SECONDS = 0.1
_ANSWERS_KEPT_MICROSECONDS = 15 * 60 * 1_000_000
# In an order that their references allow.
_TABLES_BY_THREAD = (
    *("logs", "attempts", "tasks", "checked", "findings", "unconfirmed_claims", "tokens"),
    *("dependencies", "idempotency_keys", "thread_reads", "messages", "events", "threads"),
)
# A task that nobody claimed was only ticked off, which its file may take back.
_REMEMBER_DONE = f"""INSERT INTO pruned_tasks (run_id, task_key, digest, is_reverted)
    SELECT t.run_id, t.task_key, COALESCE(k.digest, t.plan_hash), CASE WHEN {WITHDRAWN} THEN 1 ELSE 0 END
    FROM threads t LEFT JOIN tasks k ON k.thread_id = t.thread_id
    WHERE t.thread_id {{}} AND t.stage = 'done' AND t.plan_hash IS NOT NULL AND t.task_key IS NOT NULL
        AND t.run_id IS NOT NULL AND t.claim_event_id IS NOT NULL
    ON CONFLICT (run_id, task_key)
    DO UPDATE SET digest = excluded.digest, is_reverted = excluded.is_reverted"""
# What belongs to several threads goes with the last of them.
_ORPHANS = (
    "DELETE FROM checks WHERE check_id IN (SELECT check_id FROM checked WHERE thread_id {0}) AND NOT EXISTS "
    "(SELECT 1 FROM checked o WHERE o.check_id = checks.check_id AND o.thread_id NOT {0})",
    "DELETE FROM runs WHERE name IN (SELECT run_id FROM threads WHERE thread_id {0}) AND NOT EXISTS "
    "(SELECT 1 FROM threads o WHERE o.run_id = runs.name AND o.thread_id NOT {0})",
)
# A check of a branch by itself judged no thread, so it goes by its age, unless its run stays.
_LOOSE_CHECKS = """DELETE FROM checks WHERE created_at <= ?
    AND NOT EXISTS (SELECT 1 FROM checked o WHERE o.check_id = checks.check_id)
    AND NOT EXISTS (SELECT 1 FROM threads t WHERE t.run_id = checks.run_id)"""
# Why an old closed thread `t` stays, if it does. A cancellation reaches the creator as a note, not a result.
_KEPT_FOR = f"""CASE
    WHEN EXISTS (SELECT 1 FROM dependencies d WHERE d.depends_on = t.thread_id
        AND (SELECT o.stage FROM threads o WHERE o.thread_id = d.thread_id) {IS_OPEN}) THEN 'dependency'
    WHEN (SELECT o.seq FROM threads o WHERE o.run_id = t.run_id AND o.stage {IS_OPEN} LIMIT 1) IS NOT NULL
        THEN 'open_run'
    WHEN EXISTS (SELECT 1 FROM tasks c WHERE c.parent_id = t.thread_id
        AND (SELECT o.stage FROM threads o WHERE o.thread_id = c.thread_id) {IS_OPEN}) THEN 'dependency'
    WHEN (SELECT MAX(CASE WHEN m.kind = 'result'
            OR m.to_agent = t.created_by AND m.event_id >= t.result_event_id THEN m.unread ELSE 0 END)
        FROM messages m WHERE m.thread_id = t.thread_id) = 1 THEN 'unread_result'
    END"""
_SURVEY = f"""SELECT t.seq, t.thread_id, t.last_event_id, {_KEPT_FOR} AS kept_for,
    (SELECT COUNT(*) FROM events e WHERE e.thread_id = t.thread_id) AS events,
    (SELECT COUNT(*) FROM messages m WHERE m.thread_id = t.thread_id) AS messages,
    (SELECT SUM(length(m.body) + length(m.payload) + CASE WHEN m.artifacts = 0 THEN 0 ELSE
        (SELECT COALESCE(SUM(a.size), 0) FROM artifacts a WHERE a.event_id = m.event_id) END)
        FROM messages m WHERE m.thread_id = t.thread_id)
        + (SELECT COALESCE(SUM(length(l.text)), 0) FROM logs l WHERE l.thread_id = t.thread_id) AS bytes
    FROM threads t WHERE t.seq IN ({{}}) ORDER BY t.seq"""
_STILL_NEEDED = f"""SELECT t.seq FROM (
    WITH RECURSIVE needed (thread_id) AS (
        SELECT d.depends_on FROM threads t JOIN dependencies d ON d.thread_id = t.thread_id
        WHERE t.stage {IS_OPEN}
        UNION
        SELECT d.depends_on FROM needed JOIN dependencies d ON d.thread_id = needed.thread_id)
    SELECT thread_id FROM needed) AS n
    JOIN threads t ON t.thread_id = n.thread_id WHERE t.stage {IS_CLOSED}"""
# It may yet check or verify its work, or mend its pull request.
_OF_LIVE_RUNS = """SELECT t.seq FROM runs r JOIN threads t ON t.run_id = r.name
    WHERE r.state = 'unchecked' OR r.state = 'running' AND r.alive_until > ?"""
_FAMILIES = f"""SELECT t.seq, t.thread_id, k.parent_id, t.stage, t.updated_at, {_KEPT_FOR} AS kept_for
    FROM threads t LEFT JOIN tasks k ON k.thread_id = t.thread_id WHERE t.thread_id IN (
        SELECT thread_id FROM tasks WHERE parent_id IS NOT NULL
        UNION SELECT parent_id FROM tasks WHERE parent_id IS NOT NULL) ORDER BY t.seq"""
_RECOUNT = "UPDATE threads SET " + ", ".join(
    f"{each.column} = {each.truth}"
    for each in DERIVED
    if each.table == "threads" and each.column in ("dependencies", "unfinished", "failed_dependencies")
)


class Worktree(Record):
    """A runner's clone. `holds` is what only it has: `uncommitted`, `commits`, `in_use` or `ignored`."""

    thread_id: str
    path: str
    size_bytes: int
    holds: str | None


class PruneResult(Result):
    dry_run: bool
    before: str
    threads: int
    messages: int
    events: int
    kept: dict[str, int]
    freed_bytes: int
    removed_worktrees: list[Worktree]
    kept_worktrees: list[Worktree]


def prune(
    context: Context,
    older_than: str,
    dry_run: bool,
    progress: Progress | None,
    on_pruned: Callable[[list[str]], None],
) -> PruneResult:
    """`on_pruned` is given the ids of the threads as they go, outside any transaction."""
    span = microseconds(older_than, "older_than")
    upkeep = upkeep_of(context.store)

    def begin(tx: Transaction) -> tuple[Row, int, dict[int, str]]:
        upkeep.allow_long(tx)
        cutoff = max(tx.now - span, 0)
        return tx.state, cutoff, _held_back(tx, cutoff)

    def remove(batch: list[Row]) -> list[Row]:
        def work(tx: Transaction) -> list[Row]:
            with upkeep.deleting(tx):
                return _remove(View(tx, None), batch)

        upkeep.make_room()
        started = time.monotonic()
        try:
            removed = context.store.transact(WRITE, work)
        except DiskFull:
            if len(batch) == 1:
                raise
            return remove(batch[: len(batch) // 2]) + remove(batch[len(batch) // 2 :])
        _rest(time.monotonic() - started)
        return removed

    state, cutoff, held_back = context.store.transact(READ, begin)
    size, done, total = upkeep.size(), 0, sum(state[status] for status in CLOSED)
    kept = Counter(dependency=0, open_run=0, unread_result=0)
    gone = Counter(threads=0, messages=0, events=0)
    try:
        for closed, old in _closed_threads(context, cutoff, state["last_event_id"]):
            for row in old:
                row["kept_for"] = held_back.get(row["seq"], row["kept_for"])
            kept.update(row["kept_for"] for row in old if row["kept_for"])
            for batch in _light_batches([row for row in old if not row["kept_for"]]):
                removed = batch if dry_run else remove(batch)
                for row in removed:
                    gone.update(threads=1, messages=row["messages"], events=row["events"])
                on_pruned([row["thread_id"] for row in removed])
            done += closed
            if progress:
                progress(min(done, total), total)
        if not dry_run:
            context.store.transact(WRITE, lambda tx: _tidy_up(tx, cutoff))
            upkeep.reclaim(deleted_any=bool(gone["threads"]))
    except InboxError as error:
        if gone["threads"] and not dry_run:
            error.hint = worded(f"{gone['threads']} thread(s) were pruned first. {template(error.hint)}")
        raise
    freed = 0 if dry_run else max(size - upkeep.size(), 0)
    return PruneResult(
        dry_run=dry_run,
        before=timestamp(cutoff),
        **gone,
        kept=dict(kept),
        freed_bytes=freed,
        removed_worktrees=[],
        kept_worktrees=[],
    )


def _held_back(tx: Transaction, cutoff: int) -> dict[int, str]:
    """Why threads stay, by their `seq`, for the reasons that a look at one thread does not show."""
    reasons = {row["seq"]: "open_run" for row in tx.all(_OF_LIVE_RUNS, (tx.now,))}
    reasons |= {row["seq"]: "dependency" for row in tx.all(_STILL_NEEDED)}
    # A task, its parts and its reverts go together, or `revert` would undo a part and call it the whole.
    members, heads, staying = tx.all(_FAMILIES), dict[str, str](), set[str]()
    for row in members:  # a parent comes before its children
        head = heads[row["thread_id"]] = heads.get(row["parent_id"]) or str(row["thread_id"])
        is_old = row["stage"] in CLOSED and row["updated_at"] <= cutoff
        if not is_old or row["kept_for"] or row["seq"] in reasons:
            staying.add(head)
    kin = {row["seq"]: row["kept_for"] or "family" for row in members if heads[row["thread_id"]] in staying}
    return kin | reasons


def _tidy_up(tx: Transaction, cutoff: int) -> None:
    tx.run(_LOOSE_CHECKS, (cutoff,))
    # The copies of messages that a server, which may have stopped since, kept for retries.
    tx.run("DELETE FROM answers WHERE created_at < ?", (tx.now - _ANSWERS_KEPT_MICROSECONDS,))


def _rest(held_seconds: float) -> None:
    """Lets the writers that queued behind a batch catch up."""
    time.sleep(min(held_seconds / 2, _LONGEST_REST_SECONDS))


def _closed_threads(context: Context, cutoff: int, last_seq: int) -> Iterator[tuple[int, list[Row]]]:
    """Yields for each page how many threads are closed, and a survey of those that are also old."""

    def page(tx: Transaction) -> tuple[list[Row], list[Row]]:
        rows = tx.all(
            f"SELECT seq, stage, updated_at FROM threads WHERE seq > ? ORDER BY seq LIMIT {_PAGE}", (after,)
        )
        old = [row["seq"] for row in rows if row["stage"] in CLOSED and row["updated_at"] <= cutoff]
        return rows, View(tx, None).all_in(_SURVEY, old)

    after = 0
    while after < last_seq:
        rows, old = context.store.transact(READ, page)
        if not rows:
            return
        after = rows[-1]["seq"]
        yield sum(row["stage"] in CLOSED for row in rows), old


def _light_batches(rows: list[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    weight = 0
    for row in rows:
        batch.append(row)
        weight += row["events"] + int(row["bytes"] or 0) // _BYTES_PER_EVENT
        if weight >= _BATCH_WEIGHT:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def _remove(view: View, surveyed: list[Row]) -> list[Row]:
    """Deletes and returns the threads that were neither changed nor needed again since the survey."""
    by_seq = {row["seq"]: row for row in surveyed}
    now = view.all_in(
        f"SELECT t.seq, t.stage, t.last_event_id, {_KEPT_FOR} AS kept_for "
        "FROM threads t WHERE t.seq IN ({})",
        list(by_seq),
    )
    going = [
        {**by_seq[row["seq"]], **row}
        for row in now
        if not row["kept_for"] and row["last_event_id"] == by_seq[row["seq"]]["last_event_id"]
    ]
    if going:
        _delete(view, [row["thread_id"] for row in going])
        statuses = Counter(row["stage"] for row in going)
        latest = max(view.tx.state["pruned_through"], *(row["last_event_id"] for row in going))
        counts = "".join(f", {status} = {status} - ?" for status in CLOSED)
        view.tx.run(
            f"UPDATE inbox_state SET pruned_through = ?{counts}",
            (latest, *(statuses[each] for each in CLOSED)),
        )
    return going


def _delete(view: View, ids: Sequence[str]) -> None:
    run, listed = view.tx.run, f"IN ({marks(ids)})"
    # A sum, not a condition, so that no planner is drawn to an index over everyone's unread mail.
    for row in view.all(
        f"SELECT to_agent, SUM(unread) AS unread FROM messages WHERE thread_id {listed} GROUP BY to_agent",
        ids,
    ):
        if row["unread"]:
            run(
                "UPDATE recipients SET unread = unread - ? WHERE kind = 'agent' AND name = ?",
                (row["unread"], row["to_agent"]),
            )
    artifacts = view.all(
        "SELECT a.event_id, a.sha256 FROM messages m JOIN artifacts a ON a.event_id = m.event_id "
        f"WHERE m.thread_id {listed}",
        ids,
    )
    dependents = view.all(f"SELECT DISTINCT thread_id FROM dependencies WHERE depends_on {listed}", ids)
    for batch in batches(list({row["event_id"] for row in artifacts})):
        run(f"DELETE FROM artifacts WHERE event_id IN ({marks(batch)})", batch)
    for batch in batches(list({row["sha256"] for row in artifacts} - {None})):
        run(
            f"DELETE FROM blobs WHERE sha256 IN ({marks(batch)}) "
            "AND NOT EXISTS (SELECT 1 FROM artifacts a WHERE a.sha256 = blobs.sha256)",
            batch,
        )
    run(f"DELETE FROM dependencies WHERE depends_on {listed}", ids)
    run(_REMEMBER_DONE.format(listed), ids)
    for statement in _ORPHANS:
        run(statement.format(listed), [*ids, *ids])
    for table in _TABLES_BY_THREAD:
        run(f"DELETE FROM {table} WHERE thread_id {listed}", ids)
    # Closed threads that stay lose the pruned ones from their `depends_on`.
    for batch in batches(list({row["thread_id"] for row in dependents}.difference(ids))):
        run(f"{_RECOUNT} WHERE thread_id IN ({marks(batch)})", batch)

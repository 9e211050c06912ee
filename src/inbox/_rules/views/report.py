"""`report`: what finished, what failed, what needs a person, and what it all cost."""

from __future__ import annotations

from inbox._core import findings, transitions
from inbox._core.rows import OPEN_STAGES, from_json, status_of, timestamp
from inbox._core.tasks import HELD_BACK, IS_TASK, SUPERSEDED, WITHDRAWN, run_of, wholes_of
from inbox._core.view import marks
from inbox._input import duration, values
from inbox._model import CLOSED, DEFAULT_LIST_LIMIT, STATUSES, Changes
from inbox._results import Ending, PullRequest, ReportResult
from inbox._rules.code.usage import total
from inbox._rules.code.verdict import verdict_of
from inbox._rules.views.needs import Finder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.view import View
    from inbox._store import Row

# A landed task counts only the checks of merged code, since its latest hand-in.
_PASSED = """SELECT k.thread_id, c.command FROM checked k JOIN checks c ON c.check_id = k.check_id
    JOIN threads t ON t.thread_id = k.thread_id
    JOIN events e ON e.event_id = COALESCE(t.handin_event_id, t.claim_event_id)
    WHERE k.thread_id IN ({}) AND c.verdict = 'passed' AND (c.kind IN ('land', 'own', 'work'))
    AND (t.landed_commit IS NULL OR c.created_at >= e.created_at) ORDER BY c.created_at"""
# The reverts that have left some of their task on the branch.
_INCOMPLETE = """SELECT t.* FROM findings f JOIN threads t ON t.thread_id = f.thread_id
    JOIN tasks k ON k.thread_id = t.thread_id JOIN threads o ON o.thread_id = k.parent_id
    WHERE f.kind = 'not_undone' AND k.role = 'revert' AND t.stage = 'done'
    AND o.result_event_id < t.seq AND f.git_commit = t.pinned_commit"""


def report(
    context: Context, *, run: str | None = None, since: str | None = None, limit: int = DEFAULT_LIST_LIMIT
) -> ReportResult:
    """How the work stands, and its usage. `since`, such as "12h", leaves out what was over before then."""
    run, limit = values.optional_label(run, "run"), values.count(limit, "limit")
    span = None if since is None else duration.microseconds(since, "since")

    def look(view: View) -> ReportResult:
        if run is not None:
            transitions.require_run(view, run)
        start = 0 if span is None else max(view.now - span, 0)
        in_run, given = ("1 = 1", []) if run is None else ("t.run_id = ?", [run])
        counts, last_change = dict.fromkeys(STATUSES, 0), 0
        for row in view.all(
            f"SELECT stage, COUNT(CASE WHEN {IS_TASK} THEN 1 END) AS n, MAX(updated_at) AS latest "
            f"FROM threads t WHERE {in_run} "
            f"AND (updated_at >= ? OR stage IN ({marks(OPEN_STAGES)})) GROUP BY stage",
            (*given, start, *OPEN_STAGES),
        ):
            counts[status_of(row["stage"])] += row["n"]
            last_change = max(last_change, row["latest"])
        recent = f"{in_run} AND a.updated_at >= ?"
        first_start = view.all(
            "SELECT MIN(a.started_at) AS first FROM threads t JOIN attempts a ON a.thread_id = t.thread_id "
            f"WHERE {recent}",
            (*given, start),
        )[0]["first"]
        closed = f"{in_run} AND t.updated_at >= ? AND t.stage = ?"
        finder = Finder(view, run, limit + 1)
        groups = [[item for item in group if item.reason != "failed"] for group in finder.groups()]
        # Not only those of the threads that are listed: a long run must not push one out of sight.
        noted = view.all(
            "SELECT DISTINCT t.thread_id FROM findings f JOIN threads t ON t.thread_id = f.thread_id "
            f"WHERE {in_run} AND t.stage <> 'cancelled' AND (t.updated_at >= ? OR t.result_event_id IS NULL)",
            (*given, start),
        )
        found = findings.standing(view, [row["thread_id"] for row in noted])
        withdrawn = _endings(view, f"{closed} AND {HELD_BACK}", [*given, start, "cancelled"], limit + 1)
        result = ReportResult(
            run_id=run,
            since=None if span is None else timestamp(start),
            counts=counts,
            usage=total(view, recent, (*given, start)),
            elapsed_seconds=round(max(last_change - (first_start or last_change), 0) / 1e6, 3),
            done=_endings(view, f"{closed} AND {IS_TASK}", [*given, start, "done"], limit),
            failed=_endings(view, f"{closed} AND NOT {SUPERSEDED}", [*given, start, "failed"], limit),
            withdrawn=withdrawn[-limit:],
            cancelled=_endings(view, f"{closed} AND {IS_TASK}", [*given, start, "cancelled"], limit),
            attention=[item for group in groups for item in group[:limit]],
            pauses=finder.pauses(),
            findings=found[:limit],
            more=max(*(counts[x] for x in CLOSED), len(found), len(withdrawn), *map(len, groups)) > limit,
        )
        if own := run_of(view, run or _only_run(view, start)):
            _add_run(view, own, result)
        return result

    return context.read(look)


def _only_run(view: View, start: int) -> str | None:
    """The run that a report of everything is about, if there is just one, or else the latest with a goal."""
    rows = view.all(
        "SELECT name, goal FROM runs WHERE state <> 'planned' AND updated_at >= ? ORDER BY updated_at DESC",
        (start,),
    )
    return next((row["name"] for row in rows if row["goal"] or len(rows) == 1), None)


def _add_run(view: View, run: Row, result: ReportResult) -> None:
    if run["goal"]:
        result.goal = run["goal"]
    if verdict := verdict_of(view, run["name"]):
        result.verdict = verdict
    if run["request_number"]:
        result.pull_request = PullRequest(**{x: run[f"request_{x}"] for x in ("number", "url", "state")})


def _endings(view: View, where: str, given: list[object], limit: int) -> list[Ending]:
    """The latest `limit`, oldest first."""
    query = f"SELECT * FROM threads t WHERE {where} ORDER BY last_event_id DESC LIMIT ?"
    threads = view.threads(query, (*given, limit))[::-1]
    rows = view.all_in(
        "SELECT thread_id, summary, changes, git_branch FROM messages WHERE event_id IN ({})",
        [thread.result_event_id for thread in threads],
    )
    results = {row["thread_id"]: row for row in rows}
    ids = [thread.thread_id for thread in threads]
    query = f"SELECT thread_id FROM threads t WHERE thread_id IN ({{}}) AND {WITHDRAWN}"
    reverted = {row["thread_id"] for row in view.all_in(query, ids)}
    incomplete = view.threads(_INCOMPLETE, ()) if reverted else []
    remaining = {task.thread_id for each in incomplete for task in wholes_of(view, each)}
    passed: dict[str, dict[str, None]] = {each: {} for each in ids}
    for row in view.all_in(_PASSED, ids):
        passed[row["thread_id"]][row["command"]] = None
    return [
        Ending(
            thread=thread,
            summary=(result := results[thread.thread_id])["summary"],
            changes=Changes(**from_json(result["changes"])) if result["changes"] else None,
            branch=None if thread.landed_commit else result["git_branch"],
            checks=list(passed[thread.thread_id]) if thread.status == "done" else [],
            reverted=thread.thread_id in reverted and thread.status == "done",
            remains=thread.thread_id in remaining,
        )
        for thread in view.records(threads)
    ]

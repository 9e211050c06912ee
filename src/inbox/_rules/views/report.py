"""`report`: what finished, what failed, what needs a person, and what it all cost."""

from __future__ import annotations

from inbox._core import pauses, transitions
from inbox._core.rows import OPEN_STAGES, from_json, status_of, timestamp
from inbox._core.tasks import run_of
from inbox._core.view import marks
from inbox._input import duration, values
from inbox._model import DEFAULT_LIST_LIMIT, STATUSES, Changes
from inbox._results import Ending, PullRequest, ReportResult
from inbox._rules.code.usage import total
from inbox._rules.views.attention import Attending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.view import View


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
            f"SELECT stage, COUNT(*) AS n, MAX(updated_at) AS latest FROM threads t WHERE {in_run} "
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
        groups = [
            [item for item in group if item.reason != "failed"]
            for group in Attending(view, run, limit + 1).groups()
        ]
        result = ReportResult(
            run_id=run,
            since=None if span is None else timestamp(start),
            counts=counts,
            usage=total(view, recent, (*given, start)),
            elapsed_seconds=round(max(last_change - (first_start or last_change), 0) / 1e6, 3),
            done=_endings(view, closed, [*given, start, "done"], limit),
            failed=_endings(view, closed, [*given, start, "failed"], limit),
            attention=[item for group in groups for item in group[:limit]],
            pauses=pauses.active(view),
            more=max(counts["done"], counts["failed"], *map(len, groups)) > limit,
        )
        if (own := run_of(view, run)) and own["request_number"]:
            result.pull_request = PullRequest(**{x: own[f"request_{x}"] for x in ("number", "url", "state")})
        return result

    return context.read(look)


def _endings(view: View, where: str, given: list[object], limit: int) -> list[Ending]:
    """The latest `limit`, oldest first."""
    query = f"SELECT * FROM threads t WHERE {where} ORDER BY last_event_id DESC LIMIT ?"
    threads = view.threads(query, (*given, limit))[::-1]
    rows = view.all_in(
        "SELECT thread_id, summary, changes FROM messages WHERE event_id IN ({})",
        [thread.result_event_id for thread in threads],
    )
    results = {row["thread_id"]: row for row in rows}
    return [
        Ending(
            thread=thread,
            summary=(result := results[thread.thread_id])["summary"],
            changes=Changes(**from_json(result["changes"])) if result["changes"] else None,
        )
        for thread in view.records(threads)
    ]

"""Whether a run has met its goal, as its latest verifier found."""

from __future__ import annotations

from inbox._core.idempotency import fingerprint
from inbox._core.rows import from_json
from inbox._core.tasks import WITHDRAWN, run_of
from inbox._core.view import View
from inbox._results import Criterion, Verdict

# The types of the event that comes just before a verifier's result. A plain `done` has none.
MET, UNMET = "met", "unmet"
_MOST_TASKS_AS_CRITERIA = 50
_OWN_TASKS = f"""SELECT t.subject FROM threads t LEFT JOIN tasks k ON k.thread_id = t.thread_id
    WHERE t.run_id = ? AND COALESCE(k.role, 'work') = 'work' AND k.parent_id IS NULL AND NOT {WITHDRAWN}
    ORDER BY t.seq LIMIT ?"""
_LATEST = f"""SELECT t.thread_id, t.claim_event_id, k.digest, e.type, m.summary, m.payload, m.git_commit
    FROM threads t JOIN tasks k ON k.thread_id = t.thread_id
    JOIN events e ON e.event_id = t.result_event_id - 1 JOIN messages m ON m.event_id = t.result_event_id
    WHERE t.run_id = ? AND k.role = 'verify' AND e.thread_id = t.thread_id AND e.type IN ('{MET}', '{UNMET}')
    ORDER BY t.result_event_id DESC LIMIT 1"""
_LANDED_SINCE = """SELECT 1 AS found FROM threads t JOIN events e ON e.thread_id = t.thread_id
    WHERE t.run_id = ? AND t.last_event_id > ? AND e.event_id > ? AND e.type = 'landed' LIMIT 1"""


def criteria_of(view: View, run: str) -> list[str]:
    """What a run is verified against. Without criteria of its own, its tasks are."""
    if own := (run_of(view, run) or {}).get("criteria"):
        return str(own).split("\n")
    rows = view.all(_OWN_TASKS, (run, _MOST_TASKS_AS_CRITERIA + 1))
    if len(rows) > _MOST_TASKS_AS_CRITERIA:
        return ["Every task of the run is done as its words ask"]
    return [" ".join(row["subject"].split()) for row in rows]


def question_digest(view: View, run: str) -> str:
    """Of what a verifier is asked. A verdict holds for no other goal and no other criteria."""
    return fingerprint([(run_of(view, run) or {}).get("goal"), criteria_of(view, run)])[:16]


def verdict_of(view: View, run: str) -> Verdict | None:
    """The latest verdict on the run, if there has been one."""
    if (row := view.one(_LATEST, (run,))) is None:
        return None
    # The verifier's clone was made after its claim, so it held all that had landed by then.
    has_moved = view.one(_LANDED_SINCE, (run, row["claim_event_id"], row["claim_event_id"]))
    return Verdict(
        thread_id=row["thread_id"],
        goal=(run_of(view, run) or {}).get("goal"),
        commit=row["git_commit"],
        met=row["type"] == MET,
        void=bool(has_moved) or row["digest"] != question_digest(view, run),
        summary=row["summary"],
        criteria=[Criterion(**each) for each in from_json(row["payload"])["criteria"]],
    )

"""Each branch's landing queue, with what is on its way there and what came back."""

from __future__ import annotations

from inbox._core.context import Context
from inbox._core.rows import OPEN_STAGES, ThreadRow, event_record
from inbox._core.view import View, marks
from inbox._input import values
from inbox._model import Event, Record, Thread
from inbox._rules.code.land_queue import in_turn
from inbox._rules.views.history import LANDING_RETURNS, Related, related
from inbox._rules.views.hold_ups import shown

_MOST_LANDED = 8
_NOT_LANDED = (*OPEN_STAGES, "failed")


class Returned(Record):
    """A thread that the lander sent back, and that has not been handed in since."""

    thread: Thread
    event: Event


class Landing(Record):
    """`queue` is in the order of landing. `coming` has the other open threads, and `landed` the latest."""

    branch: str
    queue: Related
    returned: list[Returned]
    coming: Related
    landed: Related


def landings(context: Context, limit: int, offset: int = 0) -> list[Landing]:
    """List the branches on which threads land, the most recently active first."""
    page = (values.count(limit, "limit"), values.count(offset, "offset", 0))
    query = (
        "SELECT land_branch FROM threads WHERE land_branch IS NOT NULL GROUP BY land_branch "
        "ORDER BY MAX(last_event_id) DESC LIMIT ? OFFSET ?"
    )
    return context.read(lambda view: [_landing(view, row["land_branch"]) for row in view.all(query, page)])


def _landing(view: View, branch: str) -> Landing:
    others = view.threads(
        f"SELECT * FROM threads WHERE land_branch = ? AND stage IN ({marks(_NOT_LANDED)}) "
        "AND step <> 'land' ORDER BY step, seq",
        (branch, *_NOT_LANDED),
    )
    returned = _returned(view, [each for each in others if each.step == "work" and each.handin_event_id])
    apart = {each.thread.thread_id for each in returned}
    landed = "FROM threads WHERE land_branch = ? AND stage = 'done' AND landed_commit IS NOT NULL"
    latest = view.threads(f"SELECT * {landed} ORDER BY last_event_id DESC LIMIT ?", (branch, _MOST_LANDED))
    return Landing(
        branch=branch,
        queue=related(view, in_turn(view, branch)),
        returned=returned,
        coming=related(
            view, [each for each in others if each.thread_id not in apart and each.stage != "failed"]
        ),
        landed=Related(
            threads=view.records(latest),
            count=view.all(f"SELECT COUNT(*) AS threads {landed}", (branch,))[0]["threads"],
        ),
    )


def _returned(view: View, threads: list[ThreadRow]) -> list[Returned]:
    rows = view.all_in(
        "SELECT e.* FROM threads t JOIN events e ON e.thread_id = t.thread_id "
        "WHERE t.thread_id IN ({}) AND e.event_id > t.handin_event_id",
        [each.thread_id for each in threads],
    )
    return [
        Returned(thread=shown(view, [view.thread(row["thread_id"])])[0], event=event_record(row))
        for row in sorted(rows, key=lambda row: -row["event_id"])
        if row["type"] in LANDING_RETURNS
    ]

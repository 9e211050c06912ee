"""Why a thread that looks ready, or in hand, does not go on."""

from __future__ import annotations

from collections.abc import Sequence

from inbox._core import pauses, presence
from inbox._core.rows import ThreadRow
from inbox._core.view import View
from inbox._model import Thread


def shown(view: View, threads: Sequence[ThreadRow]) -> list[Thread]:
    """Return records for the board, whose `not_ready` may also be `paused`, `unserved` or `runner_gone`."""
    records = view.records(threads)
    waiting = [each for each in records if _waits_for_a_worker(each)]
    paused, served = (pauses.held_queues(view), presence.served_pools(view)) if waiting else (set(), set())
    for record in waiting:
        if (record.pool or record.assigned_to) in paused:
            record.not_ready = "paused"
        elif record.pool and record.pool not in served:
            record.not_ready = "unserved"
    for record, thread in zip(records, threads, strict=True):
        if presence.has_lost_its_runner(view, thread):
            record.not_ready = "runner_gone"
    return records


def _waits_for_a_worker(thread: Thread) -> bool:
    return thread.status == "pending" and not thread.not_ready and thread.step != "land"

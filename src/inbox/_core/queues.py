"""An agent's and its pools' queues: what it may take next, and whether more can still come."""

from __future__ import annotations

from inbox._core.change import PATHS_TOPIC, queue_topic
from inbox._core.rows import queue_name
from inbox._model import HELD, PRIORITIES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._store import Query

# A waiting worker says so again within this time, so that a killed one soon stops showing as waiting.
CHECK_IN_SECONDS = 120
_PAGE = 200
_COLUMNS = {"agent": "assigned_to", "pool": "pool"}
# Nobody reviews their own work. The values are the agent's name and its queue's.
_MAY_TAKE = "CASE WHEN step = 'review' THEN author <> ? ELSE COALESCE(review_queue, '') <> ? END"
_NOT_PAUSED = "NOT EXISTS (SELECT 1 FROM pauses WHERE scope = 'pool' AND name = ?)"


class Queues:
    def __init__(self, agent: str, pools: list[str]) -> None:
        self.agent, self.pools = agent, pools
        self.names = [("agent", agent), *(("pool", name) for name in pools)]

    def topics(self) -> list[str]:
        return [*(queue_topic(*queue) for queue in self.names), PATHS_TOPIC]

    def _ready_in(self, kind: str, name: str) -> tuple[str, list[str]]:
        where = f"stage = 'ready' AND {_COLUMNS[kind]} = ? AND {_MAY_TAKE}"
        given = [name, self.agent, queue_name(self.agent, None)]
        return (f"{where} AND {_NOT_PAUSED}", [*given, name]) if kind == "pool" else (where, given)

    def heads_query(self) -> Query:
        """The first ready thread of each queue, whatever its paths."""
        conditions = [self._ready_in(*queue) for queue in self.names]
        heads = " UNION ALL ".join(
            f"SELECT * FROM (SELECT * FROM threads WHERE {where} ORDER BY priority DESC, seq LIMIT 1) AS head"
            for where, _ in conditions
        )
        return heads, [value for _, given in conditions for value in given]

    def next_ready(self, view: View) -> ThreadRow | None:
        """The thread that a claim takes: the highest priority, then the oldest."""
        found = []
        for head in view.threads(*self.heads_query()):
            if not view.in_way_of(head):
                found.append(head)
            elif later := self._first_free(view, head):
                found.append(later)
        return min(found, key=lambda thread: (-thread.priority, thread.seq), default=None)

    def _first_free(self, view: View, head: ThreadRow) -> ThreadRow | None:
        """The first thread in the same queue whose paths nobody holds."""
        queue = ("pool", head.pool) if head.pool else ("agent", self.agent)
        where, given = self._ready_in(*queue)
        query = (
            "SELECT seq, thread_id, step, paths, holds_paths, turn_files, holds_turn FROM threads "
            f"WHERE {where} AND priority = ? AND seq > ? ORDER BY priority DESC, seq LIMIT {_PAGE}"
        )
        for priority in reversed(range(len(PRIORITIES))):
            after = 0
            while rows := view.all(query, (*given, priority, after)):
                for row in rows:
                    if not view.path_holders().in_way_of(row):
                        return view.thread(row["thread_id"])
                after = rows[-1]["seq"]
        return None

    def is_dismissed(self, view: View) -> bool:
        """Whether the agent, or each of its pools, was dismissed and has nothing left that may yet start."""

        def dismissed(kind: str, name: str) -> bool:
            row = view.recipient(kind, name)
            return bool(row and row["dismissed"]) and not _expects_work(view, kind, name)

        if dismissed("agent", self.agent):
            return True
        pools_dismissed = bool(self.pools) and all(dismissed("pool", pool) for pool in self.pools)
        return pools_dismissed and not _expects_work(view, "agent", self.agent)

    def is_idle(self, view: View) -> bool:
        """Whether no open thread can still reach these queues. What others hold may come back."""
        return not any(
            _expects_work(view, *queue) or any_in_stage(view, *queue, *HELD) for queue in self.names
        )

    def check_in(self, change: Change, waits_seconds: float = 0) -> None:
        """Record that the agent takes work from these pools, which makes their names known."""
        tally = change.see_agent()
        tally.pools = ",".join(self.pools)
        tally.waiting_until = change.now + round(min(waits_seconds, CHECK_IN_SECONDS) * 1_000_000)
        for pool in self.pools if waits_seconds else ():
            change.tally("pool", pool).seen = True


def any_in_stage(view: View, kind: str, name: str, *stages: str) -> bool:
    return _any(view, _COLUMNS[kind], name, stages)


def _any(view: View, column: str, value: str, stages: tuple[str, ...]) -> bool:
    # One look for each stage, since each is a range of the index.
    look = f"SELECT * FROM (SELECT 1 AS found FROM threads WHERE {column} = ? AND stage = ? LIMIT 1) AS first"
    given = [each for stage in stages for each in (value, stage)]
    return bool(view.all(" UNION ALL ".join([look] * len(stages)), given))


def _expects_work(view: View, kind: str, name: str) -> bool:
    """A thread with steps can reach its worker's and its reviewer's queue for as long as it is open."""
    return any_in_stage(view, kind, name, "ready", "waiting") or any(
        _any(view, column, f"{kind}:{name}", ("ready", "waiting", *HELD))
        for column in ("work_queue", "review_queue")
    )

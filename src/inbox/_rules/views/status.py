"""`status`: the whole team at a glance, and what the caller should do next."""

from __future__ import annotations

from inbox._core.mail import own_counts
from inbox._core.queues import Queues, any_in_stage
from inbox._core.rows import OPEN_STAGES, status_of, timestamp
from inbox._core.transitions import require_run
from inbox._core.view import marks
from inbox._input import values
from inbox._model import CLOSED, DEFAULT_LIMIT, HELD, STATUSES
from inbox._results import Agent, StatusResult
from inbox._rules.mail.list import in_stages, latest
from inbox._rules.views.needs import Finder, quiet_leaders
from inbox._wording import TEXT, from_parts, step

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._store import Row
    from inbox._wording import Part

_MOST_IDLE_AGENTS = 200
_LANDER_PATIENCE = 10 * 1_000_000  # microseconds


def status(context: Context, *, run: str | None = None, limit: int = DEFAULT_LIMIT) -> StatusResult:
    """Counts, agents and what needs attention: up to `limit` items of each sort, of `run` if given."""
    limit, run = values.count(limit, "limit"), values.optional_label(run, "run")

    def look(view: View) -> StatusResult:
        if run is not None:
            require_run(view, run)
        held = in_stages(view, HELD)
        finder = Finder(view, run, limit + 1)
        groups = finder.groups()
        attention = [item for group in groups for item in group[:limit]]
        result = StatusResult(
            counts=_counts(view, run),
            agents=_agents(view, held, max(limit, _MOST_IDLE_AGENTS)),
            attention=sorted(
                attention, key=lambda item: view.agent is not None and item.to_agent != view.agent
            ),
            more=any(len(group) > limit for group in groups),
        )
        if steps := _step_counts(view, run):
            result.steps = steps
        if paused := finder.pauses():
            result.pauses = paused
        if quiet := quiet_leaders(view, attention):
            result.quiet_leaders = quiet
        if view.agent:
            mine = [thread for thread in held if thread.assigned_to == view.agent]
            own = own_counts(view)
            result.holding, result.unread = view.records(mine), own["unread"]
            result.next = from_parts([_next_step(view, view.agent, mine, own, result)])
        return result

    return context.read(look)


def _counts(view: View, run: str | None) -> dict[str, int]:
    if run is None:
        return {each: view.tx.state[each] for each in STATUSES}
    counts = dict.fromkeys(STATUSES, 0)
    for row in view.all("SELECT stage, COUNT(*) AS n FROM threads WHERE run_id = ? GROUP BY stage", (run,)):
        counts[status_of(row["stage"])] += row["n"]
    return counts


def _step_counts(view: View, run: str | None) -> dict[str, int]:
    """How many open threads are at review and at landing."""
    rows = view.all(
        "SELECT step, COUNT(*) AS n FROM threads WHERE step <> 'work' AND step IN ('review', 'land') "
        f"AND stage IN ({marks(OPEN_STAGES)}) AND ? IN ('', run_id) GROUP BY step",
        (*OPEN_STAGES, run or ""),
    )
    return {row["step"]: row["n"] for row in rows}


def _agents(view: View, held: list[ThreadRow], most_idle: int) -> list[Agent]:
    holdings: dict[str, list[str]] = {}
    for thread in held:
        holdings.setdefault(thread.assigned_to or "", []).append(thread.thread_id)
    query = "SELECT * FROM recipients WHERE kind = 'agent'"
    rows = view.all(f"{query} ORDER BY COALESCE(last_seen, 0) DESC, name LIMIT ?", (most_idle,))
    rows += view.all_in(query + " AND name IN ({})", list(holdings.keys() - {row["name"] for row in rows}))
    dismissed_pools = {
        row["name"] for row in view.all("SELECT name FROM recipients WHERE kind = 'pool' AND dismissed = 1")
    }
    return [_agent(view, row, holdings.get(row["name"], []), dismissed_pools) for row in rows]


def _agent(view: View, row: Row, holding: list[str], dismissed_pools: set[str]) -> Agent:
    last_seen = timestamp(row["last_seen"]) if row["last_seen"] else None
    agent = Agent(agent=row["name"], last_seen=last_seen, holding=holding)
    if row["pools"]:
        agent.pools = row["pools"].split(",")
    if row["dismissed"] or (agent.pools and dismissed_pools.issuperset(agent.pools)):
        agent.dismissed = True
    elif (row["waiting_until"] or 0) > view.now:
        agent.waiting = True
    return agent


def _next_step(view: View, agent: str, held: list[ThreadRow], own: Row, status: StatusResult) -> Part:
    ready = None if held else Queues(agent, []).next_ready(view)
    if ready and ready.created_by != agent:
        return step("claim")
    if own["unread"]:
        return step("read")
    for item in (item for item in status.attention if item.to_agent == agent != item.agent):
        if item.reason == "question":
            return step("reply", thread=item.thread_id, summary=TEXT)
        if item.reason == "review":
            return step("claim", thread=item.thread_id)
    if ready:
        return step("claim")
    for thread in sorted(held, key=lambda thread: thread.paused):
        # A lease is paused again by waiting on after the answer was read.
        awaits = thread.paused and view.heads("event_id = ? AND awaited = 1", (thread.question_event_id,))
        return step("wait-reply" if awaits else "show", thread=thread.thread_id)
    for item in status.attention:
        if item.reason == "lapsed" and item.agent == agent:
            return step("claim", thread=item.thread_id)
        if item.reason == "cannot_start" and item.to_agent == agent:
            return step("show", thread=item.thread_id)
    if status.steps and not status.pauses and (branch := _without_lander(view, agent)):
        return step("land", branch=branch, check=TEXT)
    if own["open_threads"] and not any_in_stage(view, "agent", agent, "waiting", "ready"):
        return step("read", wait=True)
    finished = latest(view, [("assigned_to = ? AND stage = ?", (agent, stage)) for stage in CLOSED], 1)
    pools = own["pools"].split(",") if own.get("pools") else [each.pool for each in finished if each.pool]
    if not own["open_threads"]:
        if view.one("SELECT 1 AS found FROM threads WHERE created_by = ? LIMIT 1", (agent,)):
            return step("list")
        if status.quiet_leaders and not finished and own.get("pools") is None:
            return step("adopt", from_leader=status.quiet_leaders[0])
    # The claim itself says so if the agent was dismissed.
    return step("claim", pool=pools, wait=True)


def _without_lander(view: View, agent: str) -> str | None:
    """A branch on which the agent's threads wait to land, though a lander would have taken them by now."""
    waiting = view.one(
        "SELECT land_branch FROM threads t WHERE step <> 'work' AND step = 'land' AND stage = 'ready' "
        "AND created_by || '' = ? AND updated_at < ? AND NOT EXISTS (SELECT 1 FROM threads o WHERE "
        f"o.land_branch = t.land_branch AND o.stage IN ({marks(HELD)}) AND o.step = 'land') LIMIT 1",
        (agent, view.now - _LANDER_PATIENCE, *HELD),
    )
    return waiting["land_branch"] if waiting else None

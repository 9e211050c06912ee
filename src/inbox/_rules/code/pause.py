"""`pause` and `resume`, and the pauses that a runner reports of itself."""

from __future__ import annotations

from inbox._core import pauses, transitions
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._results import PauseResult
from inbox._wording import option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._input.values import Many

BY_HAND = "manual"
RUNNER_REASONS = ("outage", "budget")
_LONGEST_SECONDS = 366 * 86400


def _pools(pool: Many) -> list[str]:
    if names := values.names(pool, "pool"):
        return names
    raise InvalidInput("no pool was named", f"Pass {option('pool', 'NAME')}.")


def pause(context: Context, *, pool: Many, reason: str | None = None) -> PauseResult:
    """Hold a pool's claims until `resume`. Work that has started goes on."""
    pools = _pools(pool)
    why = "" if reason is None else f": {values.text(reason, 'reason')}"

    def hold(change: Change) -> PauseResult:
        for name in pools:
            transitions.warn_if_unknown(change, "pool", name)
        changed = [
            name
            for name in pools
            if pauses.begin(change, "pool", name, BY_HAND, f"{change.agent} paused the pool {name}{why}")
        ]
        return PauseResult(pools=pools, changed=changed, pauses=pauses.active(change))

    return context.write(hold)


def resume(context: Context, *, pool: Many) -> PauseResult:
    """Let a paused pool's threads be claimed again. Its runners that wait out an outage try at once."""
    pools = _pools(pool)

    def let_go(change: Change) -> PauseResult:
        standing, changed = pauses.active(change), []
        for name in pools:
            # A spent budget stays spent.
            held = [
                each
                for each in standing
                if each.scope != "branch" and each.reason != "budget" and name in each.name.split(",")
            ]
            for each in held:
                pauses.end(change, each.scope, each.name, each.reason)
            if held:
                changed.append(name)
            else:
                transitions.warn_if_unknown(change, "pool", name)
        return PauseResult(pools=pools, changed=changed, pauses=pauses.active(change))

    return context.write(let_go)


def runner_name(agent: str, pools: list[str]) -> str:
    """The name of a runner's pauses. A pool's runners share it, so a restart tells no leader again."""
    return ",".join(sorted(pools)) or agent


def pause_runner(
    context: Context, pools: list[str], reason: str, summary: str, seconds: float | None = None
) -> None:
    """Show in `status` why the caller takes no work and for how long, and tell the leaders once."""
    agent, pools = context.named(), values.names(pools, "pool")
    reason, summary = values.choice(reason, "reason", RUNNER_REASONS), values.text(summary, "summary")
    length = None if seconds is None else round(min(values.timeout(seconds), _LONGEST_SECONDS) * 1e6)

    def report(change: Change) -> None:
        ends_at = None if length is None else change.now + length
        held_up = _one_thread_of_each_leader(change, agent, pools)
        # A budget that ran out with the last piece of work holds up nothing.
        if held_up or reason != "budget":
            pauses.begin(change, "runner", runner_name(agent, pools), reason, summary, ends_at, held_up)

    context.write(report)


def resume_runner(context: Context, pools: list[str], reason: str, only_if_overdue: bool = False) -> None:
    name = runner_name(context.named(), values.names(pools, "pool"))
    reason = values.choice(reason, "reason", RUNNER_REASONS)

    def end(change: Change) -> None:
        query = "SELECT 1 AS found FROM pauses WHERE scope = 'runner' AND name = ? AND ends_at > ?"
        if not (only_if_overdue and change.one(query, (name, change.now))):
            pauses.end(change, "runner", name, reason)

    context.write(end)


def _one_thread_of_each_leader(view: View, agent: str, pools: list[str]) -> list[ThreadRow]:
    return [
        thread
        for column, name in [("assigned_to", agent), *(("pool", name) for name in pools)]
        for thread in view.threads(
            f"SELECT * FROM threads WHERE seq IN (SELECT MIN(seq) FROM threads WHERE {column} = ? "
            "AND stage IN ('ready', 'waiting') GROUP BY created_by)",
            (name,),
        )
    ]

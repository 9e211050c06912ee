"""Who is still around, as far as check-ins and leases tell. A killed process leaves no word, only silence."""

from __future__ import annotations

from inbox._core.queues import CHECK_IN_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._store import Row

_CHECK_IN = CHECK_IN_SECONDS * 1_000_000


def present(view: View, within: int = _CHECK_IN) -> list[Row]:
    """The `name` and `pools` of those who wait for work, or were seen `within` so many microseconds."""
    return view.all(
        "SELECT name, COALESCE(pools, '') AS pools FROM recipients "
        "WHERE kind = 'agent' AND (last_seen > ? OR waiting_until > ?)",
        (view.now - within, view.now),
    )


def served_pools(view: View, within: int = _CHECK_IN) -> set[str]:
    """The pools that someone who is present claims from, or in which someone is at work."""
    held = view.all(
        "SELECT DISTINCT pool FROM threads WHERE stage IN ('claimed', 'in_progress', 'blocked') "
        "AND pool IS NOT NULL AND (paused = 0 OR by_runner = 0)"
    )
    claimed_from = (pool for agent in present(view, within) for pool in agent["pools"].split(","))
    return {*claimed_from, *(row["pool"] for row in held)}


def has_lost_its_runner(view: View, thread: ThreadRow) -> bool:
    """A question pauses the lease, which then cannot lapse. But a runner that lives goes on renewing it."""
    if not (thread.holder and thread.by_runner and thread.paused):
        return False
    runner = view.recipient("agent", thread.holder)
    seen = (runner["last_seen"] if runner else None) or 0
    killed = (
        "SELECT 1 AS found FROM runs WHERE name = ? AND state = 'running' AND alive_until BETWEEN ? AND ?"
    )
    return seen + (thread.lease_length or 0) < view.now or bool(
        thread.run_id and view.one(killed, (thread.run_id, seen, view.now))
    )

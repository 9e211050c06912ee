"""Whether a run is over, and why."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from inbox._api.records import Group, Progress


def ending(progress: Progress, is_working: bool, spent: Collection[str], gone: Sequence[str]) -> str | None:
    """`spent` has the queues whose budget is spent, and `gone` the reason of each member that has ended.

    An agent whose thread has moved on `is_working` until it has reported what it used.
    """
    live = progress.live
    if not (live or is_working):
        return "done" if progress.counts["done"] == sum(progress.counts.values()) else "stuck"
    if gone:
        return gone[0]
    # What was paid for is still reviewed and landed. Only a red branch waits for work that cannot start.
    red = {pause.name for pause in progress.pauses if pause.scope == "branch" and pause.reason == "red"}

    def goes_on(group: Group) -> bool:
        if group.step == "land":
            return group.land not in red and group.stage != "waiting"  # as one revert does for another
        if group.stage in ("claimed", "in_progress"):
            return True
        return group.step == "review" and group.queue not in spent

    is_over = not (is_working or any(map(goes_on, live))) and any(group.queue in spent for group in live)
    return "budget" if is_over else None

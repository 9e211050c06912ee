"""Pauses: the standing reasons why a pool, a runner or the landing on a branch does not go on.

A pool's pause holds its claims. The other two only report what a runner or a lander is waiting for.
"""

from __future__ import annotations

from inbox._core import presence
from inbox._core.change import queue_topic
from inbox._core.rows import timestamp
from inbox._input.content import note
from inbox._model import SYSTEM
from inbox._results import Pause
from inbox._wording import shell_word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._store import Row

# Woken whenever a pause begins or ends.
TOPIC = "pauses"
_ONE = "scope = ? AND name = ? AND reason = ?"
# A lander that has exited cannot end its pause, so one on a branch counts only while a thread waits to land.
_ACTIVE = """SELECT * FROM pauses WHERE scope <> 'branch' OR EXISTS (
    SELECT 1 FROM threads WHERE step <> 'work' AND step = 'land' AND land_branch || '' = pauses.name
    AND stage IN ('ready', 'claimed', 'in_progress')) ORDER BY since, name"""


def begin(
    change: Change,
    scope: str,
    name: str,
    reason: str,
    summary: str,
    ends_at: int | None = None,
    held_up: Iterable[ThreadRow] = (),
) -> bool:
    """Start a pause, or bring one up to date. True if it is new.

    Only then does each creator of the `held_up` threads get a message, on the first of its threads.
    """
    content, key = note(summary), (scope, name, reason)
    if change.one(f"SELECT 1 AS found FROM pauses WHERE {_ONE}", key):
        change.run(
            f"UPDATE pauses SET summary = ?, ends_at = ? WHERE {_ONE}", (content.summary, ends_at, *key)
        )
        return False
    change.run(
        "INSERT INTO pauses (scope, name, reason, summary, agent, since, ends_at) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        (*key, content.summary, change.agent, change.now, ends_at),
    )
    change.log(None, "paused", content.summary)
    change.tx.topics.add(TOPIC)
    for leader, thread in {each.created_by: each for each in reversed(list(held_up))}.items():
        change.post(thread, "notice", "control", leader, content, SYSTEM)
    return True


def end(change: Change, scope: str, name: str, reason: str | None = None) -> bool:
    """End one pause, or all of that name. False if there was none."""
    where, key = (
        ("scope = ? AND name = ?", [scope, name]) if reason is None else (_ONE, [scope, name, reason])
    )
    if not change.one(f"SELECT 1 AS found FROM pauses WHERE {where}", key):
        return False
    change.run(f"DELETE FROM pauses WHERE {where}", key)
    change.log(None, "unpaused", note(f"The {scope} {name} goes on").summary)
    change.tx.topics.update((TOPIC, queue_topic("pool", name)))
    return True


def abandoned(view: View) -> list[Row]:
    """The outages that no runner is left to wait out. One that was killed could not end its pause."""
    outages = view.all("SELECT * FROM pauses WHERE scope = 'runner' AND reason = 'outage'")
    around = {
        name
        for agent in (presence.present(view) if outages else ())
        for name in (agent["name"], ",".join(sorted(agent["pools"].split(","))))
    }
    return [row for row in outages if around.isdisjoint((row["name"], row["agent"]))]


def held_queues(view: View) -> set[str]:
    """The pools and the agents from whose queues no work is taken because of a pause."""
    return {name for pause in active(view) if pause.scope != "branch" for name in pause.name.split(",")}


def active(view: View) -> list[Pause]:
    """Every pause, the oldest first. `until` is a forecast: a pause lasts until `end` is called."""
    rows = view.all(_ACTIVE)
    over = abandoned(view) if rows else []
    return [
        Pause(
            scope=row["scope"],
            name=row["name"],
            reason=row["reason"],
            summary=row["summary"],
            agent=row["agent"],
            since=timestamp(row["since"]),
            until=timestamp(row["ends_at"]) if row["ends_at"] else None,
            remedy=_remedy(row),
        )
        for row in rows
        if row not in over
    ]


def _remedy(pause: Row) -> str | None:
    serves_pools = pause["name"] != pause["agent"]
    if pause["scope"] == "pool" or (pause["reason"] == "outage" and serves_pools):
        return f"inbox resume --pool {shell_word(pause['name'])}"
    return None

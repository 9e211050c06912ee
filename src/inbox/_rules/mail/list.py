"""Lists of threads. Each reads only the index entries that it returns, however deep the backlog."""

from __future__ import annotations

from inbox._core.cursors import CURSOR
from inbox._core.rows import stages
from inbox._core.view import batches, marks
from inbox._errors import NoMatchingWork
from inbox._input import values
from inbox._model import CLOSED, DEFAULT_LIMIT, DEFAULT_LIST_LIMIT, STATUSES, ThreadsResult
from inbox._wording import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._input.values import Many

    # A condition that one index serves in order of `last_event_id`, with its values.
    Branch = tuple[str, Sequence[object]]

# Up to this many unread messages, it is quicker to start from them than from the agent's threads.
_FEW_UNREAD = 200
# Not EXISTS, which PostgreSQL turns into a join that may start from the messages.
_ON_THREAD = "SELECT 1 FROM messages m WHERE m.thread_id = threads.thread_id"
_HAS_MAIL = f"({_ON_THREAD} AND m.unread = 1 AND COALESCE(m.to_agent, '') = ? LIMIT 1) IS NOT NULL"
_HAS_POOL_MAIL = (
    f"({_ON_THREAD} AND m.event_id > {CURSOR.format('threads.thread_id')} "
    "AND m.from_agent <> ? AND COALESCE(m.to_agent, ?) = ? LIMIT 1) IS NOT NULL"
)


def latest(view: View, branches: Sequence[Branch], limit: int) -> list[ThreadRow]:
    """The most recently changed threads that meet any of the conditions."""
    found = []
    # SQLite allows 500 terms in a compound query.
    for batch in batches(branches):
        merged = " UNION ALL ".join(
            f"SELECT * FROM (SELECT seq, last_event_id FROM threads WHERE {where} "
            "ORDER BY last_event_id DESC LIMIT ?) AS branch"
            for where, _ in batch
        )
        found += view.threads(
            f"SELECT t.* FROM ({merged} ORDER BY last_event_id DESC LIMIT ?) AS page "
            "JOIN threads t ON t.seq = page.seq",
            [*(value for _, branch_values in batch for value in (*branch_values, limit)), limit],
        )
    return _newest_first(found)[:limit]


def _newest_first(threads: list[ThreadRow]) -> list[ThreadRow]:
    return sorted(threads, key=lambda thread: thread.last_event_id, reverse=True)


def fetch(
    context: Context,
    *,
    status: Many = None,
    pool: Many = None,
    unread: bool = False,
    limit: int = DEFAULT_LIMIT,
) -> ThreadsResult:
    """The agent's threads and the unclaimed ones of `pool`. Raises `NoMatchingWork` if there are none."""
    statuses = values.statuses(status, STATUSES if unread else ["pending"])
    wanted = ["ready" if each == "pending" else each for each in statuses]
    pools, limit = values.names(pool, "pool"), values.count(limit, "limit")
    agent = context.named() if unread or not pools else context.agent

    def look(view: View) -> ThreadsResult:
        own: list[Branch] = [("assigned_to = ? AND stage = ?", (agent, stage)) for stage in wanted if agent]
        shared: list[Branch] = [
            ("pool = ? AND stage = ?", (name, "ready")) for name in pools if "ready" in wanted
        ]
        most = limit + 1
        while True:
            found = _with_mail(view, wanted, shared, most) if unread else latest(view, own + shared, most)
            threads = [each for each in found if not view.in_way_of(each)]
            if len(threads) > limit or len(found) < most:
                break
            most *= 4  # too many were passed over for their paths
        return ThreadsResult(threads=view.records(threads[:limit]), more=len(threads) > limit)

    result = context.read(look)
    if not result.threads:
        what = "thread with unread messages" if unread else f"{' or '.join(statuses)} thread"
        whom = " or ".join([*([agent] if agent else []), *(f"the pool {name}" for name in pools)])
        wait = command("read", wait=True) if unread else command("claim", pool=pools, wait=True)
        raise NoMatchingWork(f"no {what} for {whom}", f"Wait for one: {wait}", {"reason": "empty"})
    return result


def _with_mail(view: View, wanted: list[str], pools: list[Branch], limit: int) -> list[ThreadRow]:
    agent = view.agent
    found = latest(
        view, [(f"{where} AND {_HAS_POOL_MAIL}", (*given, *[agent] * 4)) for where, given in pools], limit
    )
    mail = view.all(
        "SELECT thread_id FROM messages WHERE to_agent = ? AND unread = 1 LIMIT ?", (agent, _FEW_UNREAD + 1)
    )
    if len(mail) <= _FEW_UNREAD:
        threads = view.threads_by_id(list({row["thread_id"] for row in mail}))
        return _newest_first(
            found + [each for each in threads if each.assigned_to == agent and each.stage in wanted]
        )
    # Open stages come first and usually fill the page, which spares a walk through the agent's whole past.
    where = f"assigned_to = ? AND stage = ? AND last_event_id > ? AND {_HAS_MAIL}"
    for stage in sorted(wanted, key=CLOSED.__contains__):
        floor = found[limit - 1].last_event_id if len(found) >= limit else 0
        found = _newest_first(found + latest(view, [(where, (agent, stage, floor, agent))], limit))
    return found


def list_threads(
    context: Context,
    *,
    status: Many = None,
    assigned_to: str | None = None,
    created_by: str | None = None,
    pool: Many = None,
    run: str | None = None,
    limit: int = DEFAULT_LIST_LIMIT,
    offset: int = 0,
) -> ThreadsResult:
    """All threads, the most recently changed first."""
    filters = {
        "assigned_to": values.optional_name(assigned_to, "assigned_to"),
        "created_by": values.optional_name(created_by, "created_by"),
        "run_id": values.optional_label(run, "run"),
    }
    limit, offset = values.count(limit, "limit"), values.count(offset, "offset", 0)
    branches: list[Branch] = []
    for stage in stages(values.statuses(status)):
        for name in values.names(pool, "pool") or [""]:
            given = {
                column: value for column, value in {**filters, "pool": name, "stage": stage}.items() if value
            }
            branches.append((" AND ".join(f"{column} = ?" for column in given), list(given.values())))

    def look(view: View) -> ThreadsResult:
        threads = latest(view, branches, offset + limit + 1)[offset:]
        return ThreadsResult(threads=view.records(threads[:limit]), more=len(threads) > limit)

    return context.read(look)


def in_stages(view: View, wanted: Sequence[str]) -> list[ThreadRow]:
    return _newest_first(view.threads(f"SELECT * FROM threads WHERE stage IN ({marks(wanted)})", wanted))

"""What attempts have used: time, tokens and money, added up for threads, runs and budgets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from inbox._core.context import Context
from inbox._core.rows import OPEN_STAGES
from inbox._core.view import View, marks
from inbox._input import values
from inbox._model import Record, Usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._store import Row

_COLUMNS = ("input_tokens", "cached_tokens", "output_tokens", "cost", "milliseconds")
_SUMS = ", ".join(f"CAST(SUM(a.{column}) AS BIGINT) AS {column}" for column in _COLUMNS)


class Spending(Record):
    """What counts against a budget: all of `runs`, and since `since` the queues' threads that have no run."""

    usage: Usage
    runs: list[str]
    since: int | None


def usage_record(row: Row) -> Usage:
    return Usage(
        input_tokens=row["input_tokens"],
        cached_tokens=row["cached_tokens"],
        output_tokens=row["output_tokens"],
        cost_usd=None if row["cost"] is None else row["cost"] / 1e6,
        seconds=(row["milliseconds"] or 0) / 1e3,
    )


def total(view: View, where: str, given: Sequence[Any]) -> Usage:
    """The sum over the attempts `a` of the threads `t` that meet a condition."""
    query = f"SELECT {_SUMS} FROM threads t JOIN attempts a ON a.thread_id = t.thread_id WHERE {where}"
    return usage_record(view.all(query, given)[0])


def spending(context: Context, pools: list[str], runs: list[str], since: int | None) -> Spending:
    """What the open work of the caller's queues has cost. `runs` and `since` come from the last answer."""
    agent, pools = context.named(), values.names(pools, "pool")
    known = {values.label(each, "run") for each in runs}
    starts = [] if since is None else [values.count(since, "since", 0, 2**63 - 1)]
    queues = [
        *(("assigned_to", agent), ("work_queue", f"agent:{agent}"), ("review_queue", f"agent:{agent}")),
        *(("pool", name) for name in pools),
        *((column, f"pool:{name}") for name in pools for column in ("work_queue", "review_queue")),
    ]

    def look(view: View) -> Spending:
        for column, name in queues:
            for row in view.all(
                "SELECT run_id, MIN(seq) AS seq FROM threads "
                f"WHERE {column} = ? AND stage IN ({marks(OPEN_STAGES)}) GROUP BY run_id",
                (name, *OPEN_STAGES),
            ):
                if row["run_id"] is None:
                    starts.append(row["seq"])
                else:
                    known.add(row["run_id"])
        names, first = sorted(known), min(starts, default=None)
        used = total(view, f"t.run_id IN ({marks(names) or 'NULL'})", names)
        if first is not None:
            in_queues = " OR ".join(f"t.{column} = ?" for column, _ in queues)
            where = f"a.event_id > ? AND t.run_id IS NULL AND ({in_queues})"
            used = added(used, total(view, where, [first, *(name for _, name in queues)]))
        return Spending(usage=used, runs=names, since=first)

    return context.read(look)


def added(first: Usage, second: Usage) -> Usage:
    """The sum, in which a field is None only if it is None in both."""
    return Usage(
        **{
            name: one if (other := getattr(second, name)) is None else round((one or 0) + other, 6)
            for name, one in first.to_dict().items()
        }
    )

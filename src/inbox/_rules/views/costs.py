"""What a run or a thread has used, beside the budget that it works under."""

from __future__ import annotations

from inbox._core.view import View
from inbox._model import Record, Usage
from inbox._rules.code.usage import total


class Cost(Record):
    """The budget is that of the runner which did the latest work."""

    usage: Usage
    budget_usd: float | None
    budget_tokens: int | None


def cost(view: View, column: str, value: str) -> Cost | None:
    """Add up the threads that have `value` in `column`. Returns None if no runner has worked on them."""
    latest = view.one(
        "SELECT a.budget_cost, a.budget_tokens FROM threads t JOIN attempts a ON a.thread_id = t.thread_id "
        f"WHERE t.{column} = ? ORDER BY a.step <> 'work', a.event_id DESC LIMIT 1",
        (value,),
    )
    if latest is None:
        return None
    return Cost(
        usage=total(view, f"t.{column} = ?", (value,)),
        budget_usd=None if latest["budget_cost"] is None else latest["budget_cost"] / 1e6,
        budget_tokens=latest["budget_tokens"],
    )

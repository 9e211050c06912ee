"""Following the event log."""

from __future__ import annotations

from inbox._core.rows import event_record
from inbox._core.view import marks
from inbox._core.wait import Wait
from inbox._errors import NoMatchingWork
from inbox._input import values
from inbox._model import DEFAULT_EVENT_LIMIT, DEFAULT_TIMEOUT_SECONDS
from inbox._results import WatchResult
from inbox._rules.mail.wait_reply import LeaseKeeper
from inbox._store import EVERYTHING
from inbox._wording import option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.view import View
    from inbox._input.values import Many

# A message to the agent counts too, so that it sees a thread being taken from it.
_CONCERNS_AGENT = (
    "(t.created_by = ? OR t.assigned_to = ? OR e.agent = ? "
    "OR (SELECT m.to_agent FROM messages m WHERE m.event_id = e.event_id) = ?)"
)


def watch(
    context: Context,
    *,
    after_event: int | None = None,
    thread: str | None = None,
    run: str | None = None,
    status: Many = None,
    all: bool = False,
    limit: int = DEFAULT_EVENT_LIMIT,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
) -> WatchResult:
    """Sleep until there are matching events. With an agent, only those of its threads, unless `all`."""
    after, limit = values.event_cursor(after_event), values.count(limit, "limit")
    thread_id, run = values.optional_label(thread, "thread"), values.optional_label(run, "run")
    wait = Wait(context, values.timeout(timeout_seconds))
    keeper = LeaseKeeper(wait)
    topic, conditions, given = EVERYTHING, ["e.event_id > ?"], list[str]()
    only_own = context.agent is not None and not all
    if context.agent and only_own:
        topic, conditions, given = (
            f"party:{context.agent}",
            [*conditions, _CONCERNS_AGENT],
            [context.agent] * 4,
        )
    if status is not None:
        statuses = values.statuses(status)
        conditions, given = [*conditions, f"e.status IN ({marks(statuses)})"], [*given, *statuses]
    if run:
        topic, conditions, given = f"run:{run}", [*conditions, "COALESCE(t.run_id, '') = ?"], [*given, run]
    if thread_id:
        topic, conditions, given = (
            f"thread:{thread_id}",
            [*conditions, "e.thread_id = ?"],
            [*given, thread_id],
        )
    query = (
        "SELECT e.* FROM events e LEFT JOIN threads t ON t.thread_id = e.thread_id "
        f"WHERE {' AND '.join(conditions)} ORDER BY e.event_id LIMIT ?"
    )

    def find(view: View) -> WatchResult | None:
        nonlocal after
        if thread_id:
            keeper.notice(view, view.thread(thread_id))
        if after is not None:
            wait.check_cursor(view, after)
            if after < wait.seen and (rows := view.all(query, (after, *given, limit))):
                return WatchResult(
                    woke=True, events=list(map(event_record, rows)), next_event_id=rows[-1]["event_id"]
                )
        after = wait.seen
        return None

    def look() -> WatchResult | None:
        result = wait.read(find)
        if result is None:
            keeper.keep()
        return result

    def timed_out() -> NoMatchingWork:
        hint = f"Not a failure. To carry on, run it again with {option('after_event', str(wait.seen))}"
        if only_own:
            hint = f"Only the threads of {context.agent} count; {option('all')} shows everyone's. {hint}"
        return wait.empty("timeout", f"no matching event within {wait.seconds:g} s", hint)

    return wait.until([topic], look, timed_out)

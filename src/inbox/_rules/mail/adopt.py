"""`adopt`: taking over as the leader of open threads."""

from __future__ import annotations

from inbox._core import transitions
from inbox._core.cursors import CURSOR, forget_counts, unread_heads
from inbox._core.rows import OPEN_STAGES, queue_name
from inbox._core.steps import call_reviewer
from inbox._core.view import marks
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.content import note
from inbox._results import AdoptResult
from inbox._wording import option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow


def adopt(context: Context, *, run: str | None = None, from_leader: str | None = None) -> AdoptResult:
    """Become the leader of a run's open threads, or of another leader's. Their unread mail follows."""
    agent = context.named()
    filters = {
        "run_id": values.optional_label(run, "run"),
        "created_by": values.optional_name(from_leader, "from_leader"),
    }
    given = {column: value for column, value in filters.items() if value}
    if not given:
        hint = f"Pass {option('run', 'NAME')} or {option('from_leader', 'NAME')}."
        raise InvalidInput("there is nothing to adopt", hint)
    where = " AND ".join(f"{column} = ?" for column in given)

    def take_over(change: Change) -> AdoptResult:
        if "run_id" in given:
            transitions.require_run(change, given["run_id"])
        found = change.threads(
            f"SELECT * FROM threads WHERE {where} AND stage IN ({marks(OPEN_STAGES)})",
            (*given.values(), *OPEN_STAGES),
        )
        threads = sorted((each for each in found if each.created_by != agent), key=lambda each: each.seq)
        by_leader: dict[str, list[ThreadRow]] = {}
        for thread in threads:
            by_leader.setdefault(thread.created_by, []).append(thread)
        for former, led in by_leader.items():
            for thread in led:
                _adopt(change, thread, former)
            summary = f"{agent} now leads {len(led)} of your open thread(s), this one among them."
            change.post(led[0], "notice", "control", former, note(summary))
        if not threads:
            change.warn("nothing_adopted", "no open thread there has another leader")
        return AdoptResult(threads=change.records(threads), former_leaders=list(by_leader))

    return context.write(take_over)


def _adopt(change: Change, thread: ThreadRow, former: str) -> None:
    agent = change.agent
    # What the former leader has as the thread's worker stays with it.
    is_worker = former == thread.assigned_to and thread.step == "work"
    kinds = "kind NOT IN ('task', 'answer', 'control')" if is_worker else "kind <> 'task'"
    for row in change.all(
        f"SELECT event_id, unread, from_agent, event_id > {CURSOR.format('?')} AS is_new FROM messages "
        f"WHERE thread_id = ? AND to_agent = ? AND unread + awaited > 0 AND {kinds}",
        (thread.thread_id, agent, thread.thread_id, former),
    ):
        unread = int(bool(row["is_new"]) and row["from_agent"] != agent)
        change.run(
            "UPDATE messages SET to_agent = ?, unread = ?, read_ahead = 0 WHERE event_id = ?",
            (agent, unread, row["event_id"]),
        )
        change.tally("agent", former).unread -= row["unread"]
        change.tally("agent", agent).unread += unread
        change.tx.topics.add(f"mail:{agent}")
    forget_counts(change, thread.thread_id)
    if agent != thread.author and thread.work_queue != queue_name(agent, None):
        if thread.review_queue == queue_name(former, None):
            thread.review_queue = queue_name(agent, None)
        if (thread.step, thread.status, thread.assigned_to) == ("review", "pending", former):
            thread.assigned_to = agent
            # The first call for it is gone if the former leader has read it.
            if not unread_heads(change, thread, "unread = 1 AND kind = 'control'", 1):
                call_reviewer(change, thread, f"{thread.author} handed in work that waits for your review")
    thread.created_by = agent
    change.log(thread, "adopted", f"Adopted from {former}")

"""The moves that several commands share: changing status, requeueing, closing and reporting a write."""

from __future__ import annotations

from inbox._core.change import new_id
from inbox._errors import InvalidState, LeaseConflict, NotFound, nearest, quoted
from inbox._input.content import note
from inbox._input.values import clipped
from inbox._model import CLOSED, TRANSITIONS, MessageResult, Notice
from inbox._wording import command, option, worded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._input.content import Content
    from inbox._model import Message
    from inbox._store import Query, Row

# How long a pause, or renewal by waiting alone, keeps a lease. Microseconds.
LONGEST_PAUSE = 24 * 3600 * 1_000_000
_KNOWN = "SELECT name FROM recipients WHERE kind = ?"


def move(change: Change, thread: ThreadRow, status: str) -> None:
    assert status in TRANSITIONS[thread.status], f"{thread.status} cannot become {status}"
    if status in CLOSED:
        change.run("UPDATE messages SET awaited = 0 WHERE thread_id = ? AND awaited = 1", (thread.thread_id,))
    elif thread.status == "blocked" and status != "blocked":
        change.run(
            "UPDATE messages SET awaited = 0 WHERE thread_id = ? AND awaited = 1 AND from_agent = ?",
            (thread.thread_id, thread.assigned_to),
        )
    thread.status = status


def lease(change: Change, thread: ThreadRow, length: int, summary: str) -> None:
    """Give a pending thread to the caller for `length` microseconds."""
    move(change, thread, "claimed")
    thread.assigned_to, thread.lapsed_agent, thread.question_event_id = change.agent, None, None
    thread.lease_token, thread.lease_length = new_id("lease", 20), length
    change.restart_lease(thread)
    if thread.claim_event_id is not None:
        change.run(
            "DELETE FROM idempotency_keys WHERE agent = ? AND scope = ?", (change.agent, thread.thread_id)
        )
    thread.claim_event_id = change.log(thread, "claimed", summary)


def _end_lease(thread: ThreadRow) -> None:
    thread.due_at = thread.lease_token = thread.lapsed_agent = None
    thread.paused = 0


def requeue(change: Change, thread: ThreadRow) -> None:
    move(change, thread, "pending")
    _end_lease(thread)
    thread.result_event_id = None
    if thread.pool is not None:
        thread.assigned_to = None


def hand_back(change: Change, thread: ThreadRow) -> None:
    """Requeue the thread, and give back the attempt that this interrupts. Landing spends none."""
    if thread.holder and thread.step != "land":
        thread.attempts -= 1
    requeue(change, thread)


def close(
    change: Change, thread: ThreadRow, status: str, content: Content, sender: str | None = None
) -> Message:
    """A cancellation is an instruction to the assignee; any other end is a result for the creator."""
    move(change, thread, status)
    _end_lease(thread)
    if thread.step == "land":
        thread.return_to_author()
    kind, to = ("control", thread.assigned_to) if status == "cancelled" else ("result", thread.created_by)
    message = change.post(thread, status, kind, to, content, sender)
    thread.result_event_id = thread.last_event_id
    return message


def renew(change: Change, thread: ThreadRow) -> None:
    if not thread.paused:
        change.restart_lease(thread)


def address(change: Change, thread: ThreadRow, to: str | None, pool: str | None) -> None:
    """Give a pending thread to an agent or a pool, which ends a dismissal there."""
    announce_work(change, to, pool)
    thread.assigned_to, thread.pool = to, pool


def announce_work(change: Change, to: str | None, pool: str | None) -> None:
    kind, name = ("agent", to) if to else ("pool", pool or "")
    if not change.tally(kind, name).got_work:
        warn_if_unknown(change, kind, name)
    change.tally(kind, name).got_work = True


def notify(
    change: Change, thread: ThreadRow, told: str | None, agents: list[str | None], summary: str
) -> list[str]:
    """Send a note to each of `agents` who is neither the caller nor already `told`. Returns who got one."""
    others = [agent for agent in dict.fromkeys(agents) if agent and agent not in (told, change.agent)]
    for agent in others:
        change.post(thread, "notice", "control", agent, note(summary))
    return others


def known_query(kind: str, name: str) -> Query:
    return f"{_KNOWN} AND name = ?", (kind, name)


def warn_if_unknown(change: Change, kind: str, name: str) -> None:
    # Past the change's own queue of writes: the caller's thread may not be whole yet.
    if (kind, name) == ("agent", change.agent) or change.tx.one(*known_query(kind, name)):
        return
    others = (row["name"] for row in change.tx.all(f"{_KNOWN} ORDER BY name LIMIT 2000", (kind,)))
    near = nearest(name, others)
    guess = f"; the nearest known: {', '.join(near)}" if near else ""
    other, flag = ("pool", "pool") if kind == "agent" else ("agent", "to")
    if change.tx.one(*known_query(other, name)):
        guess = f"; the {other} {name} is known, and takes {option(flag)}"
    change.warn("new_agent", f"first use of the {kind} {name}{guess}")


def refuse_closed(view: View, thread: ThreadRow) -> None:
    if thread.status not in CLOSED:
        return
    details = {"thread_id": thread.thread_id, "status": thread.status}
    message = f"{thread.thread_id} is already {thread.status}"
    if thread.status == "cancelled":
        closing = view.heads("event_id = ?", (thread.result_event_id,))[0]
        details["reason"] = closing["summary"]
        message = f"{thread.thread_id} was cancelled by {closing['from_agent']}: {closing['summary']}"
    raise InvalidState(
        message, f"Stop work on it. If more is needed: {command('reopen', thread=thread.thread_id)}", details
    )


def refuse_while_landing(thread: ThreadRow) -> None:
    """Past the point of no return, the commit may already be on the branch."""
    if thread.landing_tip:
        name, lander = thread.thread_id, command("land", branch=thread.land_branch)
        raise InvalidState(
            f"{name} passed the check and is being put on {thread.land_branch}",
            f"Try again in a moment. If its lander has stopped, start one to settle it: {lander}",
            {"thread_id": name, "status": thread.status, "step": thread.step, "reason": "landing"},
        )


def require_run(view: View, run: str) -> None:
    if not view.one("SELECT 1 AS known FROM threads WHERE run_id = ? LIMIT 1", (run,)):
        hint = f"See the threads and their runs: {command('list')}"
        raise NotFound(f"there is no run {quoted(run)}", hint, {"run_id": run})


def holds(view: View, thread: ThreadRow, token: str | None = None) -> bool:
    return view.agent is not None and thread.holder == view.agent and token in (None, thread.lease_token)


def require_lease(change: Change, thread: ThreadRow, token: str | None) -> None:
    refuse_closed(change, thread)
    if not holds(change, thread, token):
        raise lease_conflict(change, thread)


def lease_conflict(view: View, thread: ThreadRow, claiming: bool = False) -> LeaseConflict:
    name, holder = thread.thread_id, thread.holder
    other_work = f"Leave it, and take other work with: {command('claim')}"
    if holder == view.agent and claiming:
        message = f"{name} is already held under your name, {holder}"
        hint = f"If that claim is yours, carry on: {command('show', thread=name)}. If not, leave it."
    elif holder == view.agent:
        message, hint = f"{name} is held by another claim under your name, {holder}", other_work
    elif holder:
        until = f"until {thread.expires_at}" if thread.expires_at else "and waits for an answer"
        message, hint = f"{name} is held by {holder} {until}", other_work
    elif thread.status in CLOSED:
        message, hint = f"your lease on {name} ended: it is {thread.status}", other_work
    elif thread.assigned_to not in (None, view.agent):
        message = f"{name} is addressed to {thread.assigned_to}"
        take_over = command("reassign", thread=name, to=view.agent)
        hint = f"Leave it, or take it over first: {take_over}" if claiming else other_work
    elif thread.lapsed_agent == view.agent:
        message, hint = f"your lease on {name} lapsed", f"Claim it again: {command('claim', thread=name)}"
    else:
        message = f"you do not hold {name}"
        take = command("claim", thread=name)
        hint = f"See whether it was taken from you: {command('read')}. To take it: {take}"
    details = {
        "thread_id": name,
        "status": thread.status,
        "holder": holder,
        "expires_at": thread.expires_at,
        "assigned_to": thread.assigned_to,
    }
    return LeaseConflict(message, hint, details)


def settle_dependents(change: Change, thread: ThreadRow) -> None:
    if thread.dependencies or thread.has_dependents or thread.counted in ("waiting", "stuck"):
        from inbox._core.dependencies import spread

        spread(change, thread)
    else:
        thread.counted = thread.standing()


def written(change: Change, thread: ThreadRow, message: Message, by_holder: bool = False) -> MessageResult:
    settle_dependents(change, thread)
    result = MessageResult(thread=change.record(thread), event_id=change.own_event_id, message=message)
    if by_holder:
        result.unread = count_unread(change, thread)
    return result


def count_unread(change: Change, thread: ThreadRow) -> int:
    """The holder's unread messages on the thread. Instructions among them become warnings."""
    from inbox._core.cursors import unread_tally

    unread, instructions = unread_tally(change, thread)
    change.warnings += instruction_warnings(instructions)
    return unread


def instruction_warnings(unread: list[Row]) -> list[Notice]:
    return [
        Notice(
            code="unread_instruction",
            message=worded(
                f"unread instruction from {row['from_agent']}: {clipped(row['summary'], 500)} "
                f"(read it with: {command('show', thread=row['thread_id'], unread=True, mark_read=True)})"
            ),
        )
        for row in [row for row in unread if row["instruction"]][-5:]
    ]

"""Waiting on one thread for a reply, which also keeps the holder's lease alive."""

from __future__ import annotations

from inbox._core import cursors, transitions
from inbox._core.view import marks
from inbox._core.wait import Wait
from inbox._input import values
from inbox._model import CLOSED, DEFAULT_REPLY_KINDS, DEFAULT_TIMEOUT_SECONDS, KINDS, ReplyResult
from inbox._wording import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._errors import NoMatchingWork
    from inbox._input.values import Many
    from inbox._store import Row

# Older messages are stale: they came before the agent's latest question or the latest task.
_FRESH_AFTER = """(SELECT COALESCE(MAX(event_id), 0) FROM (
    SELECT event_id FROM messages
    WHERE thread_id = ? AND (kind = 'task' OR (kind = 'question' AND from_agent = ?))
    ORDER BY event_id DESC LIMIT 1) AS latest)"""


def woken(view: View, thread: ThreadRow, row: Row) -> ReplyResult:
    """The answer of a wait that this message ended."""
    is_mail = view.agent is not None and row["to_agent"] == view.agent
    after = f"event_id > {row['event_id']:d}" if is_mail else "1 = 1"
    unread = cursors.unread_heads(view, thread, limit=2) if view.agent else []
    # Usually the reply is all that is unread.
    is_alone = not unread or (is_mail and [each["event_id"] for each in unread] == [row["event_id"]])
    left = 0 if is_alone else cursors.count_unread(view, thread, after)
    if is_mail and is_alone:
        view.mark_read([row])
    result = ReplyResult(
        woke=True,
        message=view.whole(row),
        thread=view.record(thread),
        next_event_id=row["event_id"],
        earlier_unread=cursors.mark_shown(view, thread, [row]) if is_mail and not is_alone else [],
        unread=left,
    )
    # The answer must not hide a change of plan that followed it.
    if left and transitions.holds(view, thread):
        later = cursors.unread_heads(view, thread, f"{after} AND instruction = 1", 5, latest=True)
        result.warnings.extend(transitions.instruction_warnings(later))
    return result


class LeaseKeeper:
    """Renews the lease of a holder who waits, and pauses it again while the thread is blocked."""

    def __init__(self, wait: Wait) -> None:
        self._wait = wait
        self._kept_at_event = 0
        self._due: ThreadRow | None = None

    def notice(self, view: View, thread: ThreadRow) -> None:
        """Call in each look; `keep` then acts on it outside the transaction."""
        self._due = None
        if not transitions.holds(view, thread) or thread.paused:
            return
        length = thread.lease_length or 0
        self._wait.look_within(length / 4e6)
        gain = min(view.now + length, _last_moment(thread)) - (thread.due_at or 0)
        may_pause = thread.status == "blocked" and thread.last_event_id != self._kept_at_event
        if may_pause or gain > (length // 5 if self._kept_at_event else 0):
            self._due = thread

    def keep(self) -> None:
        seen = self._due
        if seen is None:
            return

        def extend(change: Change) -> None:
            thread = change.thread(seen.thread_id)
            if not transitions.holds(change, thread, seen.lease_token) or thread.paused:
                return
            change.see_agent()
            until = min(change.now + (thread.lease_length or 0), _last_moment(thread))
            is_quiet = thread.status == "blocked" and thread.last_event_id == seen.last_event_id
            if is_quiet and not cursors.unread_heads(change, thread, "kind IN ('answer', 'control')", 1):
                thread.paused, until = 1, _last_moment(thread)
            thread.due_at = max(thread.due_at or 0, until)

        self._wait.context.write(extend, durable=False)
        self._kept_at_event = seen.last_event_id


def _last_moment(thread: ThreadRow) -> int:
    return (thread.active_at or 0) + transitions.LONGEST_PAUSE


def wait_reply(
    context: Context,
    thread: str,
    *,
    kinds: Many = None,
    after_message: str | None = None,
    after_event: int | None = None,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
) -> ReplyResult:
    """Sleep until someone else writes a message of `kinds` on the thread."""
    thread_id = values.label(thread, "thread")
    wanted = values.choices(kinds, "kinds", KINDS, DEFAULT_REPLY_KINDS)
    values.at_most_one({"after_message": after_message, "after_event": after_event})
    after_message, after = (
        values.optional_label(after_message, "after_message"),
        values.event_cursor(after_event),
    )
    wait = Wait(context, values.timeout(timeout_seconds))
    keeper = LeaseKeeper(wait)
    has_cursor = after is not None or after_message is not None
    agent = context.agent or ""
    matching = f"thread_id = ? AND from_agent <> ? AND kind IN ({marks(wanted)}) AND event_id > "
    current: ThreadRow | None = None
    first = " ORDER BY event_id LIMIT 1"

    def find(view: View) -> ReplyResult | None:
        nonlocal after, current
        current = thread = view.thread(thread_id)
        if after_event is not None:
            wait.check_cursor(view, after_event)
        if after is None and after_message is not None:
            after = view.message_head(thread, after_message)["event_id"]
        rows = []
        if after is None:
            unread = f"{matching}{_FRESH_AFTER} AND unread = 1 AND COALESCE(to_agent, '') = ?{first}"
            rows = view.message_rows(unread, (thread_id, agent, *wanted, thread_id, agent, agent))
        elif thread.last_event_id > after:
            rows = view.message_rows(f"{matching}?{first}", (thread_id, agent, *wanted, after))
        if rows:
            return woken(view, thread, rows[0])
        after = wait.seen
        if thread.status in CLOSED:
            hint = f"Stop waiting. See how it ended: {command('show', thread=thread_id, last=1)}"
            message = f"{thread_id} is {thread.status}, so no reply will come"
            raise wait.empty("thread_closed", message, hint, status=thread.status)
        keeper.notice(view, thread)
        return None

    def look() -> ReplyResult | None:
        result = wait.read(find)
        if result is None:
            keeper.keep()
        return result

    def timed_out() -> NoMatchingWork:
        details: dict[str, Any] = {}
        again = command("wait-reply", thread=thread_id, after_event=wait.seen)
        hint = f"Not a failure. Wait again: {again}"
        if agent and current and agent not in (current.created_by, current.holder):
            hint = f"You do not hold it: it is {current.status}. If you only look on, wait again: {again}"
        if agent and current and current.lapsed_agent == agent:
            hint = f"Your lease lapsed. Claim it again: {command('claim', thread=thread_id)}"
        if not has_cursor and (answer := context.read(lambda view: _answer_already_read(view, thread_id))):
            details["last_answer"] = answer
            hint = f"An answer came earlier and was marked read. If you need a newer one: {again}"
        return wait.empty("timeout", f"no reply on {thread_id} within {wait.seconds:g} s", hint, **details)

    return wait.until([f"thread:{thread_id}"], look, timed_out)


def _answer_already_read(view: View, thread_id: str) -> dict[str, Any] | None:
    rows = view.message_rows(
        f"thread_id = ? AND event_id > {_FRESH_AFTER} AND kind = 'answer' AND unread = 0 "
        "AND from_agent <> to_agent AND COALESCE(to_agent, '') = ? ORDER BY event_id DESC LIMIT 1",
        (thread_id, thread_id, view.agent or "", view.agent or ""),
    )
    return view.messages(rows)[0].to_dict() if rows else None

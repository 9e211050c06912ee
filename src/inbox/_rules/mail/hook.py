"""What a coding agent's hook asks of the inbox: its mail, its unfinished work, and longer leases.

Several sessions can run under one name. A claim belongs to one of them, and only that session's hook marks
the thread's mail read. The hook first looks, then prints, and only then reports what it has shown.
"""

from __future__ import annotations

from inbox._core.mail import delivery, mail_heads, next_heads, own_counts
from inbox._core.view import MESSAGE_HEAD
from inbox._input import values
from inbox._model import HELD, ReadResult, Record, Result, Thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._store import Row

_MOST_MESSAGES = 100
# A renewal that would gain less is not worth the write lock. Microseconds.
_LEAST_GAIN = 1_000_000
_PRESSING = "unread = 1 AND (kind = 'answer' OR kind = 'control' OR awaited = 1)"


class HookView(Record):
    """What one session's hook finds."""

    # The threads whose claim belongs to this session, and the ids of those whose claim does not.
    held: list[Thread]
    held_elsewhere: list[str]
    # The ids of the held threads that the session must not walk away from.
    unfinished: list[str]
    # Rises with each new claim or question.
    turning_point: int
    # Unread mail that the session has not been shown.
    mail: ReadResult | None
    # Whether some of that mail, even beyond this delivery, is for this session to act on.
    is_pressing: bool
    # The ids of the shown and skipped messages that are still unread.
    still_unread: list[str]
    # Whether `hook_report` has something to do, even if no more mail is shown.
    needs_write: bool


class Arrival(Result):
    event_id: int
    kind: str
    from_agent: str
    thread_id: str


class _Sessions:
    """Tells which session each of the agent's claims belongs to."""

    def __init__(self, context: Context, session: str, main: str | None, claimed: list[str] | None) -> None:
        self._context, self._agent = context, context.named()
        self._own_thread: str | None = None
        self.session, self._main = values.label(session, "session"), values.optional_label(main, "main")
        self._claimed = _ids(claimed, "claimed")
        self.is_main = self.session == self._main

    def claims(self, view: View) -> list[ThreadRow]:
        self._own_thread = self._context.own_thread(view)
        held = view.threads(
            "SELECT * FROM threads WHERE assigned_to = ? AND stage IN (?, ?, ?)", (self._agent, *HELD)
        )
        return [each for each in held if self._own_thread in (None, each.thread_id)]

    def holder(self, thread: ThreadRow) -> str | None:
        if thread.step == "land" or (thread.by_runner and not self._own_thread):
            return None  # a lander's, or that of a runner's command
        if self._own_thread:
            return self._main  # the runner may have started its command again, as a new session
        claim, _, known = (thread.holder_session or "").partition(" ")
        if claim != str(thread.claim_event_id):
            known = ""
        if thread.thread_id in self._claimed and (self.is_main or not known):
            return self.session
        return known or self._main

    def column(self, thread: ThreadRow) -> str | None:
        """Returns what `holder_session` should be. It names the claim, so that the next claim voids it."""
        holder = self.holder(thread)
        return f"{thread.claim_event_id} {holder}" if holder else thread.holder_session

    def may_take(self, claims: list[ThreadRow], rows: list[Row]) -> list[Row]:
        """Returns the messages that count as seen once this session has been shown them."""
        is_ours = {each.thread_id: self.holder(each) == self.session for each in claims}
        return [row for row in rows if is_ours.get(row["thread_id"], self.is_main)]


def _ids(given: list[str] | None, keyword: str) -> list[str]:
    return [values.label(each, keyword) for each in values.items(given, keyword)] if given else []


def _unread_among(view: View, message_ids: list[str]) -> list[Row]:
    rows = view.all_in(f"SELECT {MESSAGE_HEAD} FROM messages WHERE message_id IN ({{}})", message_ids)
    return [row for row in rows if row["unread"] and row["to_agent"] == view.agent]


def _is_renewal_due(view: View, thread: ThreadRow) -> bool:
    length = thread.lease_length or 0
    return not thread.paused and view.now + length - (thread.due_at or 0) > min(length // 10, _LEAST_GAIN)


def hook_thread(context: Context) -> str | None:
    """Returns the thread for which a runner started the caller, if one did."""
    return context.read(context.own_thread)


def hook_look(
    context: Context,
    session: str,
    *,
    main: str | None = None,
    claimed: list[str] | None = None,
    shown: list[str] | None = None,
    skip: list[str] | None = None,
    with_mail: bool = False,
    at_stop: bool = False,
) -> HookView:
    """Returns what the hook of `session` may have to say. It marks nothing read.

    `main` is the agent's own session, which gets the claims that no session is known to have made.
    `claimed` has the threads that `session` has just claimed. `shown` has the messages that have reached it,
    and `skip` more that are to be left out, though they may have reached only a subagent.
    """
    sessions, reached = _Sessions(context, session, main, claimed), set(_ids(shown, "shown"))
    skipped = {*reached, *_ids(skip, "skip")}

    def unseen(rows: list[Row]) -> list[Row]:
        return [row for row in rows if row["message_id"] not in skipped]

    def look(view: View) -> HookView:
        claims = sessions.claims(view)
        held = [each for each in claims if sessions.holder(each) == sessions.session]
        # A runner hands in its command's work, but only the command can give a verdict.
        has_runner = context.own_thread(view) is not None
        unfinished = [each for each in held if not each.paused and (each.step == "review" or not has_runner)]
        limit = len(skipped) + _MOST_MESSAGES + 1
        pressing = unseen(mail_heads(context, view, f"{_PRESSING} LIMIT ?", limit)) if at_stop else []
        is_pressing = bool(sessions.may_take(claims, pressing))
        rows = unseen(next_heads(context, view, limit)) if with_mail or is_pressing else []
        messages = view.messages_at([row["event_id"] for row in rows[:_MOST_MESSAGES]], context.caller.budget)
        still_unread = _unread_among(view, list(skipped))
        unmarked = sessions.may_take(claims, [row for row in still_unread if row["message_id"] in reached])
        is_stale = any(
            _is_renewal_due(view, each) or sessions.column(each) != each.holder_session for each in claims
        )
        return HookView(
            held=view.records(held),
            held_elsewhere=[each.thread_id for each in claims if each not in held],
            unfinished=[each.thread_id for each in unfinished],
            turning_point=max(
                (max(each.claim_event_id or 0, each.question_event_id or 0) for each in unfinished), default=0
            ),
            mail=delivery(view, rows, messages) if rows else None,
            is_pressing=is_pressing,
            still_unread=[row["message_id"] for row in still_unread],
            needs_write=is_stale or bool(unmarked),
        )

    return context.read(look)


def hook_report(
    context: Context,
    session: str,
    *,
    main: str | None = None,
    claimed: list[str] | None = None,
    shown: list[str] | None = None,
) -> None:
    """Renews the leases, records each claim's session, and marks this session's `shown` mail read."""
    sessions, shown_ids = _Sessions(context, session, main, claimed), _ids(shown, "shown")

    def write(change: Change) -> None:
        claims = sessions.claims(change)
        change.mark_read(sessions.may_take(claims, _unread_among(change, shown_ids)))
        change.see_agent()
        for thread in claims:
            thread.holder_session = sessions.column(thread)
            if not thread.paused:
                change.restart_lease(thread)

    context.write(write, durable=False)


def hook_wait(context: Context, session: str, *, after_event: int = 0) -> Arrival:
    """Sleeps until the session has unread mail other than progress, and leaves that mail unread.

    Raises `NoMatchingWork` once the agent has no open thread.
    """
    from inbox._core.wait import Wait

    sessions, after = _Sessions(context, session, session, None), values.event_cursor(after_event) or 0
    wait = Wait(context, float("inf"))
    over = wait.empty("empty", "no mail is due", "Nothing of yours is open.")

    def look(view: View) -> Arrival | None:
        where = "unread = 1 AND kind <> 'progress' AND event_id > ? ORDER BY event_id LIMIT ?"
        rows = mail_heads(context, view, where, after, _MOST_MESSAGES)
        for row in rows and sessions.may_take(sessions.claims(view), rows):
            return Arrival(
                event_id=view.last_event_id,
                kind=row["kind"],
                from_agent=row["from_agent"],
                thread_id=row["thread_id"],
            )
        if not own_counts(view)["open_threads"]:
            raise over
        return None

    return wait.until([f"mail:{context.agent}"], lambda: wait.read(look), lambda: over)

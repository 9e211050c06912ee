"""What a hook does for an agent that is busy with other things: bring its mail and keep its leases."""

from __future__ import annotations

from inbox._core.mail import delivery, mail_heads, own_counts
from inbox._model import HELD, Record, Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow, View
    from inbox._model import ReadResult, Thread
    from inbox._store import Row

    # Hands over the first of these messages, and returns how many it did.
    Deliver = Callable[[ReadResult], int]

_MOST_MESSAGES = 20
# A renewal that would gain less is not worth the write lock. Microseconds.
_LEAST_GAIN = 1_000_000
_PRESSING = "AND (kind = 'answer' OR kind = 'control' OR kind = 'question')"


class Duties(Record):
    """What stands in the way of a stop."""

    # Unread mail that someone expects it to act on.
    has_pressing_mail: bool
    # Held, and not waiting for an answer.
    unfinished: list[Thread]
    # Rises with each new claim or question.
    stint: int


class Arrival(Result):
    event_id: int
    kind: str
    from_agent: str
    thread_id: str


class Attendant:
    def __init__(self, context: Context) -> None:
        self._context, self._agent = context, context.named()

    def _running(self, view: View) -> list[ThreadRow]:
        held = view.threads(
            "SELECT * FROM threads WHERE assigned_to = ? AND stage IN (?, ?, ?)", (self._agent, *HELD)
        )
        return [
            each
            for each in held
            if not each.paused and self._context.caller.own_thread in (None, each.thread_id)
        ]

    def _mail(self, view: View, condition: str = "", limit: int = 1) -> list[Row]:
        return mail_heads(self._context, view, f"unread = 1 {condition} ORDER BY event_id LIMIT ?", limit)

    def duties(self) -> Duties:
        def look(view: View) -> Duties:
            running = self._running(view)
            return Duties(
                has_pressing_mail=bool(self._mail(view, _PRESSING)),
                # A runner closes the thread when its command exits.
                unfinished=[] if self._context.caller.own_thread else view.records(running),
                stint=max(
                    (max(each.claim_event_id or 0, each.question_event_id or 0) for each in running),
                    default=0,
                ),
            )

        return self._context.read(look)

    def attend(self, deliver: Deliver | None) -> None:
        """Renew the leases and, given `deliver`, hand over the mail. With nothing to do it only reads.

        The mail is handed over inside the transaction that marks it read. So it counts as read only once it
        has been taken, and of several hooks that run at once only one gets it.
        """

        def is_needed(view: View) -> bool:
            for thread in self._running(view):
                length = thread.lease_length or 0
                if view.now + length - (thread.due_at or 0) > min(length // 10, _LEAST_GAIN):
                    return True
            return deliver is not None and bool(self._mail(view))

        def act(change: Change) -> None:
            nonlocal deliver
            for thread in self._running(change):
                change.restart_lease(thread)
            change.see_agent()
            if deliver and (rows := self._mail(change, limit=_MOST_MESSAGES + 1)):
                mail = self._loaded(change, rows)
                # A store may run this again after losing its connection, but there is only one answer.
                once, deliver = deliver, None
                change.mark_read(rows[: once(mail)])

        if self._context.read(is_needed):
            self._context.write(act, durable=False)

    def _loaded(self, view: View, rows: list[Row]) -> ReadResult:
        messages = view.messages_at(
            [row["event_id"] for row in rows[:_MOST_MESSAGES]], self._context.caller.budget
        )
        return delivery(view, rows, messages)

    def await_mail(self, after_event: int, is_wanted: Callable[[], bool]) -> Arrival:
        """Sleep until there is unread mail other than progress, and leave it unread.

        Raises `NoMatchingWork` once the agent has no open thread, or `is_wanted` says no.
        """
        from inbox._core.wait import Wait

        wait = Wait(self._context, float("inf"))
        over = wait.empty("empty", "no mail is due", "Nothing of yours is open.")

        def look(view: View) -> Arrival | None:
            if not is_wanted():
                raise over
            for row in self._mail(view, f"AND kind <> 'progress' AND event_id > {after_event:d}"):
                return Arrival(
                    event_id=view.last_event_id,
                    kind=row["kind"],
                    from_agent=row["from_agent"],
                    thread_id=row["thread_id"],
                )
            if not own_counts(view)["open_threads"]:
                raise over
            return None

        return wait.until([f"mail:{self._agent}"], lambda: wait.read(look), lambda: over)

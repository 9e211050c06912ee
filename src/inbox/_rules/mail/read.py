"""Reading messages: one thread's with `show`, or an agent's mail from all threads with `read`."""

from __future__ import annotations

from inbox._core import cursors
from inbox._core.mail import delivery, mail_heads, next_heads, own_counts, questions_first
from inbox._core.wait import Wait, optional_wait
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._model import DEFAULT_LIMIT, ShowResult
from inbox._wording import command, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.context import Context
    from inbox._core.view import View
    from inbox._errors import NoMatchingWork
    from inbox._model import ReadResult
    from inbox._store import Row

_UNREAD = "unread = 1"
_READ = "unread = 0 AND from_agent <> to_agent"
_ASKED_OF_OTHERS = "awaited = 1 AND COALESCE(to_agent, from_agent) NOT IN (?, from_agent) LIMIT 1"
# More messages than this cannot fit a budget, so they are not even loaded.
_MOST_BUDGETED = 100


def show(
    context: Context,
    thread: str,
    *,
    last: int | None = None,
    message: str | None = None,
    unread: bool = False,
    mark_read: bool = False,
    dependencies: bool = False,
) -> ShowResult:
    """A thread and its messages, oldest first. With `dependencies`, their results too."""
    thread_id, message_id = values.label(thread, "thread"), values.optional_label(message, "message")
    values.at_most_one({"message": message_id, "last": last})
    values.at_most_one({"message": message_id, "unread": unread or None})
    last = None if last is None else values.count(last, "last")
    if unread or mark_read:
        context.named()

    def look(view: View) -> ShowResult:
        thread = view.thread(thread_id)
        if message_id:
            rows = [view.message_head(thread, message_id)]
        elif unread:
            rows = cursors.unread_heads(view, thread, limit=last, latest=True)
        else:
            rows = view.heads("thread_id = ? ORDER BY event_id DESC LIMIT ?", (thread_id, last or 2**62))[
                ::-1
            ]
        result = ShowResult(
            thread=view.record(thread),
            messages=view.messages_at([row["event_id"] for row in rows]),
            earlier_unread=cursors.mark_shown(view, thread, rows) if mark_read else [],
        )
        if dependencies:
            from inbox._core.dependencies import results_for

            result.dependencies = results_for(view, thread, None, None)
        return result

    return context.read(look)


def read(
    context: Context,
    *,
    limit: int = DEFAULT_LIMIT,
    peek: bool = False,
    last: int | None = None,
    wait: bool = False,
    timeout_seconds: float | None = None,
) -> ReadResult:
    """The agent's unread messages from all threads, marked read. Open questions never wait their turn."""
    seconds = optional_wait(wait, timeout_seconds)
    if last is not None and seconds is not None:
        raise InvalidInput(
            f"{option('last')} shows mail that has already come, so it cannot wait", "Leave out one of them."
        )
    mail = _Mail(
        context, values.count(limit, "limit") if last is None else values.count(last, "last"), seconds
    )
    if last is not None:
        return mail.wait.until([], lambda: mail.wait.read(mail.again), mail.empty)

    def look() -> ReadResult | None:
        while result := mail.wait.read(lambda view: mail.take(view) if mail.has_come(view) else None):
            if peek:
                break
            if context.undelivered is not None:
                context.undelivered += mail.shown
                break
            # Callers who share a name must not both get what was already there.
            if context.mark_read(mail.shown, unless_taken=True):
                break
        return result

    return mail.wait.until([f"mail:{mail.agent}"], look, mail.empty)


class _Mail:
    def __init__(self, context: Context, limit: int, seconds: float | None) -> None:
        self.agent, self.budget = context.named(), context.caller.budget
        self.limit = limit if self.budget is None else min(limit, _MOST_BUDGETED)
        self.waits = seconds is not None
        self.wait = Wait(context, seconds or 0)
        self.own: Row = {}
        self.shown: list[Row] = []
        self.context = context

    def _mail(self, view: View, where: str, *given: int) -> list[Row]:
        return mail_heads(self.context, view, where, *given)

    def _read_meanwhile(self, view: View) -> list[Row]:
        """What came during the wait and was read by someone else of this name, such as a hook."""
        if not self.waits or view.last_event_id == self.wait.start:
            return []
        where = f"{_READ} AND event_id > ? AND kind <> 'progress' ORDER BY event_id LIMIT ?"
        return self._mail(view, where, self.wait.start, self.limit + 1)

    def has_come(self, view: View) -> bool:
        self.own = own_counts(view)
        if not self.waits:
            return bool(self.own["unread"])
        wakes = self.own["unread"] and self._mail(view, f"{_UNREAD} AND kind <> 'progress' LIMIT 1")
        return bool(wakes or self._read_meanwhile(view))

    def take(self, view: View) -> ReadResult | None:
        rows = questions_first(next_heads(self.context, view, self.limit + 1) + self._read_meanwhile(view))
        result = self._result(view, rows)
        if result:
            self.shown = rows[: len(result.messages)]
            place = {row["message_id"]: row["event_id"] for row in self.shown}
            result.messages.sort(key=lambda message: place[message.message_id])
        return result

    def again(self, view: View) -> ReadResult | None:
        """The latest messages, read or not. Marks nothing, since it may pass over older unread ones."""
        self.own = own_counts(view)
        rows = [
            row
            for where in (_UNREAD, _READ)
            for row in self._mail(view, f"{where} ORDER BY event_id DESC LIMIT ?", self.limit + 1)
        ]
        result = self._result(view, sorted(rows, key=lambda row: -row["event_id"]))
        if result:
            result.messages.reverse()
        return result

    def _result(self, view: View, rows: list[Row]) -> ReadResult | None:
        if not rows:
            return None
        messages = view.messages_within([row["event_id"] for row in rows[: self.limit]], self.budget)
        if self.budget is not None:
            from inbox._core.budget import leading

            del messages[leading(messages, self.budget) :]
        return delivery(view, rows, messages)

    def empty(self) -> NoMatchingWork:
        open_threads = self.own["open_threads"]
        progress = self.own["unread"]
        if progress and self.context.read(self.context.own_thread):
            progress = 0  # the count includes the mail of the runner's other commands
        message = f"nothing but {progress} progress note(s)" if progress else "no unread messages"
        if open_threads:
            hint = f"Carry on with your work, or wait for news: {command('read', wait=True)}"
        elif self.context.sees_everything and (
            asked := self.context.read(lambda view: view.heads(_ASKED_OF_OTHERS, (self.agent,)))
        ):
            leader = asked[0]["to_agent"]
            hint = (
                f"Nothing of yours is open, but a question waits for {leader}: see {command('status')}. "
                f"To lead in its place: {command('adopt', from_leader=leader)}"
            )
        else:
            hint = "Nothing of yours is open, so none is due."
        return self.wait.empty(
            "timeout" if self.waits else "empty",
            f"{message} for {self.agent}; {open_threads} open thread(s)",
            hint + (f" ({command('read')} shows the notes)" if progress else ""),
            open_threads=open_threads,
            unread=progress,
        )

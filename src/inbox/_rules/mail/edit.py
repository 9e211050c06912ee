"""`edit`: changing an open thread."""

from __future__ import annotations

from inbox._core import dependencies, steps, transitions
from inbox._errors import InvalidInput, InvalidState
from inbox._input import values
from inbox._input.content import note
from inbox._model import MAX_BODY_BYTES, PRIORITIES, ThreadResult
from inbox._wording import TEXT, command, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._input.values import Many


def edit(
    context: Context,
    thread: str,
    *,
    subject: str | None = None,
    priority: str | None = None,
    depends_on: Many = None,
    summary: str | None = None,
    body: str | None = None,
    max_attempts: int | None = None,
) -> ThreadResult:
    """Change an open thread. `depends_on` replaces the list; `[]` clears it.

    `summary` and `body` replace the text of a task that is pending.
    """
    thread_id = values.label(thread, "thread")
    if all(each is None for each in (subject, priority, depends_on, summary, body, max_attempts)):
        options = ", ".join(map(option, ("subject", "summary", "body", "priority", "max_attempts")))
        raise InvalidInput("there is nothing to change", f"Pass {options} or {option('depends_on')}.")
    for keyword, text in (("subject", subject), ("summary", summary)):
        if text is not None and not values.text(text, keyword).strip():
            raise InvalidInput(f"{option(keyword)} is empty", f"Give the new {keyword}.")
    if body is not None:
        values.text(body, "the body", MAX_BODY_BYTES)
    rank = None if priority is None else values.priority(priority)
    most = None if max_attempts is None else values.count(max_attempts, "max_attempts")
    needed_ids = values.labels(depends_on, "depends_on")

    def act(change: Change) -> ThreadResult:
        thread, *needed = change.threads_by_id([thread_id, *needed_ids])
        transitions.refuse_closed(change, thread)
        changes = []
        if depends_on is not None:
            transitions.refuse_while_landing(thread)
            dependencies.refuse_cycle(change, thread, needed)
            dependencies.replace(change, thread, needed)
            changes.append(f"depends on {', '.join(needed_ids) or 'nothing'}")
        if rank is not None:
            thread.priority = rank
            changes.append(f"priority {PRIORITIES[rank]}")
        if most is not None:
            _limit_attempts(thread, most)
            changes.append(f"{most} attempt(s)")
        if summary is not None or body is not None:
            _replace_task(change, thread, summary, body)
            changes.append("a new text")
        if subject is not None:
            thread.subject = subject
            changes.append(f"subject {subject}")
        if transitions.holds(change, thread):
            transitions.renew(change, thread)
        event_id = change.log(thread, "edited", note("Edited: " + "; ".join(changes)).summary)
        transitions.settle_dependents(change, thread)
        return ThreadResult(thread=change.record(thread), event_id=event_id)

    return context.write(act)


def _limit_attempts(thread: ThreadRow, most: int) -> None:
    least = thread.attempts + (thread.status == "pending")
    if most < least:
        raise InvalidState(
            f"{thread.thread_id} has already had {thread.attempts} attempt(s)",
            f"Pass {least} or more, or stop it: {command('cancel', thread=thread.thread_id)}",
            {"thread_id": thread.thread_id, "status": thread.status},
        )
    thread.max_attempts = most


def _replace_task(change: Change, thread: ThreadRow, summary: str | None, body: str | None) -> None:
    """Messages never change, so the new text is a task that replies to the one it replaces."""
    name = thread.thread_id
    if thread.status != "pending" or thread.step != "work":
        raise InvalidState(
            f"work on {name} has begun, so its text can no longer change",
            f"Tell its worker instead: {command('send', thread=name, summary=TEXT)}",
            {"thread_id": name, "status": thread.status},
        )
    old = change.heads("thread_id = ? AND kind = 'task' ORDER BY event_id DESC LIMIT 1", (name,))[0]
    content = steps.content_at(change, old["event_id"])
    if summary is not None:
        thread.subject = summary if thread.subject == content.summary else thread.subject
        content.summary = summary
    if body is not None:
        content.body = body
    # Whoever lost the lease worked from the old text, and may no longer hand that in late.
    thread.lapsed_agent = thread.lease_token = None
    change.post(thread, "rewritten", "task", thread.assigned_to, content, in_reply_to=old)

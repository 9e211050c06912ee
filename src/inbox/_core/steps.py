"""A thread's way through work, review and landing. Each step is claimed under an ordinary lease."""

from __future__ import annotations

from inbox._core import transitions
from inbox._core.change import queue_topic
from inbox._core.rows import landing_pool, queue_name, queue_parts
from inbox._errors import InvalidState
from inbox._input.content import Content, StoredAttachment, note
from inbox._input.values import clipped
from inbox._model import MAX_ARTIFACTS, MAX_BODY_BYTES, MAX_SUMMARY_BYTES, SYSTEM
from inbox._wording import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._model import Message

# The summary of an approval without remarks.
APPROVED = "Approved"
_MOST_TURN_FILES = 1000


def enter(change: Change, thread: ThreadRow, step: str) -> None:
    """End any lease, and put the thread in the queue of `step` with fresh attempts."""
    if thread.status == "pending" and thread.pool and step == "work":
        # If one pool has both steps, nothing else shows that the thread's author may now take it.
        change.tx.topics.add(queue_topic("pool", thread.pool))
    transitions.requeue(change, thread)
    thread.step, thread.attempts = step, 0
    thread.landing_base = thread.landing_tip = None
    if step == "land":
        thread.assigned_to, thread.pool = None, landing_pool(thread.land_branch or "")
    else:
        queue = thread.work_queue if step == "work" else thread.review_queue
        thread.assigned_to, thread.pool = queue_parts(queue) if queue else (thread.created_by, None)
    if step == "work":
        thread.approved_by = None


def hand_in(
    change: Change,
    thread: ThreadRow,
    content: Content,
    commit: str | None,
    question: tuple[str, Content] | None = None,
) -> Message:
    """The worker's `done`. Without a commit there is nothing to land. A `question` comes with its queue."""
    thread.author, thread.pinned_commit, thread.approved_by = change.agent, commit, None
    if content.changes and not (thread.by_runner and thread.base_commit):
        thread.base_commit = content.changes.since
    lands = commit and thread.land_branch
    enter(change, thread, "review" if thread.review_queue or question else "land" if lands else "work")
    # Not a result, which always means that the thread is closed.
    message = change.post(thread, "handed_in", "progress", thread.created_by, content)
    thread.handin_event_id = thread.last_event_id
    if question:
        ask(change, thread, *question)
    elif thread.step == "review":
        # The creator has just been sent the summary.
        what = "" if thread.assigned_to == thread.created_by else f": {content.summary}"
        call_reviewer(change, thread, f"{change.agent} handed in work for your review{what}")
    elif thread.step == "work":
        change.own_event_id = change.last_event_id + 1
        return finish(change, thread)
    return message


def approve(change: Change, thread: ThreadRow, content: Content, question: Content | None = None) -> Message:
    """A `question` is what the creator still has to answer."""
    lands = bool(thread.land_branch and thread.pinned_commit)
    enter(change, thread, "land" if lands else "review")
    thread.approved_by = change.agent
    message = change.post(thread, "approved", "progress", thread.created_by, content)
    if question:
        ask(change, thread, queue_name(thread.created_by, None), question)
    elif not lands:
        finish(change, thread)
    return message


def approvers(view: View, thread: ThreadRow) -> list[str]:
    """Who has approved the latest hand-in."""
    query = "SELECT agent FROM events WHERE thread_id = ? AND event_id > ? AND type = 'approved'"
    rows = view.all(f"{query} ORDER BY event_id", (thread.thread_id, thread.handin_event_id or 0))
    return list(dict.fromkeys(row["agent"] for row in rows))


def ask(
    change: Change, thread: ThreadRow, queue: str, question: Content, is_passed_up: bool = False
) -> Message:
    """Put a question about the work that was handed in to an agent or a pool, as a review."""
    enter(change, thread, "review")
    thread.assigned_to, thread.pool = queue_parts(queue)
    event_type, sender = ("escalated", change.agent) if is_passed_up else ("review_wanted", SYSTEM)
    return change.post(thread, event_type, "control", thread.assigned_to, question, sender)


def call_reviewer(change: Change, thread: ThreadRow, summary: str) -> None:
    if thread.assigned_to:
        change.post(thread, "review_wanted", "control", thread.assigned_to, note(summary), SYSTEM)


def send_back(
    change: Change, thread: ThreadRow, event_type: str, content: Content, files: Sequence[str] = ()
) -> Message:
    """End a round. Threads that come back over any of the same `files` then take turns."""
    enter(change, thread, "work")
    if files:
        earlier = thread.turn_files.split("\n") if thread.turn_files else []
        thread.turn_files = "\n".join(list(dict.fromkeys([*files, *earlier]))[:_MOST_TURN_FILES])
    thread.holds_turn = 0
    if thread.round < thread.max_rounds:
        thread.round += 1
        return change.post(thread, event_type, "control", thread.assigned_to, content)
    # A replay answers with the result that follows, since this event has no message.
    change.own_event_id = change.log(thread, event_type, content.summary) + 1
    last = note(f"Sent back in round {thread.round} of {thread.max_rounds}: {content.summary}")
    if thread.pinned_commit and thread.handin_event_id:
        last.git = content_at(change, thread.handin_event_id).git  # where the work can still be found
    # Nothing may be read from here on: a query saves the thread, which has a pool as well until it is closed.
    thread.assigned_to = thread.author
    last.body, last.payload, last.attachments = content.body, content.payload, content.attachments
    last.is_printed = content.is_printed
    return transitions.close(change, thread, "failed", last, SYSTEM)


def finish(change: Change, thread: ThreadRow, landed_commit: str | None = None) -> Message:
    """Close the thread after its last step. The result is what the author handed in."""
    content = account(change, thread)
    thread.landed_commit, thread.landing_base, thread.landing_tip = landed_commit, None, None
    thread.return_to_author()
    return transitions.close(change, thread, "done", content, thread.author)


def hand_ins(view: View, thread: ThreadRow) -> list[int]:
    """The events of the thread's hand-ins since it was last done."""
    rows = view.all(
        "SELECT event_id FROM events WHERE thread_id = ? AND type = 'handed_in' AND event_id > COALESCE("
        "(SELECT MAX(event_id) FROM events WHERE thread_id = ? AND type = 'done'), 0) ORDER BY event_id",
        (thread.thread_id, thread.thread_id),
    )
    return [row["event_id"] for row in rows]


def account(view: View, thread: ThreadRow) -> Content:
    """What was built: the first hand-in, then what later ones added."""
    rounds = [content_at(view, each) for each in hand_ins(view, thread)]
    content = rounds[-1]
    if len(rounds) > 1:
        is_printed = all(each.is_printed for each in rounds if each.body)
        bodies = dict.fromkeys(_as_prose(each) if not is_printed else each.body for each in rounds)
        first, *later = dict.fromkeys(each.summary for each in rounds)
        content.summary = clipped(first + "".join(f" (Later: {each})" for each in later), MAX_SUMMARY_BYTES)
        content.body = clipped("\n\nLater:\n\n".join(filter(None, bodies)), MAX_BODY_BYTES)
        content.is_printed = is_printed and bool(content.body)
        content.payload = next((each.payload for each in reversed(rounds) if each.payload != "{}"), "{}")
        files = {file.path: file for each in rounds for file in each.attachments}
        content.attachments = list(files.values())[-MAX_ARTIFACTS:]
    return content


def _as_prose(content: Content) -> str:
    lines = content.body.splitlines(keepends=True)
    return "".join(f"    {each}" for each in lines) if content.is_printed else content.body


def content_at(view: View, event_id: int) -> Content:
    """A stored message's content, to be posted again."""
    row = view.message_rows("event_id = ?", (event_id,))[0]
    message = view.whole(row)
    content = Content(message.summary)
    content.body, content.payload = message.body, row["payload"]
    content.git, content.changes, content.is_printed = message.git, message.changes, message.printed
    content.attachments = [StoredAttachment(each) for each in message.artifacts]
    return content


def require_step(thread: ThreadRow, step: str) -> None:
    if thread.step == step:
        return
    name = thread.thread_id
    hints = {
        "work": f"It has not been handed in yet. See how it stands: {command('show', thread=name)}",
        "review": f"Its reviewer runs {command('approve', thread=name)} or {command('reject', thread=name)}.",
        "land": f"A lander takes it from here: {command('land', branch=thread.land_branch)}",
    }
    details = {"thread_id": name, "status": thread.status, "step": thread.step}
    raise InvalidState(f"{name} is at the {thread.step} step, not at {step}", hints[thread.step], details)

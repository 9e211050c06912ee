"""`approve`, `reject` and `escalate`: a verdict on the commit that was handed in."""

from __future__ import annotations

from inbox._core import cursors, findings, steps, transitions
from inbox._core.idempotency import replay
from inbox._core.rows import queue_name
from inbox._core.tasks import run_of, task_of
from inbox._errors import InvalidState, LeaseConflict, UnreadMessages, quoted
from inbox._input import values
from inbox._input.content import gather, note
from inbox._model import SYSTEM, Git
from inbox._rules import code
from inbox._rules.mail.done import unread_instruction
from inbox._rules.mail.hold import checked
from inbox._wording import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Unpack

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._input.content import Content, ContentArguments
    from inbox._model import MessageResult

_SHORTEST_COMMIT = 4


def approve(
    context: Context,
    thread: str,
    *,
    commit: str | None = None,
    lease_token: str | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Pass the work that was handed in. With `commit`, only if that is still the one under review."""
    return _judge(context, "approve", thread, commit, lease_token, gather(content, steps.APPROVED))


def reject(
    context: Context,
    thread: str,
    *,
    commit: str | None = None,
    lease_token: str | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Send the work back with remarks, which ends a round."""
    return _judge(context, "reject", thread, commit, lease_token, gather(content))


def escalate(
    context: Context,
    thread: str,
    *,
    commit: str | None = None,
    lease_token: str | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Pass the review up to the thread's creator, with the reason."""
    return _judge(context, "escalate", thread, commit, lease_token, gather(content))


def _judge(
    context: Context, verdict: str, thread_id: str, commit: str | None, token: str | None, content: Content
) -> MessageResult:
    thread_id, token = checked(context, thread_id, token)
    commit = values.optional_label(commit, "commit")

    def write(change: Change) -> MessageResult | UnreadMessages:
        thread = change.thread(thread_id)
        if replayed := replay(change, content, [verdict, thread_id, commit]):
            return replayed
        transitions.refuse_closed(change, thread)
        role = task_of(change, thread_id)["role"]
        if role == "verify" and verdict != "escalate":
            transitions.require_lease(change, thread, token)
            return unread_instruction(change, thread, context, verdict) or transitions.written(
                change, thread, code.goal.give_verdict(change, thread, verdict == "approve", content)
            )
        steps.require_step(thread, "review")
        _require_reviewer(change, thread, token)
        _require_commit(thread, commit)
        holder, reviewer = thread.holder, thread.assigned_to
        must_read = holder == change.agent or (commit is None and _was_told_more(change, thread))
        if must_read and (refusal := unread_instruction(change, thread, context, verdict)):
            return refusal
        content.git = Git(branch=None, commit=thread.pinned_commit) if thread.pinned_commit else None
        if verdict == "approve":
            findings.allow_what_was_asked(change, thread)
        if thread.author == SYSTEM and verdict != "escalate":
            # What inbox itself puts up for review is on the branch already.
            thread.pinned_commit = thread.base_commit = None
        if verdict == "approve" and role == "plan":
            message = code.split.accept(change, thread, content)
        elif verdict == "approve":
            message = steps.approve(change, thread, content, _left_to_creator(change, thread))
        elif verdict == "escalate":
            _require_someone_above(change, thread)
            message = steps.ask(change, thread, queue_name(thread.created_by, None), content, True)
        else:
            message = steps.send_back(change, thread, "rejected", content)
        summary = f"{change.agent} gave the verdict, so {reviewer} should stop its review."
        transitions.notify(change, thread, None, [reviewer], summary)
        return transitions.written(change, thread, message)

    outcome = context.write(write)
    if isinstance(outcome, UnreadMessages):
        raise outcome
    return outcome


def _left_to_creator(change: Change, thread: ThreadRow) -> Content | None:
    """In a run that has a check and lands nothing, no lander is going to ask about protected files."""
    if thread.land_branch or not (run_of(change, thread.run_id) or {}).get("check_command"):
        return None
    for each in findings.unanswered(change, thread):
        question = note(each.summary)
        question.body = f"{change.agent} has approved the rest. Approve if you want this too."
        return question
    return None


def _was_told_more(change: Change, thread: ThreadRow) -> bool:
    """Whether a named reviewer has unread word beyond the call, such as that what it saw is outdated."""
    is_call = (
        "(SELECT type FROM events e WHERE e.event_id = messages.event_id) IN ('review_wanted', 'reassigned')"
    )
    where = f"instruction = 1 AND unread = 1 AND NOT {is_call}"
    return change.agent != thread.created_by and bool(cursors.unread_heads(change, thread, where, 1))


def _require_reviewer(change: Change, thread: ThreadRow, token: str | None) -> None:
    agent, name = change.agent, thread.thread_id
    if agent == thread.author:
        raise LeaseConflict(
            f"{agent} handed in {name}, and nobody reviews their own work",
            f"Leave it to the reviewer, or name another: {command('reassign', thread=name, to='AGENT')}",
            {"thread_id": name, "status": thread.status, "author": agent},
        )
    # One who was asked by name needs no claim. A review that was handed to the creator is the creator's.
    is_named = agent == thread.assigned_to or (
        thread.review_queue == queue_name(agent, None) and thread.assigned_to != thread.created_by
    )
    if token is not None or not (is_named or agent == thread.created_by):
        transitions.require_lease(change, thread, token)


def _require_someone_above(change: Change, thread: ThreadRow) -> None:
    if thread.created_by in (change.agent, thread.author):
        name, role = thread.thread_id, "reviewer" if thread.created_by == change.agent else "author"
        raise InvalidState(
            f"the creator of {name} is also its {role}, so there is nobody to pass it up to",
            f"Give the verdict: {command('approve', thread=name)} or {command('reject', thread=name)}",
            {"thread_id": name, "status": thread.status},
        )


def _require_commit(thread: ThreadRow, commit: str | None) -> None:
    pinned = thread.pinned_commit or ""
    if commit is not None and (len(commit) < _SHORTEST_COMMIT or not pinned.startswith(commit.lower())):
        raise InvalidState(
            f"{quoted(commit)} is not the commit under review, which is {pinned[:12] or 'none'}",
            f"Look at what was handed in: {command('diff', thread=thread.thread_id)}",
            {"thread_id": thread.thread_id, "status": thread.status, "commit": thread.pinned_commit},
        )

"""`done`: closes a thread with its result, or hands it on to review or landing."""

from __future__ import annotations

from itertools import takewhile

from inbox._core import cursors, transitions
from inbox._core.idempotency import replay
from inbox._errors import ChangesNeeded, InvalidState, UnreadMessages
from inbox._input import values
from inbox._input.content import checkout_of, gather
from inbox._model import plain
from inbox._rules.mail import hold
from inbox._wording import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Unpack

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._input.content import Content, ContentArguments
    from inbox._model import Changes, Checkout, Message, MessageResult
    from inbox._store import Row

    # A reviewer's queue, and what to ask there.
    Question = tuple[str, Content]
    Recorder = Callable[[Change, ThreadRow, Checkout], Question | None]

# What work by hand is compared with, when the thread names no branch.
_USUAL_BRANCHES = ("main", "master")
_MOST_PATHS_KEPT = 20
# The messages that nobody may finish without having seen.
_BINDING = "kind IN ('control', 'answer')"
# More than fit in any budget.
_MOST_REFUSED_WITH = 100
_OWN_CHECK = "SELECT check_command FROM tasks WHERE thread_id = ? AND check_command IS NOT NULL"


def done(
    context: Context,
    thread: str,
    *,
    force: bool = False,
    no_changes: bool = False,
    lease_token: str | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Close the thread with its result, or hand it on if it has a review or lands.

    Raises `UnreadMessages`, once, over an unread instruction or answer.
    """
    return finish(context, thread, lease_token, content, force, no_changes)


def finish(
    context: Context,
    thread_id: str,
    token: str | None,
    given: ContentArguments,
    force: bool,
    no_changes: bool,
    record: Recorder | None = None,
) -> MessageResult:
    """Only a runner has findings to `record`."""
    thread_id, token = hold.checked(context, thread_id, token)
    said, checkout = gather(given, "Done"), checkout_of(given)
    said.git = checkout.git
    is_bare = given.get("summary") is None and given.get("body") is None

    def write(change: Change) -> MessageResult | UnreadMessages:
        thread = change.thread(thread_id)
        if replayed := replay(change, said, ["done", *values.named_options(no_changes=no_changes)], thread):
            return replayed
        if thread.step != "work":
            from inbox._core.steps import require_step

            transitions.refuse_closed(change, thread)
            require_step(thread, "work")
        is_commands = bool(thread.by_runner) and record is None
        # Finished work is not thrown away because it came late.
        is_late = thread.lapsed_agent == change.agent and token in (None, thread.lease_token)
        if not is_late or is_commands:
            transitions.require_lease(change, thread, token)
        unread, instructions = cursors.unread_tally(change, thread)
        if not force and _must_read(change, thread, unread, instructions):
            # Returned rather than raised, so that marking it read is committed.
            return _refusal(change, thread, context.caller.budget, "done")
        change.warnings += transitions.instruction_warnings(instructions)
        if is_commands:
            message = _leave_to_runner(change, thread, said, no_changes)
        else:
            told = _as_command_said(change, thread, said) if record and is_bare else (said, no_changes)
            question = record(change, thread, checkout) if record else None
            message = _conclude(change, thread, *told, checkout, question)
        result = transitions.written(change, thread, message)
        result.unread = unread
        return result

    hold.expect_holder(context, thread_id, said.idempotency_key, (_OWN_CHECK, (thread_id,)))
    outcome = context.write(write)
    if isinstance(outcome, UnreadMessages):
        raise outcome
    return outcome


def _leave_to_runner(change: Change, thread: ThreadRow, content: Content, no_changes: bool) -> Message:
    """A runner's command cannot skip the check by finishing the thread itself."""
    hold.resume(change, thread)
    change.warn("runner_finishes", "your result is noted; exit now, and the runner checks it and hands it in")
    event_type = "finished_no_changes" if no_changes else "finished"
    return change.post(thread, event_type, "progress", thread.created_by, content)


def own_done(view: View, thread: ThreadRow, claim_event_id: int | None) -> Row | None:
    """The event by which a runner's command last said `done` in a claim, if it did."""
    return view.one(
        "SELECT event_id, type FROM events WHERE thread_id = ? AND event_id > ? "
        "AND type IN ('finished', 'finished_no_changes') ORDER BY event_id DESC LIMIT 1",
        (thread.thread_id, claim_event_id),
    )


def _as_command_said(change: Change, thread: ThreadRow, own: Content) -> tuple[Content, bool]:
    """The content of the command's own `done`, if it ran one, and its `no_changes`."""
    from inbox._core.steps import content_at

    if (event := own_done(change, thread, thread.claim_event_id)) is None:
        return own, False
    content = content_at(change, event["event_id"])
    content.git = own.git
    return content, event["type"] == "finished_no_changes"


def _conclude(
    change: Change,
    thread: ThreadRow,
    content: Content,
    no_changes: bool,
    checkout: Checkout,
    question: Question | None,
) -> Message:
    commit = checkout.git.commit if checkout.git else None
    # A runner has run the task's own check by now, or else a lander is going to.
    is_seen_to = thread.by_runner or (thread.land_branch and not no_changes)
    unchecked = None if is_seen_to else change.one(_OWN_CHECK, (thread.thread_id,))
    if commit and (thread.base_commit or thread.paths or thread.work_queue):
        content.changes = _changes(thread, checkout)
    if thread.land_branch:
        _require_landable(thread, content.changes, no_changes)
    if unchecked:
        from inbox._rules.mail.own_check import require_checkable

        changes = _changes(thread, checkout) if commit else None
        require_checkable(change, thread, unchecked["check_command"], commit, changes)
    if thread.work_queue is None:
        thread.assigned_to = change.agent
        return transitions.close(change, thread, "done", content)
    from inbox._core.steps import hand_in
    from inbox._core.tasks import task_of

    # Only a lander can see whether a revert really had nothing to undo.
    is_for_lander = not no_changes or unchecked or task_of(change, thread.thread_id)["role"] == "revert"
    return hand_in(change, thread, content, commit if is_for_lander or question else None, question)


def compared_with(land_branch: str | None, base: str | None) -> list[str]:
    """The revisions beyond which a thread's own changes begin."""
    branches = [land_branch] if land_branch else () if base else _USUAL_BRANCHES
    refs = [f"refs/{place}/{branch}" for branch in branches for place in ("heads", "remotes/origin")]
    return [*refs, *([base] if base else [])]


def _changes(thread: ThreadRow, checkout: Checkout) -> Changes:
    """What the checkout changed. Only the caller's side can run git, so it may have to be asked."""
    base = thread.base_commit if thread.by_runner else None
    if checkout.changes is None:
        raise ChangesNeeded(
            f"the result of {thread.thread_id} must say what its checkout changed",
            "Send it again with the checkout's changes since the commits in details.since.",
            {"thread_id": thread.thread_id, "since": compared_with(thread.land_branch, base)},
        )
    from inbox._core.paths import outside

    changes = type(checkout.changes)(**vars(checkout.changes))
    if thread.paths and (strays := outside(thread.paths.split("\n"), changes.paths)):
        changes.outside_paths = strays[:_MOST_PATHS_KEPT]
    changes.paths = changes.paths[:_MOST_PATHS_KEPT]
    return changes


def _require_landable(thread: ThreadRow, changes: Changes | None, no_changes: bool) -> None:
    name, branch = thread.thread_id, thread.land_branch
    again, without = command("done", thread=name), command("done", thread=name, no_changes=True)
    # Without the branch at hand, only the lander can tell whether anything changed.
    is_empty = changes is None or (changes.since is not None and not changes.files)
    if changes and changes.uncommitted_in:
        reason, message = "uncommitted", f"{changes.uncommitted_in} has uncommitted changes"
        hint = f"Only commits land. Commit them (git add -A && git commit) or remove them, then: {again}"
    elif no_changes and changes and changes.files:
        reason, message = "has_changes", f"this checkout changes {changes.files} file(s)"
        hint = f"To hand them in: {again}"
    elif is_empty and not no_changes:
        reason = "no_changes"
        message = f"this checkout adds nothing to {branch}" if changes else "this is no git checkout"
        hint = f"Commit your work on a branch of its own, and run it there. If none was needed: {without}"
    else:
        return
    details = {"thread_id": name, "status": thread.status, "reason": reason}
    raise InvalidState(f"{name} lands on {branch}, but {message}", hint, details)


def unread_instruction(
    change: Change, thread: ThreadRow, context: Context, attempted: str
) -> UnreadMessages | None:
    """The refusal of the command `attempted`, if the holder has not read an instruction or an answer."""
    if _must_read(change, thread, *cursors.unread_tally(change, thread)):
        return _refusal(change, thread, context.caller.budget, attempted)
    return None


def _must_read(change: Change, thread: ThreadRow, unread: int, instructions: list[Row]) -> bool:
    return bool(instructions or (unread and cursors.unread_heads(change, thread, _BINDING, 1)))


def _refusal(change: Change, thread: ThreadRow, budget: int | None, attempted: str) -> UnreadMessages:
    most = None if budget is None else _MOST_REFUSED_WITH
    instructions = cursors.unread_heads(change, thread, _BINDING, most)
    rows = cursors.unread_heads(change, thread, f"event_id <= {instructions[-1]['event_id']:d}", most)
    # The first instruction is shown even if the mail before it fills the answer.
    wanted = dict.fromkeys(row["event_id"] for row in (instructions[0], *rows))
    shown = change.messages_within(list(wanted), budget)
    if budget is not None:
        from inbox._core.budget import cut_evenly, share

        fitted = share(shown, budget, [0] * len(shown), len(shown))
        # The oldest unread message comes too, or the same refusal could be given for ever.
        cut_evenly(shown[fitted:2], budget // 2)
        del shown[max(fitted, 2) :]
    by_id = {message.message_id: message for message in shown}
    # A cursor cannot pass over what did not fit, so the next try is refused with that.
    change.mark_read(takewhile(lambda row: row["message_id"] in by_id, rows))
    messages = [by_id.pop(row["message_id"]) for row in instructions if row["message_id"] in by_id]
    earlier = list(by_id.values())
    what = "instruction" if instructions[0]["instruction"] else "answer"
    return UnreadMessages(
        f"{thread.thread_id} is not done yet: it has an {what} that you had not read",
        f"Act on the {what} shown, then try again: {command(attempted, thread=thread.thread_id)}",
        {"thread_id": thread.thread_id, "messages": plain(messages), "earlier_unread": plain(earlier)},
    )

"""`split`: a planner hands in the tasks for a goal, and any other task divides itself into parts."""

from __future__ import annotations

from typing import Any

from inbox._core import dependencies, steps, terms, transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.paths import outside
from inbox._core.rows import ThreadRow, from_json, queue_name, queue_parts
from inbox._core.tasks import FIX_PREFIX, children_of, has_key, run_of, task_of, wholes_of
from inbox._core.view import View
from inbox._errors import InvalidInput, InvalidState, UnreadMessages, quoted
from inbox._input import values
from inbox._input.content import Content, gather, note
from inbox._input.plan_split import Proposal, for_goal
from inbox._input.task import MOST_CONTEXT_BYTES
from inbox._model import Git, Message, MessageResult
from inbox._rules.code import following, runs
from inbox._rules.mail.done import unread_instruction
from inbox._rules.mail.hold import checked
from inbox._rules.mail.send import open_thread
from inbox._wording import command

MOST_PARTS, MOST_DEPTH = 10, 2
# After any of these, there is more to a task than its parts.
_WORKED_ON = ("handed_in", "reopened", "retry", "message", "replied", "progress", "blocked")


def split(
    context: Context, thread: str, *, plan: dict[str, Any], lease_token: str | None = None
) -> MessageResult:
    """`plan` is what `read_split` made. Either way, the caller's lease ends."""
    thread_id, token = checked(context, thread, lease_token)

    def write(change: Change) -> MessageResult | UnreadMessages:
        thread, role = change.thread(thread_id), task_of(change, thread_id)["role"]
        transitions.require_lease(change, thread, token)
        steps.require_step(thread, "work")
        if role not in ("plan", "work"):
            raise InvalidState(f"{thread_id} is no task that can be split", "Do as its brief says.")
        if refusal := unread_instruction(change, thread, context, "split"):
            return refusal
        message = (_hand_in if role == "plan" else _divide)(change, thread, plan)
        return transitions.written(change, thread, message)

    outcome = context.write(write)
    if isinstance(outcome, UnreadMessages):
        raise outcome
    return outcome


def _for_goal(view: View, planner: ThreadRow, plan: object) -> Proposal:
    proposal = for_goal(plan)
    _require_free(view, planner.run_id, list(proposal.entries))
    # Such a task would pass for the answer to a review or a red job that is yet to come.
    for key in (each for each in proposal.entries if each.lower().startswith(FIX_PREFIX)):
        raise InvalidInput(f"{quoted(key)} begins like the key of a pull request's fix", "Choose another.")
    return proposal


def _require_free(view: View, run: str | None, keys: list[str]) -> None:
    for key in keys if run else ():
        if has_key(view, run, key):
            raise InvalidInput(f"the run already has a thread with the key {quoted(key)}", "Choose another.")


def _content(what: str, proposal: Proposal) -> Content:
    """The plan in full for whoever reads the thread, and as data for whoever draws it."""
    criteria = proposal.purpose.get("criteria", [])
    parts = ["\n".join(f"{at}. {each}" for at, each in enumerate(criteria, 1)), proposal.data.get("context")]
    for key, entry in proposal.entries.items():
        task = entry.task
        facts = {"After": ", ".join(entry.depends_on), "Paths": ", ".join(task.paths), "Check": task.check}
        listed = "\n".join(f"- {name}: {value}" for name, value in facts.items() if value)
        parts += [f"### {key}: {task.subject}", listed, task.context, task.content.body.strip()]
    summary = note(f"{what}: {', '.join(proposal.entries)}").summary
    return gather({"summary": summary, "body": "\n\n".join(filter(None, parts)), "payload": proposal.data})


def _hand_in(change: Change, planner: ThreadRow, plan: object) -> Message:
    proposal = _for_goal(change, planner, plan)
    if planner.review_queue:
        return steps.hand_in(change, planner, _content("A plan", proposal), None)
    return _apply(change, planner, proposal, "The plan, accepted unseen")


def accept(change: Change, planner: ThreadRow, remarks: Content) -> Message:
    """Approve a plan and open its tasks. A plan in the payload of `remarks` takes its place."""
    edited, handed_in = remarks.payload != "{}", steps.content_at(change, planner.handin_event_id or 0)
    proposal = _for_goal(change, planner, from_json((remarks if edited else handed_in).payload))
    said = remarks.body if remarks.summary_is_derived else f"{remarks.summary}\n\n{remarks.body}"
    if (said := said.strip()) != steps.APPROVED:
        # The planner is done, so these words can only be meant for the tasks.
        parts = (f"{change.agent} accepted the plan, and said: {said}", proposal.purpose.get("context"))
        proposal.purpose["context"] = values.clipped("\n\n".join(filter(None, parts)), MOST_CONTEXT_BYTES)
    planner.approved_by = change.agent
    message = change.post(planner, "approved", "progress", planner.created_by, remarks)
    _apply(change, planner, proposal, f"The plan, as {change.agent} edited it" if edited else "The plan")
    return message


def _apply(change: Change, planner: ThreadRow, proposal: Proposal, what: str) -> Message:
    name = planner.run_id or ""
    # The goal stays in the person's own words.
    goal = (run_of(change, name) or {}).get("goal")
    runs.register(change, name, None, {**proposal.purpose, "goal": goal}, None)
    if planner.step == "review":
        planner.return_to_author()
    message = transitions.close(change, planner, "done", _content(what, proposal), planner.author)
    _open(change, planner, proposal, is_parent=False)
    return message


def _open(change: Change, origin: ThreadRow, proposal: Proposal, is_parent: bool) -> list[ThreadRow]:
    """Open the plan's tasks for whoever leads `origin`. Parts are like their parent but for their words."""
    run, own, opened = run_of(change, origin.run_id), task_of(change, origin.thread_id), {}
    worker = origin.work_queue or queue_name(None if origin.pool else origin.assigned_to, origin.pool)
    for key, entry in proposal.entries.items():
        task, task.run = entry.task, origin.run_id
        task.to, task.pool = queue_parts(worker) if is_parent else (None, None)
        opened[key] = thread = open_thread(change, task, run)[0]
        thread.created_by, thread.task_key = origin.created_by, _key(origin, key) if is_parent else key
        if is_parent:
            thread.priority, thread.max_attempts = origin.priority, origin.max_attempts
            # A part may narrow its task's paths, and never widen them.
            if origin.paths and (not task.paths or outside(origin.paths.split("\n"), task.paths)):
                thread.paths = origin.paths
            terms.set_terms(thread, terms.present_terms(origin))
    chains, inherited = following.chains(proposal.order), dependencies.needed_by(change, origin)
    for entry in proposal.order:
        thread = opened[entry.key]
        more: dict[str, Any] = {"chain": chains[entry.key]}
        if is_parent:
            more = {"chain": more["chain"] + own["chain"] + 1, "parent_id": origin.thread_id}
            more["own_terms"] = own["own_terms"]
        following.link(
            change, thread, [opened[each] for each in dict.fromkeys(entry.depends_on)] or inherited
        )
        following.describe(change, thread, entry.task, None, **more)
    return list(opened.values())


def _key(parent: ThreadRow, key: str) -> str | None:
    return values.key(f"{parent.task_key or parent.thread_id}/{key}") if parent.run_id else None


def _divide(change: Change, thread: ThreadRow, plan: object) -> Message:
    room = parts_left(change, thread)
    if not room:
        raise InvalidState(
            f"{thread.thread_id} cannot be split further: a task has at most {MOST_PARTS} parts, "
            f"in {MOST_DEPTH} levels",
            f"Do it yourself, or give up: {command('fail', thread=thread.thread_id)}",
        )
    proposal = Proposal(plan, room)
    _require_free(change, thread.run_id, [_key(thread, key) or "" for key in proposal.entries])
    words = change.message_rows(following.LATEST_TASK, (thread.thread_id,))[0]
    goal, criteria, shared = (proposal.purpose.get(each) for each in ("goal", "criteria", "context"))
    around = [goal, "\n".join(criteria or ()), shared, f"It is one part of this task: {thread.subject}"]
    around += [words["body"], task_of(change, thread.thread_id)["context"]]
    for entry in proposal.entries.values():
        whole = "\n\n".join(filter(None, [entry.task.context, *around]))
        entry.task.context = values.clipped(whole, MOST_CONTEXT_BYTES)
    parts = _open(change, thread, proposal, is_parent=True)
    transitions.hand_back(change, thread)
    dependencies.replace(change, thread, [*dependencies.needed_by(change, thread), *parts])
    change.own_event_id = change.last_event_id + 1
    return change.post(thread, "split", "progress", thread.created_by, _content("Split into", proposal))


def parts_left(view: View, thread: ThreadRow) -> int:
    """Into how many more parts a task may split itself."""
    is_deepest = len(list(wholes_of(view, thread))) >= MOST_DEPTH
    return 0 if is_deepest else MOST_PARTS - len(children_of(view, thread.thread_id))


def is_done_in_parts(view: View, thread: ThreadRow) -> bool:
    """Whether its parts are done, and nobody has worked on it or said more since it was split."""
    if thread.step != "work":
        return False
    query = f"SELECT type FROM events WHERE thread_id = ? AND type IN {('split', *_WORKED_ON)}"
    latest = view.one(f"{query} ORDER BY event_id DESC LIMIT 1", (thread.thread_id,)) or {}
    return latest.get("type") == "split" and all(
        each.status == "done" for each in children_of(view, thread.thread_id)
    )


def close_split(context: Context, thread: str, *, lease_token: str, commit: str | None) -> bool:
    """A runner closes a task whose own check has passed on its parts. False if there is more to it now."""
    thread_id, token = checked(context, thread, lease_token)

    def write(change: Change) -> bool:
        thread = change.thread(thread_id)
        transitions.require_lease(change, thread, token)
        if not is_done_in_parts(change, thread):
            return False
        parts = children_of(change, thread_id)
        results = (change.heads("event_id = ?", (each.result_event_id,))[0]["summary"] for each in parts)
        names = ", ".join(each.task_key or each.thread_id for each in parts)
        content = note(f"Done in its parts: {names or 'the branch had them already'}")
        content.body = "\n".join(
            f"- {each.subject}: {said}" for each, said in zip(parts, results, strict=True)
        )
        content.git = Git(branch=None, commit=commit) if values.is_commit(commit) else None
        transitions.close(change, thread, "done", content)
        transitions.settle_dependents(change, thread)
        return True

    return context.write(write)

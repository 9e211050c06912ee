"""What a lander writes. One lander at a time holds a batch of a branch's threads, all under one token.

Git moves outside any transaction. So `begin_landing` first records the move, and from then on nobody can
cancel or steer those threads until `finish_landing` or `call_off_landing`, by this lander or the next.
"""

from __future__ import annotations

from inbox._core import dependencies, findings, pauses, steps, transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.rows import ThreadRow, queue_name
from inbox._core.view import View
from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._input.content import note
from inbox._model import MAX_BODY_BYTES, Thread
from inbox._rules.code.land_batch import TakenBatch, batch_of
from inbox._rules.code.land_queue import held_by_lander, in_turn, listed

# Why a lander sends a thread back, which ends a round. Each is the type of that event.
RETURNS = ("conflict", "check_failed", "stacked")
# Why threads wait although nobody is to blame. Each is the reason of a pause.
TROUBLES = ("red", "edits_in_the_way", "push_refused", "git_failed", "missing_commit", "stacked")


def take_landings(
    context: Context, branch: str, thread_ids: list[str], lease_token: str, lease_seconds: float
) -> TakenBatch:
    """Claim those of the threads that still wait, and any whose landing was cut short."""
    branch, token = _checked(branch, lease_token)
    wanted, length = set(values.labels(thread_ids, "thread_ids")), values.lease_length(lease_seconds)

    def take(change: Change) -> TakenBatch:
        threads = in_turn(change, branch)
        if any(each.holder and not transitions.holds(change, each, token) for each in threads):
            return TakenBatch(candidates=[], failures=[], is_busy=True)
        for thread in threads:
            if not thread.holder and (thread.thread_id in wanted or thread.landing_tip):
                transitions.move(change, thread, "claimed")
                thread.assigned_to, thread.lease_token, thread.lease_length = change.agent, token, length
                change.restart_lease(thread)
                thread.claim_event_id = change.log(thread, "claimed", f"Claimed by the lander {change.agent}")
                transitions.settle_dependents(change, thread)
                _note_strays(change, thread)
        return batch_of(change, [each for each in threads if each.holder])

    return context.write(take)


def _note_strays(change: Change, thread: ThreadRow) -> None:
    changes = steps.content_at(change, thread.handin_event_id or 0).changes if thread.paths else None
    if changes and changes.outside_paths:
        summary = f"It changes files outside its paths: {', '.join(changes.outside_paths)}"
        findings.add(change, thread.thread_id, thread.pinned_commit or "", "outside_paths", summary)


def note_finding(
    context: Context,
    branch: str,
    lease_token: str,
    thread: str,
    kind: str,
    summary: str,
    check_id: str | None = None,
    accepts: str | None = None,
) -> bool:
    """Record a finding on a thread of the batch. Returns whether someone has allowed it."""
    branch, token = _checked(branch, lease_token)
    thread_id, check_id = values.label(thread, "thread"), values.optional_label(check_id, "check_id")
    summary, accepts = (
        values.text(summary, "summary", MAX_BODY_BYTES),
        values.optional_label(accepts, "accepts"),
    )

    def record(change: Change) -> bool:
        if not (held := _mine(change, branch, token).get(thread_id)):
            return False
        findings.add(change, thread_id, held.pinned_commit or "", kind, summary, check_id, accepts)
        # Nobody is asked about their own work. An earlier approval did not answer a question about tests.
        agree = [held.author, *(steps.approvers(change, held) if kind == "protected" else ())]
        is_for_creator = findings.judge_of(change, held, kind) == queue_name(held.created_by, None)
        if kind in findings.HOLDING and is_for_creator and held.created_by in agree:
            findings.allow(change, held, kind, held.created_by)
        return any(each.kind == kind and each.allowed_by for each in findings.standing(change, [thread_id]))

    return context.write(record)


def renew_landings(context: Context, branch: str, lease_token: str) -> list[str]:
    """Renew the batch's leases, and return the ids of the threads that are still held."""
    branch, token = _checked(branch, lease_token)

    def renew(change: Change) -> list[str]:
        change.see_agent()
        for thread in (held := _mine(change, branch, token)).values():
            change.restart_lease(thread)
        return list(held)

    return context.write(renew, durable=False)


def begin_landing(
    context: Context, branch: str, lease_token: str, thread_ids: list[str], base: str, tip: str
) -> bool:
    """Record the move from `base` to `tip`: the point of no return. False if a thread is no longer held."""
    branch, token = _checked(branch, lease_token)
    wanted, base, tip = values.labels(thread_ids, "thread_ids"), values.commit(base), values.commit(tip)

    def begin(change: Change) -> bool:
        held = _mine(change, branch, token)
        if not held.keys() >= set(wanted):
            return False
        for thread in (held[each] for each in wanted):
            transitions.move(change, thread, "in_progress")
            thread.landing_base, thread.landing_tip = base, tip
            change.restart_lease(thread)
            change.log(thread, "landing", f"Moving {branch} to {tip[:12]}")
            transitions.settle_dependents(change, thread)
        return True

    return context.write(begin)


def finish_landing(context: Context, branch: str, lease_token: str, landed: dict[str, str]) -> list[str]:
    """Close the threads whose commits were seen on the branch. Returns the ids of those that were held."""
    branch, token = _checked(branch, lease_token)
    if not isinstance(landed, dict):
        raise InvalidInput(f"landed cannot be {quoted(landed)}", "Map each thread's id to its commit.")
    commits = {thread_id: values.commit(commit) for thread_id, commit in landed.items()}

    def finish(change: Change) -> list[str]:
        held = _mine(change, branch, token)
        finished = [held[each] for each in commits if each in held]
        if any(each.landing_tip for each in finished):
            pauses.end(change, "branch", branch, "red")  # the new tip has passed
        for thread in finished:
            commit = commits[thread.thread_id]
            change.log(thread, "landed", f"Landed on {branch} as {commit[:12]}")
            steps.finish(change, thread, commit)
            transitions.settle_dependents(change, thread)
        for run in {each.run_id for each in finished if each.run_id}:
            # Its last checks and its verifier have not seen this.
            change.run("UPDATE runs SET state = 'stopped' WHERE name = ? AND state = 'done'", (run,))
        return [each.thread_id for each in finished]

    return context.write(finish)


def call_off_landing(context: Context, branch: str, lease_token: str) -> None:
    """Record that the move which was begun has not happened, and no longer can."""
    branch, token = _checked(branch, lease_token)

    def call_off(change: Change) -> None:
        for thread in _mine(change, branch, token).values():
            thread.landing_base = thread.landing_tip = None

    context.write(call_off)


def return_landing(
    context: Context,
    branch: str,
    lease_token: str,
    thread: str,
    reason: str,
    summary: str,
    body: str,
    files: list[str],
    printed: bool = False,
) -> Thread | None:
    """Send a thread back to work, or to review over a finding. Returns None if it is no longer held."""
    branch, token = _checked(branch, lease_token)
    thread_id, reason = (
        values.label(thread, "thread"),
        values.choice(reason, "reason", RETURNS + findings.HOLDING),
    )
    content = note(values.text(summary, "summary", MAX_BODY_BYTES))
    content.body, content.is_printed = values.text(body, "the body", MAX_BODY_BYTES), bool(printed)
    # Stored one on each line.
    paths = [values.text(each, "files").replace("\n", " ") for each in listed(files, "files")]

    def give_up(change: Change) -> Thread | None:
        if not (held := _mine(change, branch, token).get(thread_id)):
            return None
        if reason in findings.HOLDING:
            steps.ask(change, held, findings.judge_of(change, held, reason), content)
        else:
            steps.send_back(change, held, reason, content, paths)
        transitions.settle_dependents(change, held)
        return change.record(held)

    return context.write(give_up)


def release_landings(context: Context, branch: str, lease_token: str) -> None:
    """Put what is left of a batch back in the queue, as it is."""
    branch, token = _checked(branch, lease_token)

    def release(change: Change) -> None:
        for thread in _mine(change, branch, token).values():
            transitions.requeue(change, thread)
            change.log(thread, "released", f"Waits to land on {branch}")
            transitions.settle_dependents(change, thread)

    context.write(release)


def report_troubles(
    context: Context, branch: str, troubles: list[dict[str, object]], is_alone: bool = True
) -> list[str]:
    """Make the branch's pauses match `troubles`, each a `reason`, a `summary` and `thread_ids`.

    Returns the reasons that are new. Only for those are the threads' creators told. A lander that is not
    alone, as it leaves threads to others, ends only the pauses that it began.
    """
    branch = values.branch(branch, "branch")
    wanted = {}
    for each in listed(troubles, "troubles"):
        given = each if isinstance(each, dict) else {}
        wanted[values.choice(given.get("reason"), "reason", TROUBLES)] = (
            values.text(given.get("summary"), "summary", MAX_BODY_BYTES),
            set(values.labels(given.get("thread_ids"), "thread_ids")),
        )

    def report(change: Change) -> list[str]:
        change.see_agent()
        for row in change.all("SELECT * FROM pauses WHERE scope = 'branch' AND name = ?", (branch,)):
            if row["reason"] not in wanted and (is_alone or row["agent"] == change.agent):
                pauses.end(change, "branch", branch, row["reason"])
        waiting = in_turn(change, branch) if wanted else []
        for thread in waiting if "red" in wanted else ():
            if thread.thread_id in wanted["red"][1]:
                dependencies.waive(change, thread)
        return [
            reason
            for reason, (summary, ids) in wanted.items()
            if (held_up := [each for each in waiting if each.thread_id in ids])
            and pauses.begin(change, "branch", branch, reason, summary, held_up=held_up)
        ]

    return context.write(report)


def _mine(view: View, branch: str, token: str) -> dict[str, ThreadRow]:
    return {
        each.thread_id: each for each in held_by_lander(view, branch) if transitions.holds(view, each, token)
    }


def _checked(branch: str, lease_token: str) -> tuple[str, str]:
    return values.branch(branch, "branch"), values.label(lease_token, "lease_token")

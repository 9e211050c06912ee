"""What a runner needs to know: whether work may still come, and how a claim of its own stands."""

from __future__ import annotations

from inbox._core import cursors, transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.queues import Queues
from inbox._core.rows import event_record, timestamp
from inbox._core.view import View, marks, threads_query
from inbox._core.wait import Wait
from inbox._input import values
from inbox._model import HELD, SYSTEM, Event, Record, Result
from inbox._rules.code.pause import runner_name

# The end of someone else's last thread wakes no queue, so a runner that waits for it has to look.
_IDLE_POLL_SECONDS = 0.25
_MOST_CANDIDATES = 500
PRUNED = "pruned"


class Outlook(Result):
    """`state` is `ready`, `dismissed` or `idle`. `paused_for` has the reasons of the runner's own pauses."""

    state: str
    paused_for: list[str]


class ClaimState(Record):
    """`ended` is the event that ended the claim. `unseen` counts unread instructions and answers.

    `finished` is the latest event by which the command said `done` and left the rest to the runner, or 0.
    """

    ended: Event | None
    status: str
    paused: bool
    unseen: int
    finished: int
    landed_commit: str | None
    last_event_id: int


def _queues(context: Context, pools: list[str]) -> Queues:
    return Queues(context.named(), values.names(pools, "pool"))


def wait_for_work(context: Context, pools: list[str], until_idle: bool, timeout_seconds: float) -> Outlook:
    queues, wait = _queues(context, pools), Wait(context, values.timeout(timeout_seconds))

    def look(view: View) -> Outlook | None:
        if queues.next_ready(view):
            state = "ready"
        elif queues.is_dismissed(view):
            state = "dismissed"
        elif until_idle and queues.is_idle(view):
            state = "idle"
        else:
            if until_idle:
                wait.look_within(_IDLE_POLL_SECONDS)
            return None
        own = view.all(
            "SELECT reason FROM pauses WHERE scope = 'runner' AND name = ?",
            (runner_name(queues.agent, queues.pools),),
        )
        return Outlook(state=state, paused_for=[row["reason"] for row in own])

    return wait.until(
        queues.topics(),
        lambda: wait.read(look),
        lambda: wait.empty("timeout", "no thread is ready", "Wait again."),
    )


def thread_to_try(context: Context, pools: list[str], failed: list[str]) -> str | None:
    """A ready thread that is not among `failed`, or else the one with the most attempts left."""
    queues, avoided = _queues(context, pools), set(values.labels(failed, "failed"))

    def look(view: View) -> str | None:
        ready = view.all(
            "SELECT thread_id, max_attempts - attempts AS attempts_left FROM threads WHERE stage = 'ready' "
            f"AND (assigned_to = ? OR pool IN ({marks(queues.pools) or 'NULL'})) "
            "ORDER BY priority DESC, seq LIMIT ?",
            (queues.agent, *queues.pools, _MOST_CANDIDATES),
        )
        untried = [row for row in ready if row["thread_id"] not in avoided]
        for row in untried + sorted(ready, key=lambda row: -row["attempts_left"]):
            if not view.in_way_of(view.thread(row["thread_id"])):
                return str(row["thread_id"])
        return None

    return context.read(look)


def check_in(context: Context, pools: list[str], waits_seconds: float) -> list[str]:
    """Make an idle runner show in `status`, and its name and pools known. Returns why pools are paused."""
    queues, seconds = _queues(context, pools), values.timeout(waits_seconds)

    def write(change: Change) -> list[str]:
        queues.check_in(change, seconds)
        query = "SELECT summary FROM pauses WHERE scope = 'pool' AND name IN ({})"
        return [row["summary"] for row in change.all_in(query, queues.pools)]

    return context.write(write, durable=False)


def claim_state(context: Context, thread: str, claim_event_id: int) -> ClaimState:
    thread_id, claimed = values.label(thread, "thread"), values.event_cursor(claim_event_id)

    def look(view: View) -> ClaimState:
        found = view.threads(*threads_query([thread_id]))
        if not found:
            return _pruned(view, thread_id)
        thread, since = found[0], "FROM events WHERE thread_id = ? AND event_id > ?"
        ending = view.one(
            f"SELECT * {since} AND status NOT IN ({marks(HELD)}) ORDER BY event_id LIMIT 1",
            (thread_id, claimed, *HELD),
        )
        finished = view.all(
            f"SELECT event_id {since} AND type IN ('finished', 'finished_no_changes') ORDER BY event_id",
            (thread_id, claimed),
        )
        return ClaimState(
            ended=event_record(ending) if ending else None,
            status=thread.status,
            paused=bool(thread.paused),
            unseen=cursors.count_unread(view, thread, "kind IN ('answer', 'control')"),
            finished=finished[-1]["event_id"] if finished else 0,
            landed_commit=thread.landed_commit,
            last_event_id=view.last_event_id,
        )

    return context.read(look)


def _pruned(view: View, thread_id: str) -> ClaimState:
    """Only a closed thread is pruned, but how it ended is gone with it."""
    ending = Event(
        event_id=view.last_event_id,
        type=PRUNED,
        thread_id=thread_id,
        agent=SYSTEM,
        status="cancelled",
        message_id=None,
        summary="The thread was closed and pruned",
        created_at=timestamp(view.now),
    )
    return ClaimState(
        ended=ending,
        status="cancelled",
        paused=False,
        unseen=0,
        finished=0,
        landed_commit=None,
        last_event_id=view.last_event_id,
    )


def rewind_questions(context: Context, thread: str, lease_token: str) -> None:
    """Let a script that is run again repeat its questions. `ask` then finds their answers in turn."""
    thread_id, token = values.label(thread, "thread"), values.label(lease_token, "lease_token")

    def rewind(change: Change) -> None:
        for thread in change.threads(*threads_query([thread_id])):
            if transitions.holds(change, thread, token) and thread.status != "blocked":
                thread.question_event_id = None

    context.write(rewind, durable=False)

"""What a runner needs to know: whether work may still come, and how a claim of its own stands."""

from __future__ import annotations

from inbox._core import cursors, transitions
from inbox._core.change import Change, queue_topic
from inbox._core.context import Context
from inbox._core.rows import View, event_record, marks, threads_query, timestamp
from inbox._core.wait import Wait
from inbox._model import HELD, SYSTEM, Event, Record, Result
from inbox._rules.claim import any_in_stage, is_dismissed

# The end of someone else's last thread rings no queue, so a runner that waits for it has to look.
_IDLE_POLL_SECONDS = 0.25
PRUNED = "pruned"


class Outlook(Result):
    """`state` is `ready`, `dismissed` or `idle`."""

    state: str


class ClaimState(Record):
    """`ended` is the event that ended the claim. `unseen` counts unread instructions and answers."""

    ended: Event | None
    status: str
    paused: bool
    unseen: int
    last_event_id: int


def wait_for_work(context: Context, pools: list[str], until_idle: bool, seconds: float) -> Outlook:
    agent, wait = context.named(), Wait(context, seconds)
    queues = [("agent", agent), *(("pool", name) for name in pools)]

    def any_in(view: View, *stages: str) -> bool:
        return any(any_in_stage(view, kind, name, *stages) for kind, name in queues)

    def look(view: View) -> Outlook | None:
        if any_in(view, "ready"):
            return Outlook(state="ready")
        if is_dismissed(view, agent, pools):
            return Outlook(state="dismissed")
        if until_idle:
            # What others hold counts, since it may come back.
            if not any_in(view, "waiting", *HELD):
                return Outlook(state="idle")
            wait.look_within(_IDLE_POLL_SECONDS)
        return None

    return wait.until(
        [queue_topic(*queue) for queue in queues],
        lambda: wait.read(look),
        lambda: wait.empty("timeout", "no thread is ready", "Wait again."),
    )


def check_in(context: Context) -> None:
    """An idle runner shows in `status`, and its name becomes known."""
    context.write(lambda change: change.see_agent(), durable=False)


def claim_state(context: Context, thread_id: str, claim_event_id: int) -> ClaimState:
    def look(view: View) -> ClaimState:
        found = view.threads(*threads_query([thread_id]))
        if not found:
            return _pruned(view, thread_id)
        thread = found[0]
        ending = view.one(
            f"SELECT * FROM events WHERE thread_id = ? AND event_id > ? AND status NOT IN ({marks(HELD)}) "
            "ORDER BY event_id LIMIT 1",
            (thread_id, claim_event_id, *HELD),
        )
        return ClaimState(
            ended=event_record(ending) if ending else None,
            status=thread.status,
            paused=bool(thread.paused),
            unseen=sum(row["kind"] in ("answer", "control") for row in cursors.unread_heads(view, thread)),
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
        ended=ending, status="cancelled", paused=False, unseen=0, last_event_id=view.last_event_id
    )


def rewind_questions(context: Context, thread_id: str, token: str) -> None:
    """A script that is run again repeats its questions. `ask` then finds them in turn, with their answers."""

    def rewind(change: Change) -> None:
        for thread in change.threads(*threads_query([thread_id])):
            if transitions.holds(change, thread, token) and thread.status != "blocked":
                thread.question_event_id = None

    context.write(rewind, durable=False)


def message_events(context: Context, thread_id: str) -> dict[str, str]:
    """The type of the event behind each of a thread's messages, by message id."""
    query = "SELECT message_id, type FROM events WHERE thread_id = ? AND message_id IS NOT NULL"
    return context.read(
        lambda view: {row["message_id"]: row["type"] for row in view.all(query, (thread_id,))}
    )

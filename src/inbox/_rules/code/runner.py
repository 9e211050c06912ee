"""What a runner needs to know: whether work may still come, and how a claim of its own stands."""

from __future__ import annotations

from inbox._core import cursors, transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.paths import overlap
from inbox._core.queues import Queues
from inbox._core.rows import LIVE, ThreadRow, event_record, timestamp
from inbox._core.view import View, marks, threads_query
from inbox._core.wait import Wait
from inbox._input import values
from inbox._model import HELD, SYSTEM, Event, Record, Result
from inbox._rules.code.pause import runner_name
from inbox._rules.mail.done import own_done

# The end of someone else's last thread wakes no queue, so a runner that waits for it has to look.
_IDLE_POLL_SECONDS = 0.25
_MOST_CANDIDATES = 200
_MOVING = ("ready", *HELD)
_ACCOUNT_CHARACTERS = 16_000
PRUNED = "pruned"


class Outlook(Result):
    """`state` is `ready`, `dismissed` or `idle`. `paused_for` has the reasons of the runner's own pauses.

    `thread_id` is the one to claim, if that may not be simply the next.
    """

    state: str
    paused_for: list[str]
    thread_id: str | None


class Said(Record):
    """A command's own `done`. `account` is the start of its text."""

    account: str
    no_changes: bool


class ClaimState(Record):
    """`ended` is the event that ended the claim. `unseen` counts unread instructions and answers.

    `finished` is the latest event by which the command said `done` and left the rest to the runner, or 0.
    """

    ended: Event | None
    status: str
    paused: bool
    # Whether its question is open. An instruction ends the lease's pause, but answers nothing.
    asking: bool = False
    unseen: int
    finished: int
    last_event_id: int
    said: Said | None = None


def _queues(context: Context, pools: list[str]) -> Queues:
    return Queues(context.named(), values.names(pools, "pool"))


def wait_for_work(context: Context, pools: list[str], until_idle: bool, timeout_seconds: float) -> Outlook:
    queues, wait = _queues(context, pools), Wait(context, values.timeout(timeout_seconds))

    def look(view: View) -> Outlook | None:
        head = queues.next_ready(view)
        chosen = _choice(view, head) if head and head.run_id and head.pool and head.step == "work" else head
        if head and not chosen:
            return None
        if head:
            state = "ready"
        elif queues.is_dismissed(view):
            state = "dismissed"
        elif until_idle and queues.is_idle(view) and not _may_have_to_judge(view, queues.pools):
            state = "idle"
        else:
            if until_idle:
                wait.look_within(_IDLE_POLL_SECONDS)
            return None
        own = view.all(
            "SELECT reason FROM pauses WHERE scope = 'runner' AND name = ?",
            (runner_name(queues.agent, queues.pools),),
        )
        reasons, other = (
            [row["reason"] for row in own],
            chosen.thread_id if chosen and chosen is not head else None,
        )
        return Outlook(state=state, paused_for=reasons, thread_id=other)

    return wait.until(
        queues.topics(),
        lambda: wait.read(look),
        lambda: wait.empty("timeout", "no thread is ready", "Wait again."),
    )


def _may_have_to_judge(view: View, pools: list[str]) -> bool:
    """No thread names its run's judges until the lander has found that it changes a test."""
    query = (
        "SELECT name FROM runs r WHERE judge_pool IN ({}) AND EXISTS "
        f"(SELECT 1 FROM threads t WHERE t.run_id = r.name AND t.land_branch IS NOT NULL AND {LIVE})"
    )
    return bool(view.all_in(query, pools))


def _choice(view: View, head: ThreadRow) -> ThreadRow | None:
    """Which of the ready tasks of a run that stand like `head` starts first, or None if all have to wait.

    The longest chain goes first. Tasks whose paths overlap keep the plan's order while anything moves.
    """
    query = (
        "SELECT t.thread_id, t.seq, t.paths FROM threads t LEFT JOIN tasks k ON k.thread_id = t.thread_id "
        "WHERE t.run_id = ? AND t.stage = 'ready' AND t.step = 'work' AND t.pool || '' = ? AND "
        "t.priority + 0 = ? "
        "ORDER BY COALESCE(k.chain, 0) DESC, t.seq LIMIT ?"
    )
    ready = view.all(query, (head.run_id, head.pool, head.priority, _MOST_CANDIDATES))
    for row in ready:
        thread = view.thread(row["thread_id"])
        if not (view.in_way_of(thread) or _would_overtake(view, thread)):
            return thread
    moving = (
        f"SELECT 1 AS found FROM threads WHERE run_id = ? AND stage IN ({marks(_MOVING)}) AND (stage "
        "<> 'ready' OR step <> 'work') LIMIT 1"
    )
    return None if len(ready) < _MOST_CANDIDATES and view.one(moving, (head.run_id, *_MOVING)) else head


def _would_overtake(view: View, thread: ThreadRow) -> bool:
    if not thread.paths or thread.holds_paths:
        return False
    earlier = view.all(
        "SELECT paths FROM threads t WHERE run_id = ? AND stage IN ('ready', 'waiting') AND seq + 0 < ? "
        "AND priority + 0 >= ? AND paths IS NOT NULL AND NOT EXISTS "
        "(SELECT 1 FROM dependencies d WHERE d.thread_id = t.thread_id AND d.depends_on = ?)",
        (thread.run_id, thread.seq, thread.priority, thread.thread_id),
    )
    patterns = {pattern for row in earlier for pattern in row["paths"].split("\n")}
    return any(overlap(own, other) for own in thread.paths.split("\n") for other in patterns)


def closed_threads(context: Context, thread_ids: list[str]) -> dict[str, str | None]:
    """For each of the threads that is closed, the commit that it handed in if that has landed."""
    wanted = values.labels(thread_ids, "thread_ids")
    query = (
        "SELECT thread_id, landed_commit, pinned_commit FROM threads WHERE thread_id IN ({}) AND "
        "result_event_id > 0"
    )
    rows = context.read(lambda view: view.all_in(query, wanted))
    return {row["thread_id"]: row["landed_commit"] and row["pinned_commit"] for row in rows}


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
        own = own_done(view, thread, claimed)
        state = ClaimState(
            ended=event_record(ending) if ending else None,
            status=thread.status,
            paused=bool(thread.paused),
            unseen=cursors.count_unread(view, thread, "kind IN ('answer', 'control')"),
            finished=own["event_id"] if own else 0,
            last_event_id=view.last_event_id,
        )
        if thread.status == "blocked":
            state.asking = bool(view.heads("event_id = ? AND awaited = 1", (thread.question_event_id,)))
        if own:
            message = view.messages_at([own["event_id"]], _ACCOUNT_CHARACTERS)[0]
            parts = (
                [message.body]
                if message.body.startswith(message.summary)
                else [message.summary, message.body]
            )
            state.said = Said(
                account="\n\n".join(parts).strip(), no_changes=own["type"] == "finished_no_changes"
            )
        return state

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

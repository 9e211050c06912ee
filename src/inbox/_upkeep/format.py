"""The export format: its records, and the column of each field.

The format is public and every later release reads it, whatever the schema has become. So it carries facts
only: what `derived` can work out is left to the import. A new field is `added`, so that older exports still
load. docs/upkeep.md describes the format.
"""

from __future__ import annotations

from inbox._core.rows import PENDING_STAGES
from inbox._input import values
from inbox._model import KINDS, MAX_ARTIFACT_BYTES, MAX_BODY_BYTES, PRIORITIES, STATUSES, STEPS
from inbox._store.schema.v3 import MARK_PRINTED
from inbox._upkeep.fields import (
    AMOUNT,
    BRANCH,
    FLAG,
    LABEL,
    LEASE_LENGTH,
    NAME,
    NAME_OR_LANDING_POOL,
    QUEUE,
    TEXT,
    TIME,
    Shape,
    Type,
    added,
    id_of,
    joined,
    list_of,
    matching,
    nested,
    nullable,
    whole,
    word,
)

FORMAT, VERSION = "inbox-export", 3
PIECE_BYTES = 768 << 10  # 1 MiB in base64

_A_STATUS, _A_PRIORITY, _STEP = word(STATUSES), word(PRIORITIES), word(STEPS)
_THREAD, _MESSAGE, _CHECK = id_of("thr"), id_of("msg"), id_of("chk")
_EVENT, _COUNT, _LARGE_COUNT = whole(1, 2**62), whole(0, 2**31 - 1), whole(0, 2**63 - 1)
_DIGEST = matching("[0-9a-f]{1,64}", "hexadecimal")
_SHA256 = matching("[0-9a-f]{64}", "64 hexadecimal digits")
_COMMIT = matching("[0-9a-f]{40}|[0-9a-f]{64}", "a commit's full hash")
_SIZE = whole(0, MAX_ARTIFACT_BYTES)
_WORD = matching("[a-z_]{1,64}", "a word")
_LONG_TEXT = Type(lambda value, name: values.text(value, f"the field {name}", MAX_BODY_BYTES))
_LINES = joined(_LONG_TEXT, "\n")
_STAGE = Type(
    lambda value, name: "ready" if _A_STATUS.load(value, name) == "pending" else value,
    lambda stage: "pending" if stage in PENDING_STAGES else stage,
)
_PRIORITY = Type(lambda value, name: PRIORITIES.index(_A_PRIORITY.load(value, name)), PRIORITIES.__getitem__)
_TOKENS = dict.fromkeys(("input_tokens", "cached_tokens", "output_tokens"), nullable(_LARGE_COUNT))
_USAGE = Shape(**_TOKENS, cost_usd=nullable(AMOUNT), seconds=AMOUNT)
_CHANGES = Shape(
    since=nullable(TEXT),
    **dict.fromkeys(("files", "added", "removed"), _LARGE_COUNT),
    paths=list_of(_LONG_TEXT),
    uncommitted_in=nullable(_LONG_TEXT),
    outside_paths=added(list_of(_LONG_TEXT)),
    also_since=added(list_of(_COMMIT)),
)

HEADER = Shape(last_event_id=whole(0, 2**62), pruned_through=whole(0, 2**62))
ARTIFACT = Shape(
    "artifacts",
    artifact_id=id_of("art"),
    kind=LABEL,
    path=TEXT,
    size=nullable(_SIZE),
    sha256=nullable(_SHA256),
)

# In the order of the file, in which a record refers only to what is already there or is checked at the end.
RECORDS = {
    "recipient": Shape(
        "recipients",
        "kind name",
        kind=word(("agent", "pool")),
        name=NAME_OR_LANDING_POOL,
        last_seen=nullable(TIME),
        dismissed=FLAG,
        pools=added(joined(NAME, ",")),
        waiting_until=added(TIME),
    ),
    "thread": Shape(
        "threads",
        "seq",
        "dependencies unfinished failed_dependencies has_dependents",
        thread_id=_THREAD,
        subject=TEXT,
        status=(_STAGE, "stage"),
        priority=_PRIORITY,
        created_by=NAME,
        assigned_to=nullable(NAME),
        pool=nullable(NAME_OR_LANDING_POOL),
        run_id=nullable(LABEL),
        key=(nullable(LABEL), "task_key"),
        plan_hash=nullable(_DIGEST),
        attempts=_COUNT,
        max_attempts=_COUNT,
        due_at=nullable(TIME),
        lease_token=nullable(id_of("lease")),
        lease_seconds=(nullable(LEASE_LENGTH), "lease_length"),
        lease_paused=(FLAG, "paused"),
        lease_active_at=(nullable(TIME), "active_at"),
        lapsed_agent=nullable(NAME),
        first_event_id=(_EVENT, "seq"),
        claim_event_id=nullable(_EVENT),
        question_event_id=nullable(_EVENT),
        result_event_id=nullable(_EVENT),
        last_event_id=_EVENT,
        latest_message_id=_MESSAGE,
        created_at=TIME,
        updated_at=TIME,
        step=added(_STEP, "work"),
        work_queue=added(QUEUE),
        review_queue=added(QUEUE),
        land_branch=added(BRANCH),
        round=added(_COUNT, 1),
        max_rounds=added(_COUNT, 3),
        author=added(NAME),
        handin_event_id=added(_EVENT),
        pinned_commit=added(_COMMIT),
        approved_by=added(NAME),
        base_commit=added(LABEL),
        landing_base=added(_COMMIT),
        landing_tip=added(_COMMIT),
        landed_commit=added(_COMMIT),
        paths=added(_LINES),
        holds_paths=added(FLAG, 0),
        turn_files=added(_LINES),
        holds_turn=added(FLAG, 0),
        by_runner=added(FLAG, 0),
        holder_session=added(TEXT),
        usage=added(nested(_USAGE)),
    ),
    "dependency": Shape(
        "dependencies",
        "thread_id depends_on",
        thread_id=_THREAD,
        depends_on=_THREAD,
        position=_COUNT,
        waived=added(FLAG, 0),
    ),
    "event": Shape(
        "events",
        "event_id",
        event_id=_EVENT,
        type=_WORD,
        thread_id=nullable(_THREAD),
        agent=NAME,
        status=nullable(_A_STATUS),
        message_id=nullable(_MESSAGE),
        summary=TEXT,
        created_at=TIME,
    ),
    # Also `content_base64`: the piece that starts at `offset`.
    "blob": Shape("blobs", "sha256", sha256=_SHA256, size=_SIZE, offset=_SIZE),
    # Also `payload_json` and `artifacts`.
    "message": Shape(
        "messages",
        "event_id",
        "instruction unread",
        message_id=_MESSAGE,
        event_id=_EVENT,
        thread_id=_THREAD,
        kind=word(KINDS),
        from_agent=NAME,
        to_agent=nullable(NAME),
        in_reply_to=nullable(_MESSAGE),
        awaited=FLAG,
        git_branch=nullable(TEXT),
        git_commit=nullable(TEXT),
        created_at=TIME,
        summary=TEXT,
        body=_LONG_TEXT,
        changes=added(nested(_CHANGES)),
        read_ahead=added(FLAG, 0),
        printed=added(FLAG, 0),
    ),
    "cursor": Shape(
        "thread_reads",
        "thread_id agent",
        thread_id=_THREAD,
        agent=NAME,
        last_read_message_id=_MESSAGE,
        last_read_event_id=_EVENT,
    ),
    "idempotency_key": Shape(
        "idempotency_keys",
        "agent scope idempotency_key",
        agent=NAME,
        scope=matching(r"|claim|thr_\w{1,64}", '"", "claim" or a thread\'s id'),
        key=(LABEL, "idempotency_key"),
        fingerprint=_DIGEST,
        thread_id=nullable(_THREAD),
        first_event_id=(_EVENT, "event_id"),
        last_event_id=_EVENT,
    ),
    "pause": Shape(
        "pauses",
        "scope name reason",
        scope=word(("pool", "runner", "branch")),
        name=TEXT,
        reason=LABEL,
        summary=TEXT,
        agent=NAME,
        since=TIME,
        until=(nullable(TIME), "ends_at"),
    ),
    "attempt": Shape(
        "attempts",
        "event_id",
        claim_event_id=(_EVENT, "event_id"),
        thread_id=_THREAD,
        agent=NAME,
        step=_STEP,
        started_at=TIME,
        updated_at=TIME,
        **_TOKENS,
        cost_microdollars=(nullable(_LARGE_COUNT), "cost"),
        milliseconds=_LARGE_COUNT,
        preset=nullable(LABEL),
        session=nullable(TEXT),
        briefed_through=_LARGE_COUNT,
        budget_microdollars=(nullable(_LARGE_COUNT), "budget_cost"),
        budget_tokens=nullable(_LARGE_COUNT),
        check=(nullable(_LONG_TEXT), "check_command"),
        given_back=FLAG,
        outcome=added(_WORD),
    ),
    "log": Shape("logs", "thread_id position", thread_id=_THREAD, position=_LARGE_COUNT, text=_LONG_TEXT),
    "notifier": Shape(
        "notifiers", "destination", destination=LABEL, first_event_id=_LARGE_COUNT, last_event_id=_LARGE_COUNT
    ),
    "run": Shape(
        "runs",
        "name",
        run_id=(LABEL, "name"),
        leader=NAME,
        **dict.fromkeys(("source", "goal", "context", "command"), nullable(_LONG_TEXT)),
        criteria=nullable(_LINES),
        state=_WORD,
        alive_until=nullable(TIME),
        pool=nullable(NAME),
        land_branch=nullable(BRANCH),
        push=nullable(LABEL),
        check=(nullable(_LONG_TEXT), "check_command"),
        review_queue=nullable(QUEUE),
        max_rounds=nullable(_COUNT),
        judge_pool=nullable(NAME),
        request_base=nullable(BRANCH),
        request_number=nullable(_COUNT),
        request_url=nullable(_LONG_TEXT),
        request_state=nullable(_WORD),
        created_at=TIME,
        updated_at=TIME,
    ),
    "task": Shape(
        "tasks",
        "thread_id",
        thread_id=_THREAD,
        role=_WORD,
        parent_id=nullable(_THREAD),
        source=nullable(_LONG_TEXT),
        digest=nullable(_DIGEST),
        context=nullable(_LONG_TEXT),
        check=(nullable(_LONG_TEXT), "check_command"),
        merges=nullable(_COMMIT),
        chain=_COUNT,
        own_terms=nullable(matching("[a-z_,]{0,200}", "names of terms")),
    ),
    "pruned_task": Shape(
        "pruned_tasks",
        "run_id task_key",
        run_id=LABEL,
        key=(LABEL, "task_key"),
        digest=_DIGEST,
        is_reverted=FLAG,
    ),
    "check": Shape(
        "checks",
        "check_id",
        check_id=_CHECK,
        run_id=nullable(LABEL),
        kind=_WORD,
        branch=nullable(BRANCH),
        commit=(nullable(_COMMIT), "git_commit"),
        tree=(nullable(_COMMIT), "git_tree"),
        is_trusted=FLAG,
        command=_LONG_TEXT,
        verdict=_WORD,
        cause=TEXT,
        milliseconds=_LARGE_COUNT,
        created_at=TIME,
        output=_LONG_TEXT,
    ),
    "checked": Shape("checked", "thread_id check_id", thread_id=_THREAD, check_id=_CHECK),
    "finding": Shape(
        "findings",
        "thread_id git_commit kind",
        thread_id=_THREAD,
        commit=(_COMMIT, "git_commit"),
        kind=_WORD,
        summary=TEXT,
        check_id=nullable(_CHECK),
        allowed_by=nullable(NAME),
        accepts=nullable(LABEL),
        created_at=TIME,
    ),
}
# An older export neither has nor counts these.
ADDED_RECORDS = (
    *("pause", "attempt", "log", "notifier"),
    *("run", "task", "pruned_task", "check", "checked", "finding"),
)
# An older export has these, which no longer mean anything.
DROPPED_FIELDS = ("thread.runner_finishes",)
# For each older version, what the migrations since then have filled in beyond the fields' defaults.
UPGRADES = {
    1: "UPDATE threads SET by_runner = 1 "
    "WHERE pool IS NOT NULL AND substr(assigned_to, 1, 7) = 'runner-' AND length(assigned_to) = 13",
    2: MARK_PRINTED,
}

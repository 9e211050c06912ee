"""What must hold in every inbox, whatever was killed or raced. Each check takes one pass over a table."""

from __future__ import annotations

import graphlib
from collections.abc import Iterator

from inbox._core.rows import landing_pool
from inbox._core.view import View
from inbox._model import STEPS, SYSTEM, TRANSITIONS
from inbox._upkeep.derived import DERIVED, IS_CLOSED, IS_HELD, IS_OPEN, IS_PENDING, among

_EXAMPLES = 3
_PAGE = 1000
_NAMED_BY = {
    "threads": "thread_id",
    "messages": "message_id",
    "recipients": "name",
    "inbox_state": "'the inbox'",
}
_THREADS = "SELECT t.thread_id AS name FROM threads t"
_MESSAGES = "SELECT m.message_id AS name FROM messages m"
_STATUS = f"CASE WHEN t.stage {IS_PENDING} THEN 'pending' ELSE t.stage END"
_MOVES = among([f"{old}>{new}" for old, allowed in TRANSITIONS.items() for new in allowed])
_STEPS = """SELECT event_id AS name FROM (
    SELECT event_id, type, status, LAG(status) OVER (PARTITION BY thread_id ORDER BY event_id) AS earlier
    FROM events WHERE thread_id IS NOT NULL) AS steps"""
_ANSWERED = (
    "EXISTS (SELECT 1 FROM messages a WHERE a.thread_id = m.thread_id AND a.event_id > m.event_id "
    "AND a.kind = 'answer' AND a.in_reply_to = m.message_id{})"
)
_IS_KNOWN = "EXISTS (SELECT 1 FROM recipients r WHERE r.kind = 'agent' AND r.name = {})"

# What is wrong, and the query that names the rows where it is.
_RULES = {
    "a held thread's lease is not that of its latest claim": f"""{_THREADS}
        LEFT JOIN events e ON e.event_id = t.claim_event_id
        WHERE t.stage {IS_HELD} AND (e.event_id IS NULL OR e.agent <> t.assigned_to
            OR t.attempts < 1 AND t.step <> 'land'
            OR COALESCE(t.lease_length, 0) < 1 OR t.active_at IS NULL OR t.lease_token IS NULL
            OR t.due_at IS NULL)""",
    "a thread does not point at its latest claim": f"""{_THREADS}
        WHERE COALESCE(t.claim_event_id, 0) <> (
            SELECT COALESCE(MAX(CASE WHEN e.type = 'claimed' THEN e.event_id END), 0)
            FROM events e WHERE e.thread_id = t.thread_id)""",
    "a lease outlives its claim": f"""{_THREADS}
        WHERE t.stage {IS_PENDING} AND (t.lease_token IS NULL) <> (t.lapsed_agent IS NULL)
            OR t.stage NOT {IS_PENDING} AND t.lapsed_agent IS NOT NULL
            OR t.stage {IS_CLOSED} AND t.lease_token IS NOT NULL
            OR t.stage <> 'blocked' AND t.paused <> 0""",
    "a pending thread has no attempt left": f"""{_THREADS}
        WHERE t.stage {IS_PENDING} AND t.attempts >= t.max_attempts""",
    "a thread has neither an assignee nor a pool": f"""{_THREADS}
        WHERE t.assigned_to IS NULL AND t.pool IS NULL""",
    "a thread is at a step that it does not have": f"""{_THREADS}
        WHERE t.step NOT {among(STEPS)} OR t.step <> 'work' AND (t.work_queue IS NULL OR t.author IS NULL)
            OR t.work_queue IS NULL AND (t.review_queue IS NOT NULL OR t.land_branch IS NOT NULL)
            OR t.round < 1 OR t.round > t.max_rounds""",
    "a thread that was handed in lacks that message": f"""{_THREADS}
        LEFT JOIN events e ON e.event_id = t.handin_event_id
        WHERE (t.step <> 'work' OR t.handin_event_id IS NOT NULL)
            AND (e.event_id IS NULL OR e.thread_id <> t.thread_id OR e.type <> 'handed_in')""",
    "a thread is being reviewed by its author": f"""{_THREADS}
        WHERE t.step = 'review' AND t.stage {IS_HELD} AND t.assigned_to = t.author""",
    "a thread is landing without a commit, a queue or the approval that it needs": f"""{_THREADS}
        WHERE t.step = 'land' AND t.stage {IS_OPEN} AND (t.pinned_commit IS NULL
                OR COALESCE(t.pool, '') <> '{landing_pool("")}' || COALESCE(t.land_branch, '')
                OR t.review_queue IS NOT NULL AND t.approved_by IS NULL)
            OR t.landing_tip IS NOT NULL AND (t.step <> 'land' OR t.stage {IS_CLOSED})""",
    "a thread is done before its commit landed, or landed and is not done": f"""{_THREADS}
        WHERE t.stage = 'done' AND t.land_branch IS NOT NULL AND t.pinned_commit IS NOT NULL
                AND t.landed_commit IS NULL
            OR t.stage <> 'done' AND t.landed_commit IS NOT NULL""",
    "a thread holds paths that it should have let go": f"""{_THREADS}
        WHERE t.holds_paths + t.holds_turn > 0 AND (t.stage {IS_CLOSED}
            OR t.stage {IS_PENDING} AND t.unfinished > 0
            OR t.holds_paths = 1 AND t.paths IS NULL OR t.holds_turn = 1 AND t.turn_files IS NULL)""",
    "a thread does not begin with its task": f"""{_THREADS} LEFT JOIN messages m ON m.event_id = t.seq
        WHERE m.event_id IS NULL OR m.thread_id <> t.thread_id OR m.kind <> 'task' OR t.seq <> (
            SELECT e.event_id FROM events e WHERE e.thread_id = t.thread_id ORDER BY e.event_id LIMIT 1)""",
    "a thread disagrees with its latest event": f"""{_THREADS}
        LEFT JOIN events e ON e.event_id = t.last_event_id
        WHERE e.event_id IS NULL OR COALESCE(e.thread_id, '') <> t.thread_id OR e.status <> {_STATUS}
            OR e.created_at <> t.updated_at OR EXISTS (
                SELECT 1 FROM events l WHERE l.thread_id = t.thread_id AND l.event_id > t.last_event_id)""",
    "a thread does not point at its latest message": f"""{_THREADS}
        LEFT JOIN messages m ON m.message_id = t.latest_message_id
        WHERE m.event_id IS NULL OR m.thread_id <> t.thread_id OR EXISTS (
            SELECT 1 FROM messages l WHERE l.thread_id = t.thread_id AND l.event_id > m.event_id)""",
    "a closed thread lacks the message that closed it": f"""{_THREADS}
        LEFT JOIN messages m ON m.event_id = t.result_event_id
        WHERE t.stage {IS_CLOSED} AND (m.event_id IS NULL OR m.thread_id <> t.thread_id
            OR m.kind <> CASE WHEN t.stage = 'cancelled' THEN 'control' ELSE 'result' END)""",
    "a thread lacks the question that blocked it": f"""{_THREADS}
        LEFT JOIN messages m ON m.event_id = t.question_event_id
        WHERE t.question_event_id IS NOT NULL
            AND (m.event_id IS NULL OR m.thread_id <> t.thread_id OR m.kind <> 'question')""",
    "an event makes a forbidden move, such as claiming a held thread or reviving a closed one": f"""{_STEPS}
        WHERE status IS NULL OR earlier IS NULL AND status <> 'pending'
            OR type = 'claimed' AND earlier <> 'pending'
            OR earlier <> status AND (earlier || '>' || status NOT {_MOVES}
                OR status = 'claimed' AND type <> 'claimed' OR earlier {IS_CLOSED} AND type <> 'reopened')""",
    "an event lacks its message": """SELECT e.event_id AS name FROM events e WHERE e.message_id IS NOT NULL
        AND NOT EXISTS (SELECT 1 FROM messages m WHERE m.event_id = e.event_id)""",
    "a message disagrees with its event": f"""{_MESSAGES} LEFT JOIN events e ON e.event_id = m.event_id
        WHERE COALESCE(e.message_id, '') <> m.message_id OR COALESCE(e.thread_id, '') <> m.thread_id
            OR e.agent <> m.from_agent""",
    "a message replies to nothing earlier in its thread": f"""{_MESSAGES}
        LEFT JOIN messages q ON q.message_id = m.in_reply_to
        WHERE m.in_reply_to IS NOT NULL
            AND (q.event_id IS NULL OR q.thread_id <> m.thread_id OR q.event_id >= m.event_id)""",
    "a message is awaited but is no open question": f"""{_MESSAGES}
        JOIN threads t ON t.thread_id = m.thread_id
        WHERE m.awaited = 1 AND (m.kind <> 'question' OR t.stage {IS_CLOSED}
            OR {_ANSWERED.format(" AND a.from_agent <> m.from_agent")})""",
    "an open question is not awaited": f"""{_MESSAGES} JOIN threads t ON t.thread_id = m.thread_id
        WHERE t.stage {IS_OPEN} AND m.kind = 'question' AND m.awaited = 0 AND NOT {_ANSWERED.format("")}
            AND NOT EXISTS (SELECT 1 FROM events e
                WHERE e.thread_id = m.thread_id AND e.event_id >= m.event_id AND e.status <> {_STATUS})""",
    "a read cursor points at no message of its thread": """SELECT r.thread_id AS name FROM thread_reads r
        LEFT JOIN messages m ON m.event_id = r.last_read_event_id
        WHERE m.event_id IS NULL OR m.thread_id <> r.thread_id OR m.message_id <> r.last_read_message_id""",
    "an agent with open threads is not on record": f"""{_THREADS} WHERE t.stage {IS_OPEN}
        AND (NOT {_IS_KNOWN.format("t.created_by")}
            OR t.assigned_to IS NOT NULL AND NOT {_IS_KNOWN.format("t.assigned_to")})""",
    "an agent with unread mail is not on record": f"""{_MESSAGES}
        WHERE m.unread = 1 AND m.to_agent <> '{SYSTEM}' AND NOT {_IS_KNOWN.format("m.to_agent")}""",
    "an artifact's bytes are missing or of another size": """SELECT a.artifact_id AS name FROM artifacts a
        LEFT JOIN blobs b ON b.sha256 = a.sha256
        WHERE (a.sha256 IS NULL) <> (a.size IS NULL) OR a.size <> COALESCE(length(b.content), -1)""",
    "stored bytes belong to no artifact": """SELECT b.sha256 AS name FROM blobs b
        WHERE NOT EXISTS (SELECT 1 FROM artifacts a WHERE a.sha256 = b.sha256)""",
    "an attempt is not that of a claim on its thread": """SELECT a.event_id AS name FROM attempts a
        LEFT JOIN events e ON e.event_id = a.event_id
        WHERE e.event_id IS NULL OR e.type <> 'claimed' OR e.thread_id <> a.thread_id""",
    "a log belongs to no thread": """SELECT DISTINCT l.thread_id AS name FROM logs l
        WHERE NOT EXISTS (SELECT 1 FROM threads t WHERE t.thread_id = l.thread_id)""",
    "a task or a finding belongs to no thread": """SELECT r.thread_id AS name
        FROM (SELECT thread_id FROM tasks UNION SELECT thread_id FROM findings) AS r
        WHERE NOT EXISTS (SELECT 1 FROM threads t WHERE t.thread_id = r.thread_id)""",
    "a check is on record for a thread, but one of them is missing": """SELECT c.check_id AS name
        FROM checked c WHERE NOT EXISTS (SELECT 1 FROM threads t WHERE t.thread_id = c.thread_id)
            OR NOT EXISTS (SELECT 1 FROM checks k WHERE k.check_id = c.check_id)""",
    "an idempotency key points at no event of its thread": """SELECT k.event_id AS name
        FROM idempotency_keys k LEFT JOIN events e ON e.event_id = k.event_id
        WHERE e.event_id IS NULL OR COALESCE(e.thread_id, '') <> COALESCE(k.thread_id, '')
            OR k.last_event_id < k.event_id""",
}


def violations(view: View) -> list[str]:
    """One line for each rule that is broken, with a few of the places where it is."""
    return [*wrong_counters(view), *broken_rules(view)]


def wrong_counters(view: View) -> list[str]:
    """Faults in what can be worked out again from the rest."""
    found = []
    for each in DERIVED:
        rows = view.all(
            f"SELECT {_NAMED_BY[each.table]} AS name, {each.column} AS stored, {each.truth} AS truth "
            f"FROM {each.table} WHERE {each.is_wrong} LIMIT {_EXAMPLES + 1}"
        )
        if rows:
            places = [f"{row['name']} has {row['stored']} for {row['truth']}" for row in rows]
            found.append(_line(f"{each.table}.{each.column} is wrong", places))
    return found


def broken_rules(view: View) -> list[str]:
    found = [
        _line(fault, [str(row["name"]) for row in rows])
        for fault, query in _RULES.items()
        if (rows := view.all(f"{query} LIMIT {_EXAMPLES + 1}"))
    ]
    return [*found, *_event_numbering(view), *_cycles(view)]


def _line(fault: str, places: list[str]) -> str:
    return f"{fault}: {', '.join(places[:_EXAMPLES])}{' and more' if len(places) > _EXAMPLES else ''}"


def _event_numbering(view: View) -> Iterator[str]:
    state = view.all("SELECT last_event_id, pruned_through FROM inbox_state")[0]
    last, pruned = state["last_event_id"], state["pruned_through"]
    kept = view.all("SELECT COUNT(*) AS n, MAX(event_id) AS top FROM events WHERE event_id > ?", (pruned,))[0]
    highest = kept["top"] or pruned
    if highest > last:
        yield f"event ids would be used again: the latest is on record as {last}, but {highest} was used"
    elif kept["n"] != last - pruned:
        yield f"{last - pruned - kept['n']} event(s) after {pruned} are missing, and were not pruned"


def _cycles(view: View) -> Iterator[str]:
    links = (
        "FROM threads t JOIN dependencies d ON d.thread_id = t.thread_id "
        "JOIN threads other ON other.thread_id = d.depends_on"
    )
    for low, high in _tangled_spans(view, links):
        graph = graphlib.TopologicalSorter[str]()
        for row in view.all(
            f"SELECT d.thread_id, d.depends_on {links} WHERE t.seq BETWEEN ? AND ?", (low, high)
        ):
            graph.add(row["thread_id"], row["depends_on"])
        try:
            graph.prepare()
        except graphlib.CycleError as cycle:
            yield _line("threads depend on each other in a cycle", cycle.args[1][1:])
            return


def _tangled_spans(view: View, links: str) -> Iterator[tuple[int, int]]:
    """A cycle needs threads that depend on younger ones, and lies within the span that those links cover.

    So only one such span, usually one plan, has to be in memory at a time.
    """
    low = high = after = 0
    query = (
        f"SELECT t.seq AS low, MAX(other.seq) AS high {links} WHERE t.seq > ? AND other.seq > t.seq "
        f"GROUP BY t.seq ORDER BY t.seq LIMIT {_PAGE}"
    )
    while rows := view.all(query, (after,)):
        for row in rows:
            if row["low"] > high:
                if high:
                    yield low, high
                low = row["low"]
            high, after = max(high, row["high"]), row["low"]
    if high:
        yield low, high

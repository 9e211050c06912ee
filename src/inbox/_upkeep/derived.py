"""The columns that only repeat what other rows say, each with the SQL for its true value.

Everyday writes keep them up step by step. `doctor` holds them against these definitions, and `import`
fills them in from these definitions, so an export need not carry them.
"""

from __future__ import annotations

from typing import NamedTuple

from inbox._core.rows import PENDING_STAGES, stages
from inbox._core.view import View
from inbox._model import CLOSED, HELD, STATUSES


def among(words: tuple[str, ...] | list[str]) -> str:
    """An SQL list of inbox's own words."""
    return "IN ('" + "', '".join(words) + "')"


IS_PENDING, IS_HELD, IS_CLOSED = among(PENDING_STAGES), among(HELD), among(CLOSED)
IS_OPEN = among((*PENDING_STAGES, *HELD))
_NEVER_DONE = among(("failed", "cancelled", "stuck"))
_NEEDED = (
    "(SELECT COUNT(*) FROM dependencies d JOIN threads other ON other.thread_id = d.depends_on "
    "WHERE d.thread_id = threads.thread_id{})"
)


class Derived(NamedTuple):
    table: str
    column: str
    truth: str
    # Which rows it applies to.
    where: str = "1 = 1"

    @property
    def is_wrong(self) -> str:
        return f"{self.where} AND {self.column} <> {self.truth}"


# In the order in which they can be filled in.
DERIVED = (
    Derived("threads", "dependencies", _NEEDED.format("")),
    Derived("threads", "unfinished", _NEEDED.format(" AND other.stage <> 'done' AND d.waived = 0")),
    Derived("threads", "failed_dependencies", _NEEDED.format(f" AND other.stage {_NEVER_DONE}")),
    # It stays set when the last dependent goes, which costs only a needless look.
    Derived(
        "threads",
        "has_dependents",
        "1",
        "EXISTS (SELECT 1 FROM dependencies d WHERE d.depends_on = threads.thread_id)",
    ),
    Derived(
        "threads",
        "stage",
        "CASE WHEN failed_dependencies > 0 THEN 'stuck' "
        "WHEN unfinished > 0 OR due_at IS NOT NULL THEN 'waiting' ELSE 'ready' END",
        f"stage {IS_PENDING}",
    ),
    Derived(
        "messages",
        "unread",
        "CASE WHEN to_agent <> from_agent AND read_ahead = 0 "
        "AND event_id > COALESCE((SELECT last_read_event_id "
        "FROM thread_reads r WHERE r.thread_id = messages.thread_id AND r.agent = messages.to_agent), 0) "
        "THEN 1 ELSE 0 END",
    ),
    Derived(
        "messages",
        "instruction",
        "CASE WHEN kind = 'control' THEN 1 WHEN kind <> 'answer' THEN 0 WHEN (SELECT q.kind "
        "FROM messages q WHERE q.message_id = messages.in_reply_to) = 'question' THEN 0 ELSE 1 END",
    ),
    Derived(
        "messages",
        "answered",
        "CASE WHEN EXISTS (SELECT 1 FROM messages a "
        "WHERE a.in_reply_to = messages.message_id AND a.kind = 'answer') THEN 1 ELSE 0 END",
        "kind = 'question'",
    ),
    Derived(
        "messages", "artifacts", "(SELECT COUNT(*) FROM artifacts a WHERE a.event_id = messages.event_id)"
    ),
    Derived(
        "recipients",
        "open_threads",
        "CASE WHEN kind = 'pool' THEN 0 ELSE "
        f"(SELECT COUNT(*) FROM threads t WHERE t.created_by = recipients.name AND t.stage {IS_OPEN}) + "
        f"(SELECT COUNT(*) FROM threads t WHERE t.assigned_to = recipients.name AND t.stage {IS_OPEN} "
        "AND t.created_by <> t.assigned_to) END",
    ),
    Derived(
        "recipients",
        "unread",
        "CASE WHEN kind = 'pool' THEN 0 ELSE "
        "(SELECT COUNT(*) FROM messages m WHERE m.to_agent = recipients.name AND m.unread = 1) END",
    ),
    *(
        Derived(
            "inbox_state", status, f"(SELECT COUNT(*) FROM threads WHERE stage {among(stages([status]))})"
        )
        for status in STATUSES
    ),
)

# Being stuck passes down chains of any length, which no single step of `DERIVED` can follow.
_MARK_STUCK = f"""
    UPDATE threads SET stage = 'stuck' WHERE stage {IS_PENDING} AND thread_id IN (
        WITH RECURSIVE lost (thread_id) AS (
            SELECT thread_id FROM threads WHERE stage IN ('failed', 'cancelled')
            UNION
            SELECT d.thread_id FROM lost JOIN dependencies d ON d.depends_on = lost.thread_id
            WHERE (SELECT t.stage FROM threads t WHERE t.thread_id = d.thread_id) {IS_PENDING})
        SELECT thread_id FROM lost)"""


def fill_in(view: View) -> None:
    """For freshly loaded rows, whose counters are zero and whose pending threads are all `ready`."""
    view.tx.run(_MARK_STUCK)
    for each in DERIVED:
        view.tx.run(f"UPDATE {each.table} SET {each.column} = {each.truth} WHERE {each.is_wrong}")

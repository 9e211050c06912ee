"""`logs`: the end of what a thread's commands have printed."""

from __future__ import annotations

from inbox._core.rows import timestamp
from inbox._input import values
from inbox._results import Attempt, LogsResult
from inbox._rules.code import checks
from inbox._rules.code.usage import usage_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.view import View

# For each thread. Older pieces are dropped whole.
KEPT_BYTES = 256 << 10
MAX_PIECE_BYTES = 64 << 10
_MOST_ATTEMPTS = 100


def logs(context: Context, thread: str, *, after: int = 0) -> LogsResult:
    """What runners' commands have printed for a thread, and the usage of its latest attempts."""
    thread_id, after = values.label(thread, "thread"), values.count(after, "after", 0, 2**63 - 1)

    def look(view: View) -> LogsResult:
        thread = view.thread(thread_id)
        pieces = view.all(
            "SELECT position, text FROM logs WHERE thread_id = ? AND position > ? ORDER BY position",
            (thread_id, after),
        )
        attempts = view.all(
            "SELECT * FROM attempts WHERE thread_id = ? ORDER BY event_id DESC LIMIT ?",
            (thread_id, _MOST_ATTEMPTS),
        )
        text, position = "".join(row["text"] for row in pieces), pieces[-1]["position"] if pieces else after
        return LogsResult(
            thread=view.record(thread),
            attempts=[
                Attempt(
                    agent=row["agent"],
                    step=row["step"],
                    preset=row["preset"],
                    started_at=timestamp(row["started_at"]),
                    running=thread.holder is not None and thread.claim_event_id == row["event_id"],
                    outcome=row["outcome"],
                    usage=usage_record(row),
                )
                for row in reversed(attempts)
            ],
            checks=checks.of_thread(view, thread_id),
            text=text,
            skipped=max(position - after - len(text.encode()), 0),
            position=position,
        )

    return context.read(look)


def append(change: Change, thread_id: str, text: str) -> None:
    """Add to a thread's log, with no event, so that nobody wakes."""
    last = change.all("SELECT MAX(position) AS position FROM logs WHERE thread_id = ?", (thread_id,))[0]
    position = (last["position"] or 0) + len(text.encode())
    change.run("INSERT INTO logs (thread_id, position, text) VALUES (?, ?, ?)", (thread_id, position, text))
    if position > KEPT_BYTES:
        change.run(
            "DELETE FROM logs WHERE thread_id = ? AND position <= ?", (thread_id, position - KEPT_BYTES)
        )

"""Looking over all threads: how many need a decision, what has just happened, and filtered lists."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from inbox._core.rows import PENDING_STAGES, ThreadRow, View, event_record, stages
from inbox._input import values
from inbox._model import STATUSES, Event, Thread
from inbox._rules.list import latest
from inbox._rules.search import match, search_words

if TYPE_CHECKING:
    from inbox._store import Row

MOST_MATCHES = 10_000  # messages
_MOST_NAMES = 200


@dataclass(frozen=True)
class Filter:
    run: str | None = None
    agent: str | None = None
    pool: str | None = None
    text: str | None = None


@dataclass
class Listing:
    counts: dict[str, int]
    threads: dict[str, list[Thread]]  # by status
    snippets: dict[str, str] = field(default_factory=dict)  # by thread
    # The text was in more than MOST_MATCHES messages, and the older ones were left out.
    partial: bool = False


def status_counts(rows: Sequence[Row]) -> dict[str, int]:
    """Sums rows of `stage` and `threads`."""
    counts = dict.fromkeys(STATUSES, 0)
    for row in rows:
        counts["pending" if row["stage"] in PENDING_STAGES else row["stage"]] += row["threads"]
    return counts


def attention_counts(view: View, failed_after: int) -> dict[str, int]:
    """How many there are of each sort that `status` lists the first few of."""
    return view.all(
        "SELECT (SELECT COUNT(*) FROM messages WHERE awaited = 1) AS question, "
        "(SELECT COUNT(*) FROM threads WHERE stage = 'failed' AND updated_at > ?) AS failed, "
        "(SELECT COUNT(*) FROM threads WHERE lapsed_agent IS NOT NULL) AS lapsed, "
        "(SELECT COUNT(*) FROM threads WHERE stage = 'stuck') AS cannot_start",
        (failed_after,),
    )[0]


def recent_events(view: View, limit: int) -> list[tuple[Event, str | None]]:
    """The latest events, each with its thread's subject."""
    rows = view.all(
        "SELECT e.*, t.subject FROM events e LEFT JOIN threads t ON t.thread_id = e.thread_id "
        "WHERE e.type NOT IN ('notice', 'resumed') ORDER BY e.event_id DESC LIMIT ?",
        (limit,),
    )
    subjects = [row.pop("subject") for row in rows]
    return list(zip(map(event_record, rows), subjects, strict=True))


def names(view: View, kind: str) -> list[str]:
    """The agents or pools, or the most recently seen if there are very many."""
    rows = view.all(
        "SELECT name FROM recipients WHERE kind = ? ORDER BY COALESCE(last_seen, 0) DESC, name LIMIT ?",
        (kind, _MOST_NAMES),
    )
    return sorted(row["name"] for row in rows)


def listing(view: View, wanted: Filter, statuses: Sequence[str], limit: int, offset: int) -> Listing:
    """A page of each of `statuses`, latest first, and the size of every status under the filter."""
    statuses, branches = values.statuses(statuses), _branches(wanted)
    if wanted.text:
        return _matching(view, wanted.text, branches, statuses, slice(offset, offset + limit))
    counted = [
        row
        for where, given in branches
        for row in view.all(
            f"SELECT stage, COUNT(*) AS threads FROM threads WHERE {where} GROUP BY stage", given
        )
    ]
    result = Listing(status_counts(counted), {})
    for status in (each for each in statuses if result.counts[each] > offset):
        staged = [
            (f"{where} AND stage = ?", [*given, stage])
            for where, given in branches
            for stage in stages([status])
        ]
        result.threads[status] = view.records(latest(view, staged, offset + limit)[offset:])
    return result


def _branches(wanted: Filter) -> list[tuple[str, list[str]]]:
    """Conditions that no thread meets twice."""
    columns = {
        "run_id": values.optional_label(wanted.run, "the run"),
        "pool": values.optional_name(wanted.pool, "the pool"),
    }
    given = {column: value for column, value in columns.items() if value}
    where, shared = " AND ".join(f"{column} = ?" for column in given) or "1 = 1", list(given.values())
    if (agent := values.optional_name(wanted.agent, "the agent")) is None:
        return [(where, shared)]
    return [
        (f"{where} AND assigned_to = ?", [*shared, agent]),
        (f"{where} AND created_by = ? AND COALESCE(assigned_to, '') <> ?", [*shared, agent, agent]),
    ]


def _matching(
    view: View, text: str, branches: list[tuple[str, list[str]]], statuses: Sequence[str], page: slice
) -> Listing:
    words = search_words(text)
    found = view.tx.find_text(words, MOST_MATCHES + 1)
    hits = view.all_in(
        "SELECT thread_id, event_id FROM messages WHERE event_id IN ({})", found[:MOST_MATCHES]
    )
    newest = {row["thread_id"]: row["event_id"] for row in sorted(hits, key=lambda row: row["event_id"])}
    named = view.all("SELECT thread_id FROM threads WHERE thread_id = ? OR task_key = ?", [text.strip()] * 2)
    rows = view.all_in(
        "SELECT thread_id, stage, last_event_id FROM threads WHERE thread_id IN ({})",
        list(newest.keys() | {row["thread_id"] for row in named}),
    )
    if any(given for _, given in branches):
        allowed = {
            row["thread_id"]
            for where, given in branches
            for row in view.all(f"SELECT thread_id FROM threads WHERE {where}", given)
        }
        rows = [row for row in rows if row["thread_id"] in allowed]
    rows.sort(key=lambda row: -row["last_event_id"])
    sizes = Counter(row["stage"] for row in rows)
    counts = status_counts([{"stage": stage, "threads": size} for stage, size in sizes.items()])
    result = Listing(counts, {}, partial=len(found) > MOST_MATCHES)
    for status in statuses:
        its_stages = stages([status])
        shown: list[ThreadRow] = view.threads_by_id(
            [row["thread_id"] for row in rows if row["stage"] in its_stages][page]
        )
        if shown:
            result.threads[status] = view.records(shown)
        for thread_id in newest.keys() & {thread.thread_id for thread in shown}:
            result.snippets[thread_id] = match(view, newest[thread_id], words).snippet
    return result

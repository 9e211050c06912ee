"""Filtered and searched lists of threads, and the names to filter by."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

from inbox._core.context import Context
from inbox._core.rows import PENDING_STAGES, queue_name, stages
from inbox._core.view import View
from inbox._input import values
from inbox._model import MAX_BODY_BYTES, MAX_SUMMARY_BYTES, STATUSES, Record, Thread
from inbox._results import Match
from inbox._rules.mail.list import latest
from inbox._rules.mail.search import MOST_WORDS, match, search_words
from inbox._rules.views.hold_ups import shown

if TYPE_CHECKING:
    from inbox._store import Row

MOST_MATCHES = 10_000  # messages
_MOST_NAMES = 200
# A condition on threads, with its values.
Branch = tuple[str, list[str]]


class Listing(Record):
    """`counts` has the size of every status under the filter, and `matches` the newest hit in each thread.

    `partial` says that the text was in more than MOST_MATCHES messages, and the older ones were left out.
    `named` has the threads whose id or key it is. Its last `words_left_out` words were too many to use.
    """

    counts: dict[str, int]
    threads: list[Thread]
    matches: list[Match]
    partial: bool = False
    named: list[str]
    words_left_out: int = 0


class Names(Record):
    """`more` says that older names were left out."""

    names: list[str]
    more: bool


def status_counts(rows: Sequence[Row]) -> dict[str, int]:
    """Add up rows of `stage` and `threads`."""
    counts = dict.fromkeys(STATUSES, 0)
    for row in rows:
        counts["pending" if row["stage"] in PENDING_STAGES else row["stage"]] += row["threads"]
    return counts


def run_ids(view: View, limit: int, offset: int = 0) -> list[str]:
    """List runs, the most recently changed first."""
    rows = view.all(
        "SELECT run_id FROM threads WHERE run_id IS NOT NULL GROUP BY run_id "
        "ORDER BY MAX(last_event_id) DESC LIMIT ? OFFSET ?",
        (limit, offset),
    )
    return [row["run_id"] for row in rows]


def names(context: Context, kind: str) -> Names:
    """List the most recent names of one `kind`: agent, pool or run."""
    kind = values.choice(kind, "kind", ("agent", "pool", "run"))
    query = "SELECT name FROM recipients WHERE kind = ? ORDER BY COALESCE(last_seen, 0) DESC, name LIMIT ?"

    def look(view: View) -> list[str]:
        if kind == "run":
            return run_ids(view, _MOST_NAMES + 1)
        return [row["name"] for row in view.all(query, (kind, _MOST_NAMES + 1))]

    found = context.read(look)
    shown = found[:_MOST_NAMES]
    return Names(names=shown if kind == "run" else sorted(shown), more=len(found) > _MOST_NAMES)


def listing(
    context: Context,
    statuses: list[str],
    limit: int,
    offset: int = 0,
    *,
    run: str | None = None,
    agent: str | None = None,
    pool: str | None = None,
    text: str | None = None,
) -> Listing:
    """Return a page of each of `statuses`, the latest first."""
    wanted, branches = values.statuses(statuses), _branches(run, agent, pool)
    start = values.count(offset, "offset", 0)
    page = slice(start, start + values.count(limit, "limit"))
    if not text:
        return context.read(lambda view: _filtered(view, branches, wanted, page))
    typed = list(dict.fromkeys(values.text(text, "the search text", MAX_BODY_BYTES).lower().split()))
    words = search_words(" ".join(typed[:MOST_WORDS]))
    context.store.prepare_search()
    found = context.read(lambda view: _matching(view, text.strip(), words, branches, wanted, page))
    found.words_left_out = len(typed) - len(words)
    return found


def _branches(run: str | None, agent: str | None, pool: str | None) -> list[Branch]:
    """Return conditions of which no thread meets two."""
    run, pool = values.optional_label(run, "the run"), values.optional_name(pool, "the pool")
    agent = values.optional_name(agent, "the agent")
    filters: list[list[Branch]] = [[("run_id = ?", [run]) if run else ("1 = 1", [])]]
    # At review and at landing a thread is in another queue, yet it is still its worker's.
    if pool:
        filters.append(_any_of({"pool = ?": pool, "work_queue = ?": queue_name(None, pool)}))
    if agent:
        roles = ("assigned_to = ?", "created_by = ?", "step <> 'work' AND author = ?")
        filters.append(_any_of(dict.fromkeys(roles, agent)))
    return [
        (" AND ".join(where for where, _ in parts), [value for _, given in parts for value in given])
        for parts in product(*filters)
    ]


def _any_of(conditions: dict[str, str]) -> list[Branch]:
    """Return a branch for each condition, without the threads that meet an earlier one."""
    tests, given = list(conditions), list(conditions.values())
    return [
        (" AND ".join([*(f"({earlier}) IS NOT TRUE" for earlier in tests[:at]), test]), given[: at + 1])
        for at, test in enumerate(tests)
    ]


def _filtered(view: View, branches: list[Branch], statuses: Sequence[str], page: slice) -> Listing:
    query = "SELECT stage, COUNT(*) AS threads FROM threads WHERE {} GROUP BY stage"
    counts = status_counts([row for where, given in branches for row in view.all(query.format(where), given)])
    threads = []
    for status in (each for each in statuses if counts[each] > page.start):
        staged = [
            (f"{where} AND stage = ?", [*given, stage])
            for where, given in branches
            for stage in stages([status])
        ]
        threads += latest(view, staged, page.stop)[page]
    return Listing(counts=counts, threads=shown(view, threads), matches=[], named=[])


def _matching(
    view: View, text: str, words: list[str], branches: list[Branch], statuses: Sequence[str], page: slice
) -> Listing:
    found = view.tx.find_text(words, MOST_MATCHES + 1)
    hits = view.all_in(
        "SELECT thread_id, event_id FROM messages WHERE event_id IN ({})", found[:MOST_MATCHES]
    )
    newest = {row["thread_id"]: row["event_id"] for row in sorted(hits, key=lambda row: row["event_id"])}
    named = _named(view, text[:MAX_SUMMARY_BYTES])
    rows = view.all_in(
        "SELECT thread_id, stage, last_event_id FROM threads WHERE thread_id IN ({})",
        list(newest.keys() | named),
    )
    if any(given for _, given in branches):
        allowed = {
            row["thread_id"]
            for where, given in branches
            for row in view.all(f"SELECT thread_id FROM threads WHERE {where}", given)
        }
        rows = [row for row in rows if row["thread_id"] in allowed]
    rows.sort(key=lambda row: (row["thread_id"] not in named, -row["last_event_id"]))
    sizes = Counter(row["stage"] for row in rows)
    on_page = []
    for status in statuses:
        its_stages = stages([status])
        on_page += [row["thread_id"] for row in rows if row["stage"] in its_stages][page]
    return Listing(
        counts=status_counts([{"stage": stage, "threads": size} for stage, size in sizes.items()]),
        threads=shown(view, view.threads_by_id(on_page)),
        matches=[match(view, newest[each], words) for each in on_page if each in newest],
        named=[each for each in on_page if each in named],
        partial=len(found) > MOST_MATCHES,
    )


def _named(view: View, text: str) -> set[str]:
    """Find the threads whose id, key or RUN/KEY is `text`, in any letter case."""
    name = text.lower()
    # SQLite knows the case of ASCII letters only, so the query just narrows the choice.
    pattern = re.sub(r"[^a-z0-9]", "_", name)
    rows = view.all(
        "SELECT thread_id, run_id, task_key FROM threads WHERE task_key IS NOT NULL "
        "AND (LOWER(task_key) LIKE ? OR LOWER(run_id || '/' || task_key) LIKE ?)",
        (pattern, pattern),
    )
    by_key = (
        row for row in rows if name in (row["task_key"].lower(), f"{row['run_id']}/{row['task_key']}".lower())
    )
    by_id = view.all("SELECT thread_id FROM threads WHERE thread_id = ?", (name,))
    return {row["thread_id"] for row in (*by_key, *by_id)}

"""The record of a run: which file it is for, its terms, and whether anyone is running it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from inbox._core import transitions
from inbox._core.change import Change, insert_statement
from inbox._core.context import Context
from inbox._core.rows import LIVE, OPEN_STAGES, queue_name, queue_parts
from inbox._core.tasks import run_of, wholes_of
from inbox._core.view import View, marks
from inbox._errors import InvalidInput, InvalidState, NoInbox, quoted
from inbox._input import values
from inbox._model import HELD, SYSTEM
from inbox._results import Route, Terms
from inbox._wording import option

if TYPE_CHECKING:
    from inbox._store import Row

PLANNED, RUNNING = "planned", "running"
# Why `inbox run` ended.
ENDINGS = (
    "done",
    "stuck",
    "red",
    "unchecked",
    "closed",
    "unmended",
    "budget",
    "outage",
    "broken",
    "stopped",
    "unplanned",
    "unverified",
    "unmet",
)
LAST_LANDED = (
    "SELECT * FROM threads WHERE run_id = ? AND landed_commit IS NOT NULL "
    "ORDER BY result_event_id DESC LIMIT 1"
)
# For each term that a restart may change, what a person calls it.
_TERMS = {
    "land_branch": "the branch",
    "push": "the remote",
    "check_command": "the check",
    "review_queue": "the reviewer",
    "max_rounds": "the rounds",
}


def _columns(terms: Terms) -> Row:
    if not isinstance(terms, Terms):
        raise InvalidInput(f"terms cannot be {quoted(terms)}", "Leave them to: inbox run")
    reviewer, pool = (
        each and values.name(each, "the reviewer") for each in (terms.reviewer, terms.review_pool)
    )
    return {
        "pool": values.name(terms.pool, "pool"),
        "judge_pool": values.optional_name(terms.judge_pool, "pool"),
        "land_branch": terms.land and values.branch(terms.land, "land"),
        "request_base": terms.base and values.branch(terms.base, "land"),
        "push": terms.push and values.label(terms.push, "push"),
        "check_command": terms.check and values.text(terms.check, "check", 1 << 16),
        "review_queue": queue_name(reviewer, pool) if reviewer or pool else reviewer,
        "max_rounds": None if terms.max_rounds is None else values.count(terms.max_rounds, "max_rounds"),
    }


def terms_of(run: Row) -> Terms:
    reviewer, pool = queue_parts(run["review_queue"]) if run["review_queue"] else (None, None)
    return Terms(
        **{name: run[name] for name in ("pool", "judge_pool", "push", "max_rounds")},
        land=run["land_branch"],
        base=run["request_base"],
        check=run["check_command"],
        reviewer=reviewer,
        review_pool=pool,
    )


def register(
    change: Change, name: str, source: str | None, purpose: Mapping[str, Any], terms: Terms | None
) -> Row:
    """Make a run's record or bring it up to date, and return it. A change of its terms is a warning."""
    before = run_of(change, name)
    if before is None:
        row = {"name": name, "leader": change.agent, "state": PLANNED}
        change.run(*insert_statement("runs", {**row, "created_at": change.now, "updated_at": change.now}))
        before = run_of(change, name) or row
    new: Row = {"source": before["source"] or source, "updated_at": change.now}
    if purpose or (source and source == before["source"]):
        new |= {"goal": purpose.get("goal"), "context": purpose.get("context")}
        new["criteria"] = "\n".join(purpose.get("criteria", ())) or None
    if terms is not None:
        # A revert or an added task may have come since the run was done.
        live = f"SELECT 1 AS found FROM threads WHERE run_id = ? AND {LIVE} LIMIT 1"
        keeps = before["state"] != "done" or change.one(live, (name,))
        for term, value in _columns(terms).items():
            new[term] = before[term] if value is None and keeps and term in _TERMS else value or None
        if new["land_branch"] != before["land_branch"]:
            new |= dict.fromkeys(("request_number", "request_url", "request_state"))
        new |= {"leader": change.agent, "state": "stopped" if before["state"] == PLANNED else before["state"]}
        if keeps and before["state"] != PLANNED:
            _tell_changes(change, before, new)
    change.run(f"UPDATE runs SET {' = ?, '.join(new)} = ? WHERE name = ?", (*new.values(), name))
    return {**before, **new}


def _tell_changes(change: Change, before: Row, after: Row) -> None:
    def shown(term: str, run: Row) -> str:
        value = str(run[term] or "none")
        return value.partition(":")[2] or value if term == "review_queue" else value

    changed = [
        f"{what} is now {shown(term, after)} (it was {shown(term, before)})"
        for term, what in _TERMS.items()
        if before[term] != after[term]
    ]
    if changed:
        change.warn("terms_changed", f"for all that has not landed, {'; '.join(changed)}")


def routes(view: View, run: str) -> list[Route]:
    """Those of the run's threads that may still get done."""
    rows = view.all(
        "SELECT DISTINCT COALESCE(work_queue, 'pool:' || pool, 'agent:' || assigned_to) AS work_queue, "
        f"review_queue, land_branch AS land FROM threads WHERE run_id = ? AND {LIVE}",
        (run,),
    )
    # A verifier may yet ask for a fix, which then goes the way of what landed last.
    if (
        (run_of(view, run) or {}).get("state") != "done"
        and (last := view.one(LAST_LANDED, (run,)))
        and last["pool"]
    ):
        rows.append({"work_queue": last["work_queue"], "review_queue": None, "land": last["land_branch"]})
    return [Route(**row) for row in rows]


def run_for(context: Context, source: str, names: list[str], subjects: dict[str, str]) -> str:
    """The name of a file's run: the one that it has, else the first of `names` that no other run has.

    A run that does not know its file is taken for this one's if they agree on most `subjects`, by key.
    """
    source, names = values.text(source, "source"), values.labels(names, "names")

    def look(view: View) -> str:
        free = []
        for name in names:
            known = (run_of(view, name) or {}).get("source")
            query = "SELECT task_key, subject FROM threads WHERE run_id = ?"
            threads = [] if known else view.all(query, (name,))
            alike = [
                subjects[row["task_key"]] == row["subject"] for row in threads if row["task_key"] in subjects
            ]
            if known == source or 2 * sum(alike) > len(alike):
                return name
            free += [] if known or threads else [name]
        return [*free, names[-1]][0]

    try:
        return context.read(look)
    except NoInbox:
        return names[0]


def is_read_otherwise(context: Context, run: str, text: str, keys: list[str]) -> bool:
    """Whether 0.2.0 made this run from the file that has this text, and divided it into other tasks.

    Raises if all of that run is done, since starting anew would build everything twice.
    """
    run, words = values.label(run, "run"), _letters(values.text(text, "text", 1 << 30))
    wanted = set(values.labels(keys, "keys"))

    def look(view: View) -> bool:
        query = "SELECT task_key, subject, stage FROM threads WHERE run_id = ? AND task_key IS NOT NULL"
        threads = [] if (run_of(view, run) or {}).get("source") else view.all(query, (run,))
        if all(row["task_key"] in wanted for row in threads):
            return False
        if not all(_letters(row["subject"]) in words for row in threads):
            return False
        if all(row["stage"] == "done" for row in threads):
            raise InvalidState(
                f"the run {quoted(run)} has done this file's tasks, which an earlier release "
                "divided otherwise",
                f"Tick off what is done, and start the rest as a new run with {option('run', 'NAME')}.",
            )
        return True

    try:
        return context.read(look)
    except NoInbox:
        return False


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def others_to_do(context: Context, thread: str, keys: list[str]) -> list[str]:
    """Those of the keys that name neither this task nor one of its run that is done."""
    thread_id, keys = (
        values.label(thread, "thread"),
        [values.text(each, "keys") for each in values.items(keys, "keys")],
    )

    def look(view: View) -> list[str]:
        own = view.thread(thread_id)
        done = view.all("SELECT task_key FROM threads WHERE run_id = ? AND stage = 'done'", (own.run_id,))
        settled = {
            *(row["task_key"] for row in done),
            *(each.task_key for each in (own, *wholes_of(view, own))),
        }
        return [each for each in dict.fromkeys(keys) if each not in settled]

    return context.read(look)


def mark_run(context: Context, run: str, state: str, seconds: float = 0, command: str | None = None) -> None:
    """Say that a run goes on for at least `seconds`, or why it has ended. `command` is what carries it on."""
    run, state = values.label(run, "run"), values.choice(state, "state", (RUNNING, *ENDINGS))
    length, line = round(values.timeout(seconds) * 1e6), command and values.text(command, "command", 1 << 20)

    def mark(change: Change) -> None:
        change.run(
            "UPDATE runs SET state = ?, alive_until = ?, command = COALESCE(?, command), "
            "updated_at = ? WHERE name = ?",
            (state, change.now + length, line, change.now, run),
        )

    context.write(mark, durable=state != RUNNING)


def leader_of(
    context: Context, thread: str | None = None, run: str | None = None, pools: list[str] | None = None
) -> str | None:
    """Who started the `inbox run` that has this thread, this name or one of these pools, if anyone did."""
    threads, pools = values.labels(thread, "thread")[:1], values.names(pools, "pool")
    run = values.optional_label(run, "run")

    def look(view: View) -> str | None:
        named = run or next((view.thread(each).run_id for each in threads), None)
        if not named and pools:
            query = f"SELECT run_id FROM threads WHERE pool = ? AND stage IN ({marks(OPEN_STAGES)}) LIMIT 1"
            named = (view.one(query, (pools[0], *OPEN_STAGES)) or {}).get("run_id")
        found = run_of(view, named)
        return str(found["leader"]) if found and found["state"] != PLANNED else None

    return context.read(look)


def take_over(context: Context, agents: list[str], only: list[str] | None = None) -> list[str]:
    """Hand back what these agents held when they died, or `only` those threads of it. It spends no attempt.

    A thread that waits for an answer is left, so that its question stands. Returns the ids of those.
    """
    dead, wanted = values.names(agents, "agents"), None if only is None else values.labels(only, "only")
    context.named()

    def hand_back(change: Change) -> list[str]:
        left = []
        for thread in change.threads(
            f"SELECT * FROM threads WHERE stage IN ({marks(HELD)}) ORDER BY seq", HELD
        ):
            if thread.assigned_to not in dead or not (wanted is None or thread.thread_id in wanted):
                continue
            if change.heads("event_id = ? AND awaited = 1", (thread.question_event_id,)):
                left.append(thread.thread_id)
            else:
                transitions.hand_back(change, thread)
                change.log(thread, "released", "The run that held it was killed", SYSTEM)
                transitions.settle_dependents(change, thread)
        return left

    return context.write(hand_back)

"""A run's way from its goal to a verdict: a planner, then verifiers and fixes in turn.

What is due follows from the threads alone, within one transaction. So no kill leads to a second of any.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from inbox._core import findings, steps, terms, transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.rows import ThreadRow, queue_name
from inbox._core.tasks import IS_TASK, WITHDRAWN, children_of, free_key, run_of, set_task
from inbox._core.view import View
from inbox._errors import InvalidInput, NoInbox, quoted
from inbox._input import values
from inbox._input.content import Content, note
from inbox._input.payloads import gather_payload
from inbox._input.task import Task
from inbox._model import DEFAULT_MAX_ROUNDS, MAX_BODY_BYTES, OPEN, Git, Message
from inbox._results import Criterion, Verdict
from inbox._rules.code import following, split
from inbox._rules.code.runs import LAST_LANDED
from inbox._rules.code.verdict import MET, UNMET, criteria_of, question_digest, verdict_of
from inbox._rules.mail.send import open_thread
from inbox._wording import option

if TYPE_CHECKING:
    from inbox._store import Row

# A person sends a plan back, so there is no loop to bound.
_PLAN_ROUNDS = 20
_SUBJECT_BYTES, _EVIDENCE_BYTES = 72, 2000
# What a verifier is told of the tasks: so many of them share so much.
_MOST_TASKS, _TASKS_BYTES = 200, 60_000
_OF_THE_RUN = "SELECT * FROM threads t WHERE run_id = ? AND {} ORDER BY seq"
_FINDING = re.compile(r"(?im)^[ \t#*-]{0,8}(\d{1,4})[.):]?[ \t*]+(met|unmet|not met|withdrawn)\b[ \t*:,-]*")
_TASKS = (
    "SELECT COUNT(CASE WHEN stage <> 'done' THEN 1 END) AS undone, MAX(result_event_id) AS ended "
    f"FROM threads t WHERE run_id = ? AND {IS_TASK}"
)
_WITH_ROLE = (
    "SELECT t.* FROM threads t JOIN tasks k ON k.thread_id = t.thread_id "
    "WHERE t.run_id = ? AND k.role = ? ORDER BY t.seq"
)


def run_for_goal(context: Context, goal: str, names: list[str]) -> str:
    """The first of `names` whose run has this goal, else the first that no run has."""
    names = values.labels(names, "names")

    def look(view: View) -> str:
        runs = {name: run_of(view, name) for name in names}
        own = [name for name, run in runs.items() if run and run["goal"] == goal and not run["source"]]
        query = "SELECT 1 AS found FROM threads WHERE run_id = ? LIMIT 1"
        return [*own, *(name for name in names if not (runs[name] or view.one(query, (name,)))), names[-1]][0]

    try:
        return context.read(look)
    except NoInbox:
        return names[0]


def require_same(run: Row, goal: str) -> None:
    if run["goal"] != goal:
        raise InvalidInput(
            f"the run {quoted(run['name'])} is not for this goal",
            f"Give it another name with {option('run', 'NAME')}, or leave that out.",
        )


def ensure_planner(change: Change, run: Row, accepts_unseen: bool) -> list[ThreadRow]:
    """Returns the planner's thread if it is new."""
    known = change.threads(_WITH_ROLE, (run["name"], "plan"))
    new = [] if known or run["criteria"] else [_open(change, run, "plan", "Plan", run["pool"])]
    for planner in (each for each in known + new if each.status in OPEN):
        reviewer = None if accepts_unseen else planner.review_queue or queue_name(planner.created_by, None)
        terms.set_terms(planner, {"land_branch": None, "review_queue": reviewer, "max_rounds": _PLAN_ROUNDS})
        change.save(planner)
        if planner.step == "review" and accepts_unseen:
            split.accept(change, planner, note("Accepted unseen"))
    return new


def _open(change: Change, run: Row, role: str, verb: str, pool: str, body: str = "") -> ThreadRow:
    """It takes none of the run's terms, and so never lands."""
    subject = _subject(f"{verb}: {run['goal'] or run['name']}")
    key = free_key(change, run["name"], role)
    thread = open_thread(change, Task({"summary": subject, "body": body}, pool=pool, run=run["name"]))[0]
    thread.task_key = "plan" if key == "plan-1" else key
    set_task(change, thread.thread_id, role=role)
    return thread


def _subject(text: str) -> str:
    return values.clipped(" ".join(text[:1000].split()), _SUBJECT_BYTES)


def branch_of(view: View, run: str | None) -> str | None:
    """Where a run's work is found: on its own branch, else where one of its tasks last landed."""
    found = (run_of(view, run) or {}).get("land_branch") or (view.one(LAST_LANDED, (run,)) or {}).get(
        "land_branch"
    )
    return str(found) if found else None


def pursue_goal(context: Context, run: str, verifier_pool: str | None, is_preset: bool) -> str | None:
    """Once nothing is live: why the run ends, or None if a thread is open, perhaps by this call.

    Without `verifier_pool` nothing is verified, nor is a run without criteria unless its agent `is_preset`.
    """
    name, pool = values.label(run, "run"), values.optional_name(verifier_pool, "pool")

    def pursue(change: Change) -> str | None:
        run = run_of(change, name) or {}
        planners, verifiers = (change.threads(_WITH_ROLE, (name, role)) for role in ("plan", "verify"))
        for each in (each for each in verifiers if not pool and each.status in OPEN):
            transitions.close(change, each, "cancelled", note("The run is no longer to be verified."))
            each.run_id = each.task_key = None
        tasks = change.all(_TASKS, (name,))[0]
        if tasks["undone"] or any(each.status in OPEN for each in planners + verifiers):
            return None
        if planners and not run["criteria"]:
            return "unplanned"
        is_wanted = (run.get("criteria") or is_preset) and criteria_of(change, name)
        if not (pool and is_wanted and branch_of(change, name)):
            return "done"
        verdict = verdict_of(change, name)
        if verdict and verdict.met and not verdict.void:
            return "done"
        ended, last = max(
            ((each.result_event_id or 0, each.thread_id) for each in verifiers), default=(0, "")
        )
        if ended > (tasks["ended"] or 0) and not (verdict and verdict.thread_id == last):
            return "unverified"
        if verdict and not verdict.void and not children_of(change, verdict.thread_id):
            if _rejections(change, name) >= (run["max_rounds"] or DEFAULT_MAX_ROUNDS):
                return "unmet"
            _open_fix(change, run, pool, verdict)
        else:
            _open(change, run, "verify", "Verify", pool, "\n\n".join(_what_was_done(change, name)))
        return None

    return context.write(pursue)


def _rejections(view: View, run: str) -> int:
    """Since the goal was last met."""
    rows = view.all(
        "SELECT e.type FROM threads t JOIN events e ON e.thread_id = t.thread_id "
        f"WHERE t.run_id = ? AND NOT ({IS_TASK}) AND e.type IN (?, ?) ORDER BY e.event_id DESC",
        (run, MET, UNMET),
    )
    return len(list(itertools.takewhile(lambda row: row["type"] == UNMET, rows)))


def _open_fix(change: Change, run: Row, pool: str, verdict: Verdict) -> None:
    unmet = [each for each in verdict.criteria if each.verdict == UNMET]
    said = steps.content_at(change, change.thread(verdict.thread_id).result_event_id or 0)
    parts = [
        "A verifier tried the merged code, and found that the goal is not met. Mend the causes, with tests.",
        *(f"Not met: {each.text}\n{each.evidence}" for each in unmet),
        *(
            f"Withdrawn on purpose, so do not build it again: {x.subject}"
            for x in _withdrawn(change, run["name"])
        ),
        f"All that it said:\n\n{said.summary}\n\n{said.body}",
    ]
    words = {
        "summary": _subject(f"Fix: {unmet[0].text if unmet else verdict.summary}"),
        "body": values.clipped("\n\n".join(parts), MAX_BODY_BYTES),
    }
    land, key = (
        None if run["land_branch"] else branch_of(change, run["name"]),
        free_key(change, run["name"], "fix"),
    )
    task = Task(words, pool=pool, run=run["name"], land=land)
    thread = open_thread(change, task, run)[0]
    thread.task_key = key
    following.describe(change, thread, task, None, parent_id=verdict.thread_id)


def _withdrawn(view: View, run: str) -> list[ThreadRow]:
    return view.threads(_OF_THE_RUN.format(f"({IS_TASK} OR stage = 'cancelled') AND {WITHDRAWN}"), (run,))


def _what_was_done(view: View, run: str) -> Iterator[str]:
    tasks = view.threads(_OF_THE_RUN.format(f"{IS_TASK} AND NOT {WITHDRAWN}"), (run,))
    for each in _withdrawn(view, run):
        yield f"Withdrawn on purpose, so do not ask for it back: {each.subject}"
    for found in findings.standing(view, [each.thread_id for each in tasks]):
        if found.kind == "tests_changed":
            yield f"{found.key} changed existing tests, and {found.allowed_by} allowed it: {found.summary}"
    room = _TASKS_BYTES // 2 // min(len(tasks) or 1, _MOST_TASKS)
    for each in tasks[:_MOST_TASKS]:
        asked = view.message_rows(following.LATEST_TASK, (each.thread_id,), room)[0]["body"]
        result = view.message_rows("event_id = ?", (each.result_event_id,), room)[0]
        summary = (
            "" if result["body"].startswith(result["summary"].removesuffix("…")) else f"{result['summary']}\n"
        )
        commit = f" (commit {each.landed_commit[:12]})" if each.landed_commit else ""
        yield f"Task {each.task_key or each.thread_id}{commit}: {each.subject}"
        yield from [values.clipped(asked, room).strip()] if asked else []
        yield f"Its result: {values.clipped(summary + result['body'], room).strip()}"
    if tasks[_MOST_TASKS:]:
        yield f"For the other {len(tasks) - _MOST_TASKS} tasks, see git log."


def give_verdict(change: Change, thread: ThreadRow, is_met: bool, content: Content) -> Message:
    """A verifier's `approve` or `reject`. Either one closes its thread."""
    run = thread.run_id or ""
    criteria = _judged(change, thread, content, is_met)
    # Whoever verifies by hand has no clone of a runner's.
    landed = (change.one(LAST_LANDED, (run,)) or {}).get("landed_commit")
    content.git = Git(
        branch=branch_of(change, run), commit=(thread.by_runner and thread.base_commit) or landed
    )
    content.payload = gather_payload({"payload": {"criteria": [each.to_dict() for each in criteria]}})
    set_task(change, thread.thread_id, digest=question_digest(change, run))
    words = f"The goal is {'met' if is_met else 'not met'} at {(content.git.commit or '')[:12]}"
    change.own_event_id = change.log(thread, MET if is_met else UNMET, words) + 1
    return transitions.close(change, thread, "done", content)


def _judged(view: View, thread: ThreadRow, content: Content, is_met: bool) -> list[Criterion]:
    texts = criteria_of(view, thread.run_id or "")
    said = content.body if content.summary_is_derived else f"{content.summary}\n{content.body}"
    pieces, found = _FINDING.split(said)[1:], dict[int, tuple[str, str]]()
    for number, word, evidence in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        verdict = word.lower().replace("not ", "un")
        # Of two lines on one criterion, the one that finds fault counts.
        if evidence.strip() and found.get(int(number), ("",))[0] != UNMET:
            found[int(number)] = (verdict, values.clipped(evidence.strip(), _EVIDENCE_BYTES))
    if not view.one(f"SELECT 1 AS found FROM threads t WHERE run_id = ? AND {WITHDRAWN}", (thread.run_id,)):
        found = {number: each for number, each in found.items() if each[0] in (MET, UNMET)}
    if missing := [at for at in range(1, len(texts) + 1) if at not in found]:
        listed = "; ".join(f"{at}. {values.clipped(texts[at - 1], 200)}" for at in missing[:20])
        raise InvalidInput(
            f"the verdict has no evidence for {len(missing)} of {len(texts)} criteria: {listed}",
            f"Give it again, with a line in {option('body')} for every criterion, in the form `1. met: what "
            "you ran and saw` or `1. unmet: what you ran and saw`.",
            {"reason": "evidence_missing", "criteria": texts, "missing": missing},
        )
    if is_met and (unmet := [str(at) for at, each in found.items() if each[0] == UNMET]):
        raise InvalidInput(
            f"an approval cannot have unmet criteria: {', '.join(unmet)}", "Reject it instead."
        )
    return [
        Criterion(text=text, verdict=found[at][0], evidence=found[at][1]) for at, text in enumerate(texts, 1)
    ]

"""What a lander is told about the threads that it has taken."""

from __future__ import annotations

from inbox._core import dependencies, findings, steps
from inbox._core.rows import ThreadRow
from inbox._core.tasks import checks_of_wholes, children_of, plan_file_of, task_of, wholes_of, with_parts
from inbox._core.view import View, marks
from inbox._input import values
from inbox._model import Record, Result
from inbox._results import Check, Finding
from inbox._rules.code import checks, revert
from inbox._rules.code.land_queue import Candidate, candidates

_ACCOUNT_BYTES = 8 << 10
_MOST_FAILURES = 1000
_FIRST_LANDED = """SELECT landed_commit FROM threads WHERE run_id IN ({}) AND land_branch || '' = ?
    AND landed_commit IS NOT NULL ORDER BY result_event_id LIMIT 1"""
_IN_DOUBT = """SELECT 1 AS found FROM findings f
    WHERE f.thread_id = ? AND f.kind = 'tests_changed' AND f.allowed_by IS NULL AND EXISTS (
        SELECT 1 FROM threads t JOIN findings g ON g.thread_id = t.thread_id
        WHERE t.run_id = ? AND t.thread_id <> f.thread_id AND t.updated_at > f.created_at
        AND g.kind = 'tests_changed' AND g.allowed_by IS NOT NULL AND g.accepts IS NOT NULL)"""
_ACCEPTS = """SELECT accepts FROM findings
    WHERE thread_id = ? AND git_commit = ? AND kind = 'tests_changed' AND allowed_by IS NOT NULL"""


class Undone(Record):
    """What a revert takes back. Until it is reworked, `commit` is also the one that it has handed in."""

    thread_id: str
    commit: str
    # The key and digest of that task, and of each split task of which it is a part.
    digests: dict[str, str]


class Whole(Record):
    """A plan's task that was split. It has no commit, and is on the branch once these `parts` are."""

    key: str
    digest: str
    parts: list[str]


class Taken(Candidate):
    subject: str
    account: str
    is_reworked: bool
    # The commits beyond which its own change begins, as far as they were recorded.
    bases: list[str]
    # Its dependencies that have yet to land, which it has only on a red branch.
    after: list[str]
    digest: str | None
    own_check: str | None
    wholes_checks: list[str]
    plan_file: str | None
    whole: Whole | None
    reverts: Undone | None
    # Its second parent, if it is a merge.
    merges: str | None
    # The preset that did the work, or else the author.
    agent: str
    reviewers: list[str]
    findings: list[Finding]
    has_passed_hooks: bool
    # The first commit that the runs of its batch have landed on the branch.
    first_landed: str | None
    # Whether it was turned down over the tests, and the run's edits to those were then allowed.
    is_in_doubt: bool
    # The last thread whose edits to the tests were allowed along with its own.
    accepts: str | None

    @property
    def tests_allowed_by(self) -> str | None:
        return next((each.allowed_by for each in self.findings if each.kind == "tests_changed"), None)


class TakenBatch(Result):
    """`failures` are the checks that have failed on commits which held any of these changes."""

    candidates: list[Taken]
    failures: list[Check]
    is_busy: bool


def batch_of(view: View, threads: list[ThreadRow]) -> TakenBatch:
    ids = [each.thread_id for each in threads]
    where = (
        f"check_id IN (SELECT check_id FROM checked WHERE thread_id IN ({marks(ids) or 'NULL'})) "
        "AND verdict IN ('failed', 'timed_out')"
    )
    runs = list({each.run_id for each in threads if each.run_id})
    first = runs and view.one(_FIRST_LANDED.format(marks(runs)), (*runs, threads[0].land_branch))
    first_landed = first["landed_commit"] if first else None
    return TakenBatch(
        candidates=[
            _taken(view, *each, first_landed) for each in zip(threads, candidates(view, threads), strict=True)
        ],
        failures=checks.checks_where(view, where, ids, _MOST_FAILURES),
        is_busy=False,
    )


def _undone(view: View, thread: ThreadRow) -> Undone | None:
    if not (commit := revert.undone_commit(view, thread)):
        return None
    digests = {
        each.task_key: digest
        for each in wholes_of(view, thread)
        if each.task_key and (digest := task_of(view, each.thread_id)["digest"])
    }
    return Undone(thread_id=task_of(view, thread.thread_id)["parent_id"], commit=commit, digests=digests)


def _whole(view: View, thread: ThreadRow) -> Whole | None:
    top = [thread, *wholes_of(view, thread)][-1]
    task = task_of(view, top.thread_id)
    if top is thread or task_of(view, thread.thread_id)["role"] != "work":
        return None
    parts = [
        each.thread_id
        for each in with_parts(view, top)
        if (each.landed_commit or each.status != "done") and not children_of(view, each.thread_id)
    ]
    return (
        Whole(key=top.task_key, digest=task["digest"], parts=parts)
        if top.task_key and task["source"]
        else None
    )


def _taken(view: View, thread: ThreadRow, candidate: Candidate, first_landed: str | None) -> Taken:
    task, said = task_of(view, thread.thread_id), steps.account(view, thread)
    # What a program printed is a log, and no account.
    body = "" if said.is_printed else said.body
    account = body if body.startswith(said.summary) else f"{said.summary}\n\n{body}"
    attempt = view.one(
        "SELECT preset FROM attempts WHERE thread_id = ? AND step = 'work' AND agent = ? "
        "ORDER BY event_id DESC LIMIT 1",
        (thread.thread_id, thread.author),
    )
    hooks = (
        f"git_commit = ? AND kind = 'hooks' AND verdict = 'passed' AND is_trusted = 1 AND {checks.OF_THREAD}"
    )
    return Taken(
        **vars(candidate),
        subject=thread.subject,
        account=values.clipped(account.strip(), _ACCOUNT_BYTES),
        is_reworked=len(steps.hand_ins(view, thread)) > 1,
        bases=[*filter(None, [thread.base_commit]), *(said.changes.starts if said.changes else ())],
        after=[each.thread_id for each in dependencies.needed_by(view, thread) if each.status != "done"],
        digest=task["digest"],
        own_check=task["check_command"],
        wholes_checks=checks_of_wholes(view, thread),
        whole=_whole(view, thread),
        reverts=_undone(view, thread),
        merges=task["merges"],
        agent=(attempt and attempt["preset"]) or thread.author or "",
        reviewers=steps.approvers(view, thread),
        findings=findings.standing(view, [thread.thread_id]),
        has_passed_hooks=bool(checks.checks_where(view, hooks, (candidate.commit, thread.thread_id), 1)),
        first_landed=first_landed,
        is_in_doubt=bool(view.one(_IN_DOUBT, (thread.thread_id, thread.run_id))),
        accepts=(view.one(_ACCEPTS, (thread.thread_id, candidate.commit)) or {}).get("accepts"),
        plan_file=plan_file_of(view, thread),
    )

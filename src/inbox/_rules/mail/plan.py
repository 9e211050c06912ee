"""`plan`: opens many threads in one transaction. Applying a plan again adds only its new keys."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from typing import Any

from inbox._core import dependencies, transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.idempotency import fingerprint
from inbox._core.rows import PENDING_STAGES, ThreadRow
from inbox._errors import NoInbox, nearest, quoted
from inbox._input import values
from inbox._input.files import Attachment
from inbox._input.plan_tasks import Entry, entries_of, in_dependency_order, purpose_of
from inbox._input.plan_values import listed, naming_file, problem
from inbox._results import PlanResult
from inbox._rules.mail.send import open_thread
from inbox._store.open import open_store
from inbox._wording import TEXT, command


class _Rehearsed(Exception):
    """Carries a dry run's result out through the rollback."""

    def __init__(self, result: PlanResult) -> None:
        self.result = result


def plan(
    within: Context,
    *,
    run: str = "",
    tasks: list[dict[str, Any]] | None = None,
    attachments: Sequence[Attachment] = (),
    file: str = "",
    goal: str | None = None,
    criteria: Sequence[str] = (),
    context: str | None = None,
    finished: Sequence[str] = (),
    is_backlog: bool = False,
    dry_run: bool = False,
) -> PlanResult:
    """Open the tasks that `read_plan` made. Each names its `attachments` by position; errors name `file`.

    A dependency on a `finished` key is met. A backlog may depend on keys that exist nowhere, with a warning.
    """
    within.named()
    run = values.label(run, "run")
    with naming_file(file if isinstance(file, str) and file.isprintable() else quoted(file)):
        purpose_of(goal, criteria, context)
        entries = entries_of(run, tasks, attachments, numbered=not is_backlog)
        application = _Application(run, entries, set(values.labels(finished, "finished")), is_backlog)
        try:
            return _rehearse(within, application) if dry_run else within.write(application.apply)
        except NoInbox:
            pass
        # The database is missing. A plan that would fail must not create it.
        application.require_known({})
        if not dry_run:
            return within.write_creating(application.apply)
        with tempfile.TemporaryDirectory() as scratch:
            store = open_store(os.path.join(scratch, "rehearsal.db"))
            try:
                store.create()
                return _rehearse(Context(store, within.caller), application)
            finally:
                store.close()


def _rehearse(context: Context, application: _Application) -> PlanResult:
    def apply_and_roll_back(change: Change) -> PlanResult:
        result = application.apply(change)
        result.dry_run = True
        result.warnings.extend(change.warnings)
        raise _Rehearsed(result)

    try:
        return context.write(apply_and_roll_back)
    except _Rehearsed as rehearsed:
        return rehearsed.result


class _Application:
    def __init__(self, run: str, entries: dict[str, Entry], finished: set[str], is_backlog: bool) -> None:
        self.run, self.entries, self.finished, self.is_backlog = run, entries, finished, is_backlog
        # Finished dependencies count in the hash, so that ticking one off does not change its dependents.
        self.hashes = {
            key: fingerprint([*entry.task.options(), sorted(entry.depends_on)], entry.task.content)[:16]
            for key, entry in entries.items()
        }
        for entry in entries.values():
            entry.depends_on = [other for other in entry.depends_on if other not in finished]
        self.order = in_dependency_order(entries)

    def require_known(self, known: dict[str, ThreadRow]) -> None:
        for entry in () if self.is_backlog else self.entries.values():
            for other in entry.depends_on:
                if other not in self.entries and other not in known:
                    guess = "".join(
                        f"Did you mean {near}? " for near in nearest(other, [*self.entries, *known])[:1]
                    )
                    raise problem(
                        entry.line,
                        f"{entry.place} depends on {quoted(other)}, which does not exist",
                        f"{guess}Name a key of this run or a thread's id.",
                    )

    def apply(self, change: Change) -> PlanResult:
        in_run = change.threads(
            "SELECT * FROM threads WHERE run_id = ? AND task_key IS NOT NULL", (self.run,)
        )
        known = {thread.task_key or "": thread for thread in in_run}
        outside = {other for entry in self.entries.values() for other in entry.depends_on} - {
            *known,
            *self.entries,
        }
        for row in change.all_in("SELECT thread_id FROM threads WHERE thread_id IN ({})", list(outside)):
            known[row["thread_id"]] = change.thread(row["thread_id"])
        self.require_known(known)
        self._warn_of_changes(change, known)
        # Opened in the file's order, which is the order of claims; linked in the order of dependency.
        added = {key: entry for key, entry in self.entries.items() if key not in known}
        for key, entry in added.items():
            known[key] = thread = open_thread(change, entry.task)[0]
            thread.task_key, thread.plan_hash = key, self.hashes[key]
        self._warn_of_missing(change, added, known)
        for entry in self.order:
            needed = list(dict.fromkeys(known[other] for other in entry.depends_on if other in known))
            if entry.key in added and needed:
                dependencies.replace(change, known[entry.key], needed)
                transitions.settle_dependents(change, known[entry.key])
        threads = change.records([known[key] for key in self.entries])
        return PlanResult(run_id=self.run, threads=threads, added=list(added), dry_run=False)

    def _warn_of_changes(self, change: Change, known: dict[str, ThreadRow]) -> None:
        changed = [key for key in self.entries if key in known and known[key].plan_hash != self.hashes[key]]
        if changed:
            change.warn(
                "plan_changed",
                f"these tasks changed in the plan but were left as first applied: {listed(changed)}. "
                f"Use {command('edit')} or {command('send', thread='KEY')}, or give them new keys.",
            )
        # A worker may tick off its own task, so only threads that nobody has started count.
        if ticked := [
            key
            for key, thread in known.items()
            if key in self.finished and thread.stage in PENDING_STAGES and thread.step == "work"
        ]:
            change.warn(
                "plan_changed",
                f"these are finished in the backlog, but still wait for a worker: {listed(ticked)}. "
                f"To let their dependents start, run {command('claim', thread='KEY')} and then "
                f"{command('done', thread='KEY', summary=TEXT)}.",
            )

    def _warn_of_missing(self, change: Change, added: dict[str, Entry], known: dict[str, ThreadRow]) -> None:
        missing = [
            f"{key} on {other}"
            for key, entry in added.items()
            for other in entry.depends_on
            if other not in known
        ]
        if missing:
            change.warn(
                "dependency_missing",
                f"these dependencies are in neither the file nor the run, so nothing waits for them: "
                f"{listed(missing)}",
            )

"""`plan`: opens many threads in one transaction. Applied again, it changes only what the file has changed."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from inbox._core import terms
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.idempotency import fingerprint
from inbox._core.rows import ThreadRow
from inbox._core.tasks import WITHDRAWN, run_of
from inbox._errors import InvalidInput, NoInbox, nearest, quoted
from inbox._input import values
from inbox._input.files import Attachment
from inbox._input.plan_tasks import Entry, entries_of, in_dependency_order, purpose_of
from inbox._input.plan_values import listed, naming_file, problem
from inbox._results import PlanResult, Terms
from inbox._rules.code import following, goal, requests, revert, runs
from inbox._rules.mail.send import open_thread
from inbox._store.open import open_store
from inbox._wording import option

if TYPE_CHECKING:
    from inbox._store import Row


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
    source: str | None = None,
    terms: Terms | None = None,
    landed: Sequence[str] = (),
    landed_in_parts: Sequence[str] = (),
    withdrawn: Sequence[str] = (),
    accepts_unseen: bool = False,
    dry_run: bool = False,
) -> PlanResult:
    """Open the tasks that `read_plan` made. Each names its `attachments` by position; errors name `file`.

    A dependency on a `finished` key is met. A backlog may depend on keys that exist nowhere, with a warning.
    `source` is the file's lasting name. `landed` has the `KEY DIGEST` of each task that is on the branch,
    `landed_in_parts` of each whose parts are, and `withdrawn` of each that was reverted there.
    A `goal` without tasks gets a planner, whose plan the caller reviews unless it `accepts_unseen`.
    """
    within.named()
    run = values.label(run, "run")
    with naming_file(file if isinstance(file, str) and file.isprintable() else quoted(file)):
        purpose = purpose_of(goal, criteria, context)
        entries = entries_of(run, tasks, attachments, numbered=not is_backlog)
        source = source and values.text(source, "source")
        about = _About(run, source, purpose, terms, is_backlog, bool(accepts_unseen))
        settled = {
            "finished": finished,
            "landed": landed,
            "landed_in_parts": landed_in_parts,
            "withdrawn": withdrawn,
        }
        application = _Application(about, entries, *(set(values.labels(v, k)) for k, v in settled.items()))
        try:
            return _rehearse(within, application) if dry_run else within.write(application.apply)
        except NoInbox:
            pass
        # The database is missing. A plan that would fail must not create it.
        application.require_known({})
        application.require_workers(terms and terms.pool)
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


class _About(NamedTuple):
    run: str
    source: str | None
    purpose: dict[str, Any]
    terms: Terms | None
    is_backlog: bool
    accepts_unseen: bool


class _Application:
    def __init__(
        self,
        about: _About,
        entries: dict[str, Entry],
        finished: set[str],
        landed: set[str],
        landed_in_parts: set[str],
        withdrawn: set[str],
    ) -> None:
        self.about, self.entries, self.finished = about, entries, finished
        self.landed, self.landed_in_parts, self.withdrawn = (
            {
                key
                for key, entry in entries.items()
                if found and f"{key} {following.digest(entry.task)}" in found
            }
            for found in (landed, landed_in_parts, withdrawn)
        )
        # Finished dependencies count in the hash, so that ticking one off does not change its dependents.
        self.hashes = {
            key: fingerprint([*entry.task.options(), sorted(entry.depends_on)], entry.task.content)[:16]
            for key, entry in entries.items()
        }
        self.order = in_dependency_order(entries)

    def require_known(self, known: dict[str, ThreadRow]) -> None:
        for entry in () if self.about.is_backlog else self.entries.values():
            for other in entry.depends_on:
                if not (other in self.entries or other in known or other in self.finished):
                    guess = "".join(
                        f"Did you mean {near}? " for near in nearest(other, [*self.entries, *known])[:1]
                    )
                    raise problem(
                        entry.line,
                        f"{entry.place} depends on {quoted(other)}, which does not exist",
                        f"{guess}Name a key of this run or a thread's id.",
                    )

    def require_workers(self, pool: object) -> None:
        """`pool` is that of the run's terms."""
        for entry in () if pool else self.entries.values():
            if not (entry.task.to or entry.task.pool):
                hint = f"Name their pool: {option('pool', 'NAME')}."
                if self.about.is_backlog:
                    raise InvalidInput("a backlog names no workers", hint)
                raise problem(
                    entry.line, f"{entry.place} has no recipient", f"Give it `pool` or `to`. {hint}"
                )

    def apply(self, change: Change) -> PlanResult:
        about, before = self.about, run_of(change, self.about.run)
        is_goal = about.terms and "goal" in about.purpose and not self.entries
        if is_goal and before:
            goal.require_same(before, about.purpose["goal"])
        # The criteria of a goal are its planner's, and must outlast a restart.
        purpose = {} if is_goal and before else about.purpose
        run = runs.register(change, about.run, about.source, purpose, about.terms)
        if before is None:
            requests.inherit_merged(change, run)
        threads = change.threads("SELECT * FROM threads WHERE run_id = ? ORDER BY seq", (about.run,))
        query = "SELECT k.* FROM tasks k JOIN threads t ON t.thread_id = k.thread_id WHERE t.run_id = ?"
        stored = {row["thread_id"]: row for row in change.all(query, (about.run,))}
        known = {thread.task_key: thread for thread in threads if thread.task_key}
        following.refuse_differing(about.run, self._differing(change, known, stored))
        self._drop(change, known, stored)
        pruned = self._recall_pruned(change, known)
        outside = {other for entry in self.entries.values() for other in entry.depends_on} - {
            *known,
            *self.entries,
        }
        for row in change.all_in("SELECT thread_id FROM threads WHERE thread_id IN ({})", list(outside)):
            known[row["thread_id"]] = change.thread(row["thread_id"])
        self.require_known(known)
        self.require_workers(run["pool"])
        has_new_terms = before is None or any(before[term] != run[term] for term in terms.OF_THREADS)
        followers = self._follow(change, known, stored, run, has_new_terms)
        for thread in threads if has_new_terms else ():
            if thread.run_id and thread.task_key not in self.entries:
                following.retarget(change, thread, None, stored.get(thread.thread_id), run)
        # Opened in the file's order, which is the order of claims; linked in the order of dependency.
        not_new = {*known, *self.landed, *self.withdrawn, *pruned}
        added = {key: entry for key, entry in self.entries.items() if key not in not_new}
        for key, entry in added.items():
            known[key] = thread = open_thread(change, entry.task, run)[0]
            thread.task_key = key
            if key in self.landed_in_parts:
                # No commit says that its own check has passed, so a runner closes it as after any split.
                change.log(thread, "split", "Its parts are on the branch already")
        self._warn_of_missing(change, added, known)
        chains = following.chains(self.order)
        for entry in (each for each in self.order if each.key in known):
            thread, own = known[entry.key], stored.get(known[entry.key].thread_id)
            if entry.key in added or entry.key in followers:
                unmet = (other for other in entry.depends_on if other in known and other not in self.finished)
                following.link(change, thread, list(dict.fromkeys(known[other] for other in unmet)))
            thread.plan_hash = self.hashes[entry.key]
            following.describe(change, thread, entry.task, own, source=about.source, chain=chains[entry.key])
        self._tick_off(change, known)
        self._hold_back(change, [key for key in self.entries if key in added or key in followers], known)
        planners = goal.ensure_planner(change, run, about.accepts_unseen) if is_goal else []
        planned = [known[key] for key in self.entries if key in known]
        records = change.records(
            [*planners, *(each for each in threads if each.task_key)] if is_goal else planned
        )
        keys = [*(each.task_key or "" for each in planners), *added]
        result = PlanResult(run_id=about.run, threads=records, added=keys, dry_run=False)
        if left_out := len(self.landed - known.keys()):
            result.landed = left_out
        if about.terms:
            result.terms, result.routes = runs.terms_of(run), runs.routes(change, about.run)
        return result

    def _differing(self, change: Change, known: dict[str, ThreadRow], stored: dict[str, Row]) -> list[str]:
        return [
            key
            for key, entry in self.entries.items()
            if (thread := known.get(key))
            and thread.plan_hash != self.hashes[key]
            and following.is_started(change, thread)
            and not following.is_ticked_off(thread)
            and following.differs(change, thread, stored.get(thread.thread_id), entry.task)
        ]

    def _recall_pruned(self, change: Change, known: dict[str, ThreadRow]) -> list[str]:
        """What was done in its present words counts as finished, or as withdrawn. Returns the former."""
        done = []
        for row in change.all("SELECT * FROM pruned_tasks WHERE run_id = ?", (self.about.run,)):
            entry = self.entries.get(key := row["task_key"])
            if key in known or (
                entry and row["digest"] not in (following.digest(entry.task), self.hashes[key])
            ):
                continue
            if not row["is_reverted"] and key not in self.withdrawn:
                self.finished.add(key)
                done += [key] if entry else []
            elif entry:
                self.withdrawn.add(key)
        if done:
            again = f"To do them again, use a new run, with {option('run', 'NAME')}"
            change.warn("already_done", f"these were done earlier, and are left out: {listed(done)}. {again}")
        return done

    def _drop(self, change: Change, known: dict[str, ThreadRow], stored: dict[str, Row]) -> None:
        gone = [
            key
            for key, thread in known.items()
            if not (key in self.entries or key in self.finished)
            and self.about.source
            and stored.get(thread.thread_id, {}).get("source") == self.about.source
            and not following.is_started(change, thread)
        ]
        for key in gone:
            following.drop(change, known.pop(key))
        if gone:
            change.warn(
                "plan_changed", f"these are no longer in the plan, and were cancelled: {listed(gone)}"
            )

    def _follow(
        self,
        change: Change,
        known: dict[str, ThreadRow],
        stored: dict[str, Row],
        run: Row,
        has_new_terms: bool,
    ) -> set[str]:
        """Returns the keys of the threads that follow a change of the file."""
        followers, rewritten = set(), []
        for key, entry in self.entries.items():
            if (thread := known.get(key)) is None:
                continue
            own, task, has_changed = (
                stored.get(thread.thread_id),
                entry.task,
                thread.plan_hash != self.hashes[key],
            )
            if following.is_ticked_off(thread):
                following.untick(change, thread, task, run["pool"])
                has_changed = True
            if has_changed and not following.is_started(change, thread):
                has_new_words = following.differs(change, thread, own, task)
                following.follow(change, thread, task, has_new_words or not (own and own["digest"]))
                followers.add(key)
                rewritten += [key] * has_new_words
            if has_changed or has_new_terms:
                following.retarget(change, thread, terms.own_terms(task), own, run)
        if rewritten:
            change.warn(
                "plan_changed",
                f"these had not started, and now have the plan's new words: {listed(rewritten)}",
            )
        return followers

    def _tick_off(self, change: Change, known: dict[str, ThreadRow]) -> None:
        """A worker may tick off its own task, so only threads that nobody has started count."""
        ticked = [
            key for key in known if key in self.finished and not following.is_started(change, known[key])
        ]
        for key in ticked:
            following.tick_off(change, known[key])
        if ticked:
            change.warn(
                "plan_changed", f"these are ticked off in the plan, so nobody will do them: {listed(ticked)}"
            )

    def _hold_back(self, change: Change, keys: list[str], known: dict[str, ThreadRow]) -> None:
        """Of the tasks that are new or have changed, none starts without a dependency that was reverted."""
        query = f"SELECT task_key FROM threads t WHERE run_id = ? AND {WITHDRAWN}"
        gone = {row["task_key"] for row in change.all(query, (self.about.run,))} if keys else set()
        if left_out := sorted(self.withdrawn - known.keys()):
            change.warn(
                "reverted", f"these were reverted, and come back only in new words: {listed(left_out)}"
            )
        gone.update(left_out)
        needs = {key: other for key in keys for other in self.entries[key].depends_on if other in gone}
        if needs:
            revert.hold_back(change, {known[key]: other for key, other in needs.items()})
            pairs = listed([f"{key} on {other}" for key, other in needs.items()])
            change.warn("cannot_start", f"these depend on a reverted task, and were cancelled: {pairs}")

    def _warn_of_missing(self, change: Change, added: dict[str, Entry], known: dict[str, ThreadRow]) -> None:
        missing = [
            f"{key} on {other}"
            for key, entry in added.items()
            for other in entry.depends_on
            if not any(other in each for each in (known, self.finished, self.landed, self.withdrawn))
        ]
        if missing:
            change.warn(
                "dependency_missing",
                f"these dependencies are in neither the file nor the run, so nothing waits for them: "
                f"{listed(missing)}",
            )

"""Runs a batch's checks, and judges each change by its task's own."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from inbox._clones.clone import CloneFailed
from inbox._crew.check import Subject, ending_of, run_check, summary_of
from inbox._crew.events import News, Tone
from inbox._crew.land.combine import Combiner, Link
from inbox._crew.land.ledger import Key
from inbox._crew.land.queue import Verdicts
from inbox._crew.land.shared import Claim, Return, Shared
from inbox._crew.settings import Shell
from inbox._exec.process import Finished
from inbox._exec.sandbox import Reach
from inbox._git.command import git
from inbox._results import Check

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Trial:
    """One check to run. `links` are the changes that `commit` holds."""

    shell: Shell
    kind: str
    commit: str
    links: Sequence[Link] = ()


class Judge:
    def __init__(self, shared: Shared, claim: Claim, combiner: Combiner) -> None:
        self._shared, self._claim, self._combiner = shared, claim, combiner
        self._ledger, self._root, self._branch = (
            shared.ledger,
            shared.site.repository.root,
            shared.target.name,
        )
        self._kept = f"refs/inbox/checking/{self._branch}"
        self._guard = threading.Lock()
        self._tried_before: set[str] = set()

    def key(self, trial: Trial) -> Key:
        return trial.shell.command, self._combiner.tree_of(trial.commit)

    def verdicts(self, trial: Trial) -> Verdicts:
        return self._ledger.verdicts(self.key(trial))

    def failure(self, trial: Trial) -> Check:
        found = self._ledger.failure(self.key(trial))
        assert found
        return found

    def run_all(self, trials: Sequence[Trial]) -> None:
        list(self._side_by_side(self.run, list({self.key(each): each for each in trials}.values())))

    def run(self, trial: Trial) -> Check:
        """Raises `Interrupted` if its outcome is no longer wanted."""
        shared, links = self._shared, trial.links
        ids, runs = [each.candidate.thread_id for each in links], {each.candidate.run for each in links}
        about = Subject(ids, runs.pop() if len(runs) == 1 else shared.run, self._branch)
        one = links[0].candidate if len(links) == 1 else None
        what = {
            "base": f"{self._branch} itself",
            "land": "its change" if one else f"{len(links)} changes",
            "own": "its change with its own check",
            "earlier_tests": f"{'its change' if one else f'{len(links)} changes'} with the earlier tests",
        }[trial.kind]
        shared.service.tell(News(f"checking {what}", about=one))
        with self._guard:
            shared.counts["checks"] += 1
            # Or else `git gc` could take it away meanwhile.
            git(self._root, "update-ref", f"{self._kept}/{trial.commit}", trial.commit)
        execute = self._claim.supervisor(ids)
        try:
            check = shared.checker.run(shared.site, trial.commit, trial.shell, trial.kind, about, execute)
        except CloneFailed as error:
            ending = Finished(None, "It cannot be checked out", error.message)
            check = shared.checker.record(
                ending, trial.commit, trial.shell.command, trial.kind, about, 0, is_set_up=False
            )
        self._ledger.add(self.key(trial), check)
        if not check.has_passed:
            text = f"the check of {what} failed after {check.seconds:.1f} s: {summary_of(check)}"
            shared.service.tell(News(text, Tone.WARNING, one))
        return check

    def let_go(self) -> None:
        """Drop the refs that kept the commits, those of a lander that was killed too."""
        if asked := git(self._root, "for-each-ref", "--format=delete %(refname)", f"{self._kept}/*"):
            git(self._root, "update-ref", "--stdin", stdin=f"{asked}\n")

    def note_if_flaky(self, trial: Trial) -> None:
        failure, candidate = self._ledger.failure(self.key(trial)), trial.links[-1].candidate
        if failure and failure.verdict != "not_set_up":
            summary = f"`{failure.command}` failed ({failure.cause}), and then passed twice on the same code"
            self._claim.note(candidate, "flaky", summary, failure.check_id)
            self._shared.service.tell(News(f"the check is flaky: {summary}", Tone.WARNING, candidate))

    def by_own_checks(self, links: Sequence[Link]) -> list[Return]:
        """Return the first change that fails its own check. Those after it were judged on top of it."""
        trials = [
            Trial(Shell(each.candidate.own_check, from_file=True), "own", each.commit, [each])
            for each in links
            if each.candidate.own_check
        ]
        for trial, holds in zip(trials, self._side_by_side(self.holds, trials), strict=True):
            if not holds:
                check = self.failure(trial)
                summary = f"The task's own check fails once this is on {self._branch}: {summary_of(check)}"
                body = f"`{check.command}` failed twice. {ending_of(check)}"
                return [Return(trial.links[0].candidate, "check_failed", summary, body, printed=True)]
            self.note_if_flaky(trial)
        list(self._side_by_side(self._try_before_the_work, trials))
        return []

    def _try_before_the_work(self, trial: Trial) -> None:
        change, shared = trial.links[0].change, self._shared
        if change.thread_id in self._tried_before:
            return
        with self._guard:
            shared.counts["checks"] += 1
        # It should fail, so it is not recorded among the thread's checks.
        execute, more = (
            self._claim.supervisor([change.thread_id]),
            Reach(env={"INBOX_THREAD": change.thread_id}),
        )
        try:
            has_passed = run_check(shared.site, change.base, trial.shell, self._branch, execute, more)[0].ok
        except CloneFailed:
            has_passed = False  # the code as it was is no reason to hold the change up
        self._tried_before.add(change.thread_id)
        if has_passed:
            summary = f"Its own check, `{trial.shell.command}`, passed before the work too"
            self._claim.note(change.candidate, "passed_before", summary)

    def holds(self, trial: Trial) -> bool:
        """Run a check until it has passed, twice in a row after a failure, or else has failed twice."""
        while not ((verdicts := self.verdicts(trial)).is_good() or verdicts.is_bad):
            self.run(trial)
        return verdicts.is_good()

    def _side_by_side(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        slots = self._shared.settings.check_concurrency
        for at in range(0, len(items), slots):
            with ThreadPoolExecutor(slots) as pool:
                results = list(pool.map(work, items[at : at + slots]))
            yield from results

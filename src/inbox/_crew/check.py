"""The one way to set a clone up, to run a check in it, and to keep the check's record."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from inbox._api.session import Session
from inbox._clones.clone import Clone
from inbox._clones.dependencies import Execute
from inbox._crew.service import Service
from inbox._crew.settings import Shell
from inbox._crew.site import Site
from inbox._exec.output import with_last_line
from inbox._exec.process import Finished, Launch, Listener, Process, run
from inbox._exec.sandbox import Reach, Role
from inbox._gate.gate import Offer, Passed, Refused
from inbox._gate.plan import Planned
from inbox._git.trees import tree_of
from inbox._results import Check


class Interrupted(Exception):
    """A program was ended because nobody wanted its outcome any more."""


class SetUpFailed(Exception):
    def __init__(self, finished: Finished) -> None:
        super().__init__(finished.summary)
        self.finished = finished


@dataclass(frozen=True)
class Supervisor:
    """Runs programs under a lease and a time limit. It is an `Execute`, and raises `Interrupted`."""

    timeout_seconds: float
    stop: Callable[[], object]
    hurry: threading.Event | None = None
    on_start: Callable[[Process], None] | None = None
    on_output: Listener | None = None
    idle_seconds: float = float("inf")

    def __call__(self, launch: Launch, what: str) -> Finished:
        if self.on_output:
            self.on_output("stdout", f"$ {what}\n".encode(errors="replace"))
        finished = run(
            launch,
            timeout_seconds=self.timeout_seconds,
            idle_seconds=self.idle_seconds,
            stop=self.stop,
            hurry=self.hurry,
            on_start=self.on_start,
            on_output=self.on_output,
        )
        if finished.stopped:
            raise Interrupted
        return finished


@dataclass(frozen=True)
class Subject:
    """What a check is about: the threads whose changes it judges, their run, and the branch."""

    thread_ids: Sequence[str] = ()
    run: str | None = None
    branch: str | None = None
    # The task whose own check it is, if that is not the first of them.
    owner: str | None = None


def summary_of(check: Check) -> str:
    return with_last_line(check.cause, check.output or "")


def ending_of(check: Check) -> str:
    return f"The end of its output:\n\n{(check.output or '').rstrip()}"


def set_up(site: Site, clone: Clone, execute: Execute, prepare: bool = True) -> None:
    """Give a clone its dependencies, and run the user's `prepare`. Raises `SetUpFailed`."""
    if failure := site.dependencies.provide(clone, execute):
        raise SetUpFailed(replace(failure, cause=f"{failure.cause} from installing the dependencies"))
    if prepare and (shell := site.settings.prepare):
        launch = clone.launch(shell.command, Role.PREPARE, at_top=shell.from_file)
        if not (finished := execute(launch, shell.command)).ok:
            raise SetUpFailed(replace(finished, cause=f"{finished.cause} from the set-up command"))


def run_check(
    site: Site, commit: str, shell: Shell, branch: str | None, execute: Execute, more: Reach | None = None
) -> tuple[Finished, bool]:
    """Returns how it ended, and whether its clone could be set up."""
    # A task's own check was not known when the site vetted the others.
    if refusal := site.dependencies.refusal(shell.command):
        return refusal, False
    # An agent may have written a task's own check, which must not grant itself anything.
    reach = Reach(with_named_files=shell == site.settings.check) | (more or Reach())
    try:
        with _ready(site, commit, branch, execute) as clone:
            launch = clone.launch(shell.command, Role.CHECK, reach, shell.from_file)
            return execute(launch, shell.command), True
    except SetUpFailed as failure:
        return failure.finished, False


class Checker:
    """Safe to share between threads."""

    def __init__(self, service: Service, session: Session) -> None:
        self._service, self._session, self.tell = service, session, service.tell

    def run(
        self, site: Site, commit: str, shell: Shell, kind: str, about: Subject, execute: Execute
    ) -> Check:
        """Check a commit in a clone that starts clean. A failed set-up fails the check."""
        began = time.monotonic()
        is_a_tasks = kind in ("work", "own", "recheck")
        env = {"INBOX_THREAD": about.owner or about.thread_ids[0]} if is_a_tasks else {}
        finished, is_set_up = run_check(site, commit, shell, about.branch, execute, Reach(env=env))
        tree = None if finished.ok else tree_of(site.repository.root, commit)
        seconds = time.monotonic() - began
        if finished.ok and shell == site.settings.check:
            site.longest_pass = max(site.longest_pass, seconds)
        return self.record(finished, commit, shell.command, kind, about, seconds, is_set_up, tree)

    def failure(
        self, site: Site, commit: str, shell: Shell, kind: str, about: Subject, execute: Execute
    ) -> Check | None:
        """As in landing, it takes two failures to count, and after one it takes two passes in a row."""
        if self.run(site, commit, shell, kind, about, execute).has_passed:
            return None
        again = (self.run(site, commit, shell, kind, about, execute) for _ in range(2))
        return next((each for each in again if not each.has_passed), None)

    def planned(self, thread_id: str, path: str | None) -> Planned | None:
        def not_its_own(keys: list[str]) -> list[str]:
            return self._service.patiently(lambda: self._session.others_to_do(thread_id, keys))

        return Planned(path, not_its_own) if path else None

    def examine(
        self, site: Site, offer: Offer, about: Subject, execute: Execute, with_hooks: bool = True
    ) -> Passed | Refused:
        """Take work through the gate, and record what its hooks said."""
        began = time.monotonic()
        try:
            verdict = site.gate.examine(
                offer, lambda commit: _ready(site, commit, about.branch, execute), execute, with_hooks
            )
        except SetUpFailed as failure:
            summary = f"The repository's hooks cannot be run on this work: {failure}"
            verdict = Refused(summary, failure.finished.output, failure.finished, printed=True)
        if verdict.hooks:
            commit = (isinstance(verdict, Passed) and verdict.commit) or offer.commit
            seconds = time.monotonic() - began
            self.record(verdict.hooks, commit, "the repository's hooks", "hooks", about, seconds)
        return verdict

    def rehearse_hooks(
        self, site: Site, base: str, subjects: Sequence[str], about: Subject, execute: Execute
    ) -> None:
        site.gate.rehearse(
            base, subjects, lambda commit: _ready(site, commit, about.branch, execute), execute
        )

    def record(
        self,
        finished: Finished,
        commit: str | None,
        command: str,
        kind: str,
        about: Subject,
        seconds: float,
        is_set_up: bool = True,
        tree: str | None = None,
    ) -> Check:
        verdict = "passed" if finished.ok else "timed_out" if finished.timed_out else "failed"
        check = Check(
            check_id=f"chk_{os.urandom(6).hex()}",
            kind=kind,
            branch=about.branch,
            commit=commit,
            tree=tree,
            command=command,
            verdict=verdict if is_set_up else "not_set_up",
            cause=finished.cause,
            seconds=round(seconds, 3),
            output=finished.output,
        )
        self._service.patiently(lambda: self._session.record_check(check, list(about.thread_ids), about.run))
        return check


@contextmanager
def _ready(site: Site, commit: str, branch: str | None, execute: Execute) -> Iterator[Clone]:
    with site.clones.scratch(commit, branch) as clone:
        set_up(site, clone, execute)
        yield clone

"""Finds a broken set-up before any agent has spent a token on it, and a branch that is red."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from inbox._api.door import is_server
from inbox._api.records import Progress
from inbox._api.session import Session
from inbox._crew.check import Checker, SetUpFailed, Subject, Supervisor, run_check, summary_of
from inbox._crew.events import News, Tone
from inbox._crew.finisher import Step
from inbox._crew.run.telling import last_lines
from inbox._crew.service import Service
from inbox._crew.settings import Settings, Shell
from inbox._crew.site import Site
from inbox._errors import Forbidden, InvalidInput
from inbox._exec.environment import inherited
from inbox._exec.process import Launch
from inbox._exec.sandbox import suggest_grant
from inbox._git.command import git
from inbox._git.trailers import has_agents_work
from inbox._input.config import FILE_NAME
from inbox._results import Check, Pause
from inbox._text.safe import block

# What a shell exits with for a program that it cannot run or find.
_CANNOT_START = ("Exit 126", "Exit 127")
_FRESH = "It runs in a fresh clone, without your untracked files."


def require_rights(session: Session) -> None:
    """On a server, only an admin may act under the names of a whole crew."""
    try:
        if is_server(session.db):
            session.take_over([])
    except Forbidden as refusal:
        raise Forbidden(
            "run works, reviews and lands under several names, which takes an admin's token",
            "Make one on the server: inbox token NAME --role admin. Or start plan, work and land apart.",
            refusal.details,
        ) from None


class Preflight:
    """Its methods raise `InvalidInput` for what no task could mend."""

    def __init__(self, service: Service, session: Session, settings: Settings, run: str) -> None:
        self._tell, self._settings, self._run, self._session = service.tell, settings, run, session
        self._checker = Checker(service, session)
        self._execute = Supervisor(settings.check_timeout_seconds, service.stopping.is_set, service.hurrying)
        # For each branch that was red at the start and not seen to pass since, its site and failed check.
        self._red: dict[str, tuple[Site, Check]] = {}

    def finish(self, progress: Progress, reason: str) -> Step:
        """Tasks that change nothing meet no lander, and so can all be done on a branch that is still red."""
        shell = self._settings.check
        if reason != "done" or not shell:
            return reason
        for branch, (site, check) in list(self._red.items()):
            if (tip := site.tip(branch)) != check.commit:
                check = self._checker.run(
                    site, tip, shell, "base", Subject((), self._run, branch), self._execute
                )
            if not check.has_passed:
                self._red[branch] = site, check
                self._tell(
                    News(f"{branch} is still red. For the output: inbox logs {check.check_id}", Tone.BAD)
                )
                return "red"
            del self._red[branch]
        return reason

    def outdated(self, pauses: Sequence[Pause]) -> list[Pause]:
        """Those of branches that were red at an earlier start, and no longer are. A lander ends them."""
        return [each for each in pauses if each.reason == "red" and each.name not in self._red]

    def in_this_folder(self) -> Iterator[tuple[str, Check]]:
        """Yields the folder with its check, if that fails."""
        if shell := self._settings.check:
            self._tell(News("checking this folder before any work starts"))
            began, about = time.monotonic(), Subject(run=self._run)
            finished = self._execute(Launch(shell.command, env=inherited()), shell.command)
            seconds = time.monotonic() - began
            check = self._checker.record(finished, None, shell.command, "base", about, seconds)
            if not check.has_passed:
                yield (
                    "this folder",
                    _started(check, "in this folder", "Correct --check, or install what it needs."),
                )

    def in_clones(
        self, site: Site, branches: Sequence[str], subjects: Sequence[str]
    ) -> Iterator[tuple[str, Check]]:
        """Yields each base that fails the check."""
        for branch in [*branches] or [""]:
            base, about = (
                site.tip(branch) if branch else git(site.repository.root, "rev-parse", "HEAD"),
                Subject((), self._run, branch or None),
            )
            if branch:
                # If commits are to be signed and cannot be, each task would fail after its work.
                site.repository.commit_tree(f"{base}^{{tree}}", [base], "A trial, on no branch")
            failed = self._failing(site, base, about)
            try:
                self._checker.rehearse_hooks(site, base, subjects, about, self._execute)
            except SetUpFailed as failure:
                raise InvalidInput(f"{branch or 'HEAD'} cannot be set up: {failure}", _FRESH) from None
            if failed and branch:
                self._red[branch] = site, failed
            if failed:
                yield branch or "HEAD", failed

    def _failing(self, site: Site, base: str, about: Subject) -> Check | None:
        settings, name = self._settings, about.branch or "HEAD"
        if not (settings.check or settings.prepare):
            return None
        self._tell(News(f"checking {name} before any work starts"))
        shell = settings.check or Shell("exit 0")
        check = self._checker.run(site, base, shell, "base", about, self._execute)
        if check.has_passed:
            return None
        if settings.sandbox and check.verdict != "timed_out":
            # Code that an agent may have written is never tried outside it.
            output = check.output or ""
            if self._session.has_had_agents() or has_agents_work(site.repository, base):
                text = f"if {name} passes in your checkout, grant the sandbox what it lacks in {FILE_NAME}:"
                self._tell(News(text, output=_grant(site, output)))
            elif self._passes_outside(base, shell, about):
                raise InvalidInput(
                    f"{name} fails the check in the sandbox, and passes outside it: {summary_of(check)}",
                    f"The end of its output:\n{block(last_lines(output))}\n"
                    f"Grant what it needs in {FILE_NAME}:\n{_grant(site, output)}",
                    {"output": check.output},
                )
        if check.verdict == "not_set_up":
            raise InvalidInput(
                f"{name} cannot be set up: {summary_of(check)}",
                f"{_FRESH} Correct --prepare or give one, or bring what it needs with --copy GLOB.",
                {"output": check.output},
            )
        hint = f"{_FRESH} Correct --check, or supply what it needs with --prepare COMMAND or --copy GLOB."
        return _started(check, f"on {name}", hint)

    def _passes_outside(self, base: str, shell: Shell, about: Subject) -> bool:
        self._tell(News("it fails there, so trying it outside the sandbox too"))
        try:
            outside = Site(replace(self._settings, sandbox=False), self._session.db, lambda news: None)
        except InvalidInput:
            return False  # there it could only test the user's checkout
        return run_check(outside, base, shell, about.branch, self._execute)[0].ok


def _grant(site: Site, output: str) -> str:
    return (
        suggest_grant(site.sandbox, output)
        or 'a [sandbox] table, with read = ["PATH"], env = ["NAME"] or network = true'
    )


def _started(check: Check, where: str, hint: str) -> Check:
    if check.cause in _CANNOT_START:
        raise InvalidInput(f"the check cannot start {where}: {summary_of(check)}", hint)
    return check

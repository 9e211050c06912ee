"""The repository in which a crew works, with its sandbox, its clones and its gate."""

from __future__ import annotations

from pathlib import Path

from inbox._clones.clones import Clones
from inbox._clones.dependencies import Dependencies
from inbox._crew.events import News, Tell, Tone
from inbox._crew.settings import Settings
from inbox._errors import quoted
from inbox._exec.sandbox import Reach, open_sandbox
from inbox._gate.earlier_tests import EarlierTests
from inbox._gate.gate import Gate
from inbox._gate.own_checks import OwnChecks
from inbox._git.command import GitFailed
from inbox._git.remote import Remote
from inbox._git.repository import Repository
from inbox._git.trailers import PARTS, TASK, WITHDRAWS, settled_tasks


class Site:
    """A run's runners and landers share one. Safe to share between threads."""

    def __init__(self, settings: Settings, db: str, tell: Tell) -> None:
        """Raises `InvalidInput` if no work could be done here. No program may see the inbox, `db`."""
        self.settings = settings
        self.repository = repository = Repository(settings.folder)
        repository.needs_merge_tree()
        self.remote = Remote(repository, settings.push) if settings.push else None
        given = settings.grants
        grants = Reach(given.read, given.write, keep=given.env, network=given.network)
        hidden = () if "://" in db else (Path(db),)
        self.sandbox = open_sandbox(repository.root, grants, hidden, settings.sandbox)
        self.clones = Clones(
            repository,
            self.sandbox,
            home=settings.worktrees_in,
            copy=settings.copy,
            remote=self.remote,
            changelogs=settings.changelogs,
        )
        commands = [each.command for each in (settings.check, settings.prepare) if each]
        self.dependencies = Dependencies(
            repository, self.sandbox, self.clones.home, bool(settings.prepare), commands
        )
        check = settings.check.command if settings.check else None
        prepare = settings.prepare.command if settings.prepare else None
        self.gate = Gate(
            repository, self.clones, check, settings.tests, prepare, settings.programs, settings.push
        )
        self.earlier_tests = EarlierTests(repository, settings.tests)
        self.own_checks = OwnChecks(repository, self.earlier_tests)
        # The most seconds that the run's check has been seen to need to pass.
        self.longest_pass = 0.0
        gaps = self.sandbox.gaps
        tell(News(f"sandbox: {self.sandbox.name}. {gaps}".rstrip(". "), Tone.WARNING if gaps else Tone.NOTE))
        for each in self.dependencies.notes:
            tell(News(each))
        for each in self.clones.warnings:
            tell(News(each, Tone.WARNING))

    def tip(self, branch: str) -> str:
        """Where work on a branch starts: with a remote, never at a commit that the user has not published."""
        if tip := (self.remote.start_tip(branch) if self.remote else self.repository.tip(branch)):
            return tip
        hint = "Name a branch that exists, or create it with: git branch NAME"
        raise GitFailed(f"{self.repository.root} has no branch {quoted(branch)}", hint)

    def settled_tasks(self, branch: str, run: str) -> dict[str, list[str]]:
        """The `KEY DIGEST` of those of a run's tasks that the branch knows, by the keywords of `plan`."""
        found: dict[str, list[str]] = {TASK: [], PARTS: [], WITHDRAWS: []}
        for task, trailer in settled_tasks(self.repository, self.tip(branch)).items():
            if task.startswith(f"{run}/"):
                found[trailer].append(task.removeprefix(f"{run}/"))
        return {"landed": found[TASK], "landed_in_parts": found[PARTS], "withdrawn": found[WITHDRAWS]}

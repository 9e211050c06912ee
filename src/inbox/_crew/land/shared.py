"""What a lander's batches share: its settings, its repository, and what earlier checks have shown."""

from __future__ import annotations

from collections.abc import Callable

from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._crew.land.branch import Branch
from inbox._crew.land.check import Check
from inbox._crew.land.lineup import Merger
from inbox._crew.land.settings import Settings
from inbox._crew.land.sweeper import Sweeper
from inbox._crew.patience import Patience
from inbox._exec.process import Finished
from inbox._text.safe import line
from inbox._workspace.worktrees import Worktrees


def open_branch(settings: Settings) -> tuple[Worktrees, Branch]:
    """Raises `InvalidInput` if nothing could land here."""
    worktrees = Worktrees(settings.folder, settings.worktrees_in, settings.copy, settings.push)
    worktrees.repository.needs_merge_tree()
    branch = Branch(worktrees.repository, settings.branch, worktrees.remote)
    if not worktrees.repository.tip(settings.branch):
        branch.read()
    return worktrees, branch


class Shared:
    def __init__(self, inbox: Inbox, settings: Settings, say: Callable[[str], None]) -> None:
        self.settings, self.session = settings, Session(inbox)
        self.say: Callable[[str], None] = lambda text: say(line(text, 2000))
        self.patience = Patience(say)
        self.worktrees, self.branch = open_branch(settings)
        self.check = Check(self.worktrees, settings, self.say)
        repository, call = self.worktrees.repository, self.patience.call
        self.merger = Merger(
            repository, self.branch, lambda commits: call(lambda: self.session.hand_ins_among(commits))
        )
        self.sweeper = Sweeper(
            repository, lambda ids: call(lambda: self.session.landed_commits(ids)), self.say
        )
        self.counts = {"landed": 0, "sent_back": 0}
        # Commits that passed the check and could not land yet.
        self.passed: set[str] = set()
        # A red tip, with how it failed, and the merges onto it that are red too.
        self.red: dict[str, Finished] = {}
        for warning in self.worktrees.warnings:
            self.say(warning)

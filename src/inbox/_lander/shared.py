"""What a lander's batches share: its settings, its repository, and what earlier checks have shown."""

from __future__ import annotations

from collections.abc import Callable

from inbox._api.inbox import Inbox
from inbox._api.lander import LanderSession
from inbox._git.command import GitFailed
from inbox._git.kept import IN_USE
from inbox._lander.branch import Branch
from inbox._lander.check import Check
from inbox._lander.lineup import Merger
from inbox._lander.settings import Settings
from inbox._text.safe import line
from inbox._workspace.patience import Patience
from inbox._workspace.process import Finished
from inbox._workspace.worktrees import Worktrees

_KEPT_FOR = {
    "uncommitted": "uncommitted work",
    "ignored": "ignored files",
    "commits": "commits that did not land",
}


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
        self.settings, self.session = settings, LanderSession(inbox)
        self.say: Callable[[str], None] = lambda text: say(line(text, 2000))
        self.patience = Patience(say)
        self.worktrees, self.branch = open_branch(settings)
        self.check = Check(self.worktrees, settings, self.say)
        self.merger = Merger(
            self.worktrees.repository,
            self.branch,
            lambda: self.patience.call(lambda: self.session.hand_ins_beside(settings.branch)),
        )
        self.counts = {"landed": 0, "sent_back": 0}
        # Commits that passed the check and could not land yet.
        self.passed: set[str] = set()
        # A red tip, with how it failed, and the merges onto it that are red too.
        self.red: dict[str, Finished] = {}
        # The landed threads whose worktrees are yet to be removed, each with its merge commit.
        self.to_remove: dict[str, str] = {}
        for warning in self.worktrees.warnings:
            self.say(warning)

    def remove_worktrees(self) -> None:
        for thread_id, merge in list(self.to_remove.items()):
            try:
                kept = self.worktrees.remove_landed(thread_id, merge)
            except GitFailed as error:
                kept = error.message
            if kept != IN_USE:
                del self.to_remove[thread_id]
                if kept:
                    self.say(f"{thread_id} keeps its worktree: {_KEPT_FOR.get(kept, kept)}")

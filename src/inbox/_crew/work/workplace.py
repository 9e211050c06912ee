"""The folder in which one claim's commands run: a worktree, or else the runner's own."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

from inbox._crew.work.outage import Unavailable
from inbox._crew.work.shared import Shared
from inbox._git.changes import uncommitted
from inbox._git.command import GitFailed, git, without_repository
from inbox._git.repository import commit_message
from inbox._model import ClaimResult
from inbox._text.safe import line
from inbox._workspace.worktree import as_worktree_failure
from inbox._workspace.worktrees import Start, Worktree, WorktreeFailed

_PUSH_TRIES = 3
_SUBJECT_BYTES = 1000
_FRESH_SECONDS = 0.5


@contextmanager
def as_unavailable() -> Iterator[None]:
    """What goes wrong with git for every thread alike is the runner's trouble."""
    try:
        yield
    except WorktreeFailed:
        raise
    except GitFailed as error:
        raise Unavailable(f"{error.message}. {error.hint}", is_set_up=True) from None


class Workplace:
    def __init__(self, shared: Shared, claim: ClaimResult) -> None:
        self._shared, self._thread = shared, claim.thread
        self.tree: Worktree | None = None
        self.base: str | None = None
        self._seen_empty_at: float | None = None
        self.is_review = self.has_earlier_work = claim.thread.step == "review"

    @property
    def runner_commits(self) -> bool:
        """Whether what the command leaves is committed for it."""
        preset, has_steps = self._shared.preset, self._thread.round is not None
        return (
            bool(self.tree) and not self.is_review and (has_steps or bool(preset and not preset.can_commit))
        )

    @property
    def folder(self) -> str | None:
        return self.tree.folder if self.tree else None

    def open(self, stack: ExitStack) -> None:
        shared, thread, settings = self._shared, self._thread, self._shared.settings
        if self.is_review:
            if settings.worktree and thread.commit:
                self.tree = stack.enter_context(shared.worktrees.for_review(thread.thread_id, thread.commit))
        # Work that lands always gets one, or its commits would go straight onto the runner's own branch.
        elif settings.worktree or thread.land:
            origins = shared.patiently(lambda: shared.session.work_origins(thread.thread_id))
            start = Start(
                land=thread.land,
                dependencies={} if settings.from_head else origins.dependencies,
                resume=None if settings.from_head and thread.round is None else origins.resume,
            )
            self.tree = stack.enter_context(
                shared.worktrees.for_work(thread.thread_id, start, shared.stopping)
            )
            self.base = self.tree.base or origins.base
            self.has_earlier_work = origins.resume is not None
            if shared.preset:
                shared.preset.tidy(self.tree.folder)

    def blamed(self) -> AbstractContextManager[None]:
        """Within it, a failure of git is this worktree's alone."""
        return as_worktree_failure(self.tree.linked.path) if self.tree else nullcontext()

    def tidy(self) -> None:
        """Clear away what a command that has ended leaves in the way."""
        if self.tree:
            self.tree.after_command()
            if self._shared.preset:
                self._shared.preset.tidy(self.tree.folder)

    def environment(self, env: dict[str, str]) -> dict[str, str]:
        """The variables for a program that is about to start here."""
        self._seen_empty_at = None
        return {**without_repository(env), "PWD": self.tree.folder} if self.tree else env

    def has_uncommitted_work(self) -> bool:
        """Whether work lies here that no branch has. Ask once the claim's programs have all ended."""
        if not self.tree or self.is_review:
            return False
        holds = self.tree.linked.holds()
        self._seen_empty_at = None if holds else time.monotonic()
        return holds == "uncommitted"

    def remove(self, landed_commit: str | None) -> str | None:
        """Remove the worktree of a closed thread. Returns what keeps it, if anything."""
        assert self.tree is not None
        # In a new worktree git reads every file for each look, so one that is still fresh is not repeated.
        is_fresh = self._seen_empty_at and time.monotonic() - self._seen_empty_at < _FRESH_SECONDS
        if is_fresh and not landed_commit and self.tree.linked.delete():
            return None
        return self.tree.remove(landed_commit)

    def commit(self) -> None:
        if self.tree and self.runner_commits:
            subject = line(self._thread.subject, _SUBJECT_BYTES)
            self.tree.commit_leftovers(commit_message(subject, f"Thread: {self._thread.thread_id}"))

    def undo_check(self) -> None:
        """All the work was committed before the check, so whatever has changed since is the check's."""
        if self.tree and self.runner_commits and uncommitted(self.tree.path):
            git(self.tree.path, "reset", "--quiet", "--hard")
            for path in uncommitted(self.tree.path):
                with suppress(OSError):
                    os.unlink(os.path.join(self.tree.path, path))

    def publish(self) -> None:
        for tries_left in reversed(range(_PUSH_TRIES)):
            try:
                return self.tree.publish() if self.tree else None
            except GitFailed:
                if not tries_left or self._shared.stopping.wait(1):
                    raise
        return None

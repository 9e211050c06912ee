"""Runs the set-up command and the check on one commit, in a worktree that starts clean each time."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from inbox._crew.land.settings import Settings
from inbox._exec.environment import inherited
from inbox._exec.process import Finished, Launch, run
from inbox._workspace.worktree import as_worktree_failure
from inbox._workspace.worktrees import Worktrees

PASSED = Finished(0, "Exit 0", "")


class Check:
    def __init__(self, worktrees: Worktrees, settings: Settings, say: Callable[[str], None]) -> None:
        self._worktrees, self._settings, self._say = worktrees, settings, say
        self._stack = ExitStack()
        self._path: Path | None = None
        self._warned: set[str] = set()
        self.runs = 0
        # Whether the latest run got no further than the set-up command.
        self.set_up_failed = False

    def run(self, commit: str, stop: Callable[[], object]) -> Finished:
        """A set-up command that fails counts as a failed check, since the change may have broken it."""
        settings = self._settings
        if settings.check is None:
            return PASSED
        self._path = self._path or self._stack.enter_context(self._worktrees.scratch("land"))
        with as_worktree_failure(self._path):
            tree = self._worktrees.check_out(self._path, commit)
        for warning in set(tree.warnings) - self._warned:
            self._warned.add(warning)
            self._say(warning)
        env = inherited()

        def outcome_of(command: str) -> Finished:
            return run(
                Launch(command, tree.folder, {**env, "PWD": tree.folder}),
                timeout_seconds=settings.check_timeout_seconds,
                stop=stop,
            )

        self.runs += 1
        prepared = outcome_of(settings.prepare) if settings.prepare else PASSED
        self.set_up_failed = not prepared.ok
        if self.set_up_failed:
            return replace(prepared, cause=f"{prepared.cause} from the set-up command")
        return outcome_of(settings.check)

    def close(self) -> None:
        self._stack.close()

"""A git worktree and a branch for each thread. Branches are never deleted, nor is uncommitted work."""

from __future__ import annotations

import os
import subprocess
import threading
import time
from pathlib import Path

from inbox._errors import InvalidInput

# Ignored files count as work, except these, which tools make again by themselves.
_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/")
_TRIES = 4


class GitFailed(InvalidInput):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"--worktree cannot be used: {cause}",
            "Start the runner in a git checkout that has a commit and may be written to.",
        )


def _git(folder: str | Path, *words: str) -> str:
    try:
        done = subprocess.run(
            ["git", "-C", folder, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            start_new_session=True,  # so that Ctrl-C leaves nothing half made
        )
    except OSError as error:
        raise GitFailed(f"git cannot be run ({error.strerror})") from None
    if done.returncode:
        raise GitFailed(f"git {words[0]} said: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


class Worktrees:
    def __init__(self) -> None:
        """For the checkout around the working directory."""
        self._root = Path(_git(".", "rev-parse", "--show-toplevel"))
        self._subfolder = _git(".", "rev-parse", "--show-prefix")
        _git(".", "rev-parse", "--verify", "HEAD")
        # Not within .git, which agents' sandboxes keep read-only.
        self._home = self._root / ".inbox" / "worktrees"
        self._lock = threading.Lock()

    def open(self, thread_id: str) -> str:
        """The thread's worktree, as an earlier attempt left it or else new from HEAD."""
        with self._lock:
            for _ in range(_TRIES - 1):
                try:
                    return self._open(thread_id)
                except GitFailed:
                    time.sleep(0.2)  # git stumbles over a worktree that another runner is just adding
            return self._open(thread_id)

    def _open(self, thread_id: str) -> str:
        # The earlier attempt may have been that of a runner in another checkout of this repository.
        for entry in _git(self._root, "worktree", "list", "--porcelain").splitlines():
            known = Path(entry.removeprefix("worktree "))
            if entry.startswith("worktree ") and known.name == thread_id and (known / ".git").exists():
                return str(known)
        try:
            self._home.mkdir(parents=True, exist_ok=True)
            (self._home / ".gitignore").write_text("*\n")
        except OSError as error:
            raise GitFailed(f"cannot write to {self._home} ({error.strerror})") from None
        path, branch = str(self._home / thread_id), f"inbox/{thread_id}"
        if _git(self._root, "branch", "--list", branch):
            # Forced, because git still counts a worktree whose folder was deleted by hand.
            _git(self._root, "worktree", "add", "--force", path, branch)
        else:
            _git(self._root, "worktree", "add", "-b", branch, path, "HEAD")
        return path

    def working_folder(self, worktree: str) -> str:
        """Where the runner itself stands, within the worktree."""
        folder = os.path.normpath(os.path.join(worktree, self._subfolder))
        return folder if os.path.isdir(folder) else worktree

    def holds_work(self, worktree: str) -> bool:
        """Whether removing it could lose something."""
        try:
            _git(worktree, "symbolic-ref", "HEAD")  # commits on no branch would be lost too
            changes = _git(worktree, "status", "--porcelain", "--untracked-files=normal", "--ignored")
        except GitFailed:
            return os.path.exists(worktree)
        return any(not (each.startswith("!!") and each.endswith(_CACHES)) for each in changes.splitlines())

    def remove(self, worktree: str) -> bool:
        """False if it has to stay."""
        if self.holds_work(worktree):
            return False
        try:
            with self._lock:
                _git(self._root, "worktree", "remove", worktree)
        except GitFailed:
            return not os.path.exists(worktree)
        return True

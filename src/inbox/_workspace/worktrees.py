"""A git worktree and a branch for each thread. Branches are never deleted, nor is uncommitted work."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from inbox._errors import InvalidInput
from inbox._workspace.process import GRACE_SECONDS

# Ignored files count as work, except these, which tools make again by themselves.
_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/")
_TRIES = 4


class GitFailed(InvalidInput):
    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(
            f"--worktree cannot be used: {cause}",
            hint or "Start the runner in a git checkout that has a commit and may be written to.",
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


@contextmanager
def _lock_on(folder: str) -> Iterator[bool]:
    """False only if another process has it. Without `flock` there is nothing to wait for."""
    with ExitStack() as stack:
        is_free = True
        if sys.platform != "win32":
            import fcntl

            try:
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                is_free = not isinstance(error, BlockingIOError | FileNotFoundError)
        yield is_free


class Worktrees:
    def __init__(self) -> None:
        """For the checkout around the working directory."""
        self._root = Path(_git(".", "rev-parse", "--show-toplevel"))
        self._subfolder = _git(".", "rev-parse", "--show-prefix")
        _git(".", "rev-parse", "--verify", "HEAD")
        if _git(".", "branch", "--list", "inbox"):
            raise GitFailed(
                "git allows no branch inbox/THREAD_ID beside the branch inbox",
                "Rename that branch: git branch -m inbox NAME",
            )
        # Not within .git, which agents' sandboxes keep read-only.
        self._home = self._root / ".inbox" / "worktrees"
        self._lock = threading.Lock()

    @contextmanager
    def occupied(self, thread_id: str, stop: threading.Event) -> Iterator[str]:
        """The thread's worktree, once another runner that has lost the thread has ended its command there."""
        # Bounded, since a frozen runner keeps its lock although its command is gone.
        deadline = time.monotonic() + 2 * GRACE_SECONDS
        while True:
            with _lock_on(path := self._found_or_made(thread_id)) as is_free:
                if is_free or time.monotonic() > deadline or stop.is_set():
                    yield path
                    return
            stop.wait(0.05)

    def _found_or_made(self, thread_id: str) -> str:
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
            files = _git(worktree, "ls-files", "-v", "-z").split("\0")
        except GitFailed:
            return os.path.exists(worktree)
        # Git does not look at files that are marked assume-unchanged or skip-worktree.
        if any(each[:1] not in "H" and os.path.lexists(os.path.join(worktree, each[2:])) for each in files):
            return True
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

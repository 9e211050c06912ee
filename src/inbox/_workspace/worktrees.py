"""The worktrees in which runners and landers run commands. Work that is nowhere else is never deleted."""

from __future__ import annotations

import itertools
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inbox._errors import quoted
from inbox._exec.process import GRACE_SECONDS
from inbox._git.command import GitFailed, commit_of, commits_of, is_ancestor, printable, try_git
from inbox._git.linked import (
    Linked,
    checkouts_of,
    delete_folder,
    linked_worktrees,
    lock_on,
    read_line,
    thread_branch,
)
from inbox._git.remote import Remote
from inbox._git.repository import NO_HOOKS, Repository
from inbox._workspace.filling import copy_files, files_to_copy, fill_submodules
from inbox._workspace.starting import Origins, Start
from inbox._workspace.worktree import Worktree, WorktreeFailed, as_worktree_failure

__all__ = ["Start", "Worktree", "WorktreeFailed", "Worktrees"]

# The reason on git's lock of a worktree until that is whole. No command has run in such a one.
_BEING_MADE = "inbox is making it"
_TRIES = 4


class Worktrees:
    """The worktrees of the checkout around `folder`, kept in `home`.

    Each gets the untracked files that match `copy`. Commits are fetched from `remote`, and published there.
    `GitFailed` means that none can be made, and its subclass `WorktreeFailed` that only one thread's cannot.
    """

    def __init__(
        self, folder: str = ".", home: str | None = None, copy: Sequence[str] = (), remote: str | None = None
    ) -> None:
        self.repository = Repository(folder)
        self._root, self._copy = self.repository.root, copy
        head, clashing = commits_of(self._root, ["HEAD", "refs/heads/inbox"])
        if not head:
            raise GitFailed(f"{self._root} has no commit to make a worktree from", "Make a first commit.")
        if clashing:
            raise GitFailed(
                "git allows no branch inbox/THREAD_ID beside the branch inbox",
                "Rename that branch: git branch -m inbox NAME",
            )
        self.remote = Remote(self.repository, remote) if remote is not None else None
        # Not within .git, which agents' sandboxes keep read-only.
        self._home = (
            Path(folder, os.path.expanduser(home)).resolve() if home else self._root / ".inbox/worktrees"
        )
        self.warnings = [
            f"No untracked file matches {quoted(each)}, so nothing is copied for it."
            for each in copy
            if not files_to_copy(self._root, [each])
        ]

    @contextmanager
    def for_work(self, thread_id: str, start: Start, stop: threading.Event) -> Iterator[Worktree]:
        """Hold the thread's worktree, as an earlier attempt left it or else new, with `start` merged in."""
        origins = Origins(self.repository, self.remote, thread_id, start)
        with self._locked(thread_id, stop) as path:
            with as_worktree_failure(path):
                tree, is_new_work = self._open(path, origins)
                tree.after_set_up(False)  # for a runner that was killed in it
                origins.merge_into(tree, is_new_work)
                self._fill(tree)
            yield tree

    @contextmanager
    def for_review(self, thread_id: str, commit: str) -> Iterator[Worktree]:
        """Hold a checkout of the commit that was handed in. It is thrown away afterwards."""
        if self.remote:
            self.remote.fetch({commit: thread_branch(thread_id)})
        if not (found := commit_of(self._root, commit)):
            raise WorktreeFailed(
                f"the commit {commit} to review is not in {self._root}",
                "If it was made on another machine, give the runners on both --push REMOTE.",
            )
        with self.scratch(f"review-{thread_id}") as path:
            with as_worktree_failure(path):
                tree = self.check_out(path, found)
            yield tree

    @contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """Hold a folder for `check_out`. One that a killed process left is taken over."""
        # Windows has no locks on folders, so there each process has its own.
        for number in itertools.count(os.getpid() if sys.platform == "win32" else 1):
            with lock_on(path := self._made_folder(self._home / f"{name}-{number}")) as is_free:
                if is_free:
                    try:
                        yield path
                    finally:
                        delete_folder(path)
                        self._forget(path)
                    return

    def check_out(self, path: Path, commit: str) -> Worktree:
        """Make a scratch folder hold exactly this commit and the copied files, whatever was done in it."""
        tree = self._reset(path, commit)
        if tree is None:
            self._empty(path)
            tree = self._add(path, "--detach", commit, settings=NO_HOOKS)
        self._fill(tree)
        return tree

    @contextmanager
    def _locked(self, thread_id: str, stop: threading.Event) -> Iterator[Path]:
        """Hold the thread's folder, once a runner that has lost the thread has ended its command there."""
        # Bounded, since a frozen runner keeps its lock although its command is gone.
        deadline = time.monotonic() + 2 * GRACE_SECONDS
        while True:
            # The earlier attempt may have been that of a runner in another checkout of this repository.
            known = linked_worktrees(self.repository.common, thread_id)
            # In a copy of a repository, git still lists the original's worktrees.
            own = (
                each.path
                for each in known
                if each.path.is_dir() and (each.is_attached or not each.points_at())
            )
            with lock_on(path := self._made_folder(next(own, self._home / thread_id))) as is_free:
                if is_free or time.monotonic() > deadline or stop.is_set():
                    yield path
                    return
            stop.wait(0.05)

    def _made_folder(self, path: Path) -> Path:
        try:
            # A folder with files of the user's gets no .gitignore.
            is_ours = not any(self._home.glob("*")) or self._home.is_relative_to(self._root / ".inbox")
            path.mkdir(parents=True, exist_ok=True)
            if is_ours and path.parent == self._home and not (self._home / ".gitignore").exists():
                (self._home / ".gitignore").write_text("*\n")
        except OSError as error:
            raise GitFailed(
                f"cannot write to {path.parent} ({error.strerror})",
                "Choose a folder with --worktrees-in DIR.",
            ) from None
        return path

    def _open(self, path: Path, origins: Origins) -> tuple[Worktree, bool]:
        """Return the worktree in this folder, and whether it holds no earlier work."""
        warnings = []
        known = linked_worktrees(self.repository.common, path.name)
        if known and read_line(known[0].admin / "locked") == _BEING_MADE:
            self._empty(path)
        elif os.listdir(path):
            if known and (tree := self._mended(Linked(path, known[0].admin))):
                return tree, False
            warnings.append(
                f"The worktree was damaged, so it is new. Its files are in {self._set_aside(path)}."
            )
        self._forget(path)
        branch, commit, is_new_work = self._branch_for(path.name, origins)
        tree = self._add(path, "-B", branch, "--no-track", commit)
        tree.warnings += warnings
        return tree, is_new_work

    def _mended(self, linked: Linked) -> Worktree | None:
        tree = Worktree(self.repository, linked, self.remote)
        try:
            tree.after_command()
        except WorktreeFailed:
            return None
        # Git writes the index last, so without one the checkout was cut short.
        is_whole = (linked.admin / "index").exists() and not try_git(
            linked.path, "diff-index", "--cached", "HEAD", "--"
        ).code
        return tree if is_whole else None

    def _set_aside(self, path: Path) -> str:
        """Move the files out of a folder, which itself stays because it bears the lock."""
        aside = path.with_name(f"{path.name}-damaged-{os.urandom(3).hex()}")
        aside.mkdir()
        for name in os.listdir(path):
            # Its .git would go on pointing at the new worktree's index.
            (path / name).rename(aside / ("dot-git" if name == ".git" else name))
        return printable(str(aside))

    def _empty(self, path: Path) -> None:
        for each in path.iterdir():
            if each.is_dir() and not each.is_symlink():
                delete_folder(each)
            else:
                each.unlink()
        self._forget(path)

    def _forget(self, path: Path) -> None:
        """Drop git's record of a worktree whose files are gone."""
        for each in linked_worktrees(self.repository.common, path.name):
            if each.path != path and each.is_attached:
                continue
            head = read_line(each.admin / "HEAD")
            if "base" in each.state() and head.isalnum():  # a thread's commits that are on no branch
                try_git(self._root, "branch", f"{thread_branch(path.name)}-{head[:12]}", head)
            delete_folder(each.admin)

    def _branch_for(self, thread_id: str, origins: Origins) -> tuple[str, str, bool]:
        """Return a branch that may be checked out, the commit to set it to, and whether the work is new."""
        commit = origins.resume
        for number in itertools.count(1):
            branch = thread_branch(thread_id) + (f"-{number}" if number > 1 else "")
            if not (tip := self.repository.tip(branch)):
                break
            if commit is None or is_ancestor(self._root, commit, tip):
                commit = tip
            # A branch that a person has checked out is left alone, and so is one with other commits.
            if is_ancestor(self._root, tip, commit) and not checkouts_of(self._root, branch):
                break
        return branch, commit or origins.first_commit(), commit is None

    def _add(self, path: Path, *words: str, settings: Sequence[str] = ()) -> Worktree:
        *options, commit = words
        for tries_left in reversed(range(_TRIES)):
            add = (*settings, "worktree", "add", "--quiet", "--lock", "--reason", _BEING_MADE)
            outcome = try_git(self._root, *add, *options, str(path), commit)
            made = [each for each in linked_worktrees(self.repository.common, path.name) if each.path == path]
            if made and (made[0].admin / "index").exists():
                break
            if not tries_left:
                raise outcome.failure()
            time.sleep(0.2)  # git stumbles over a worktree that another runner is just adding
        tree = Worktree(self.repository, made[0], self.remote)
        if outcome.code:
            tree.warnings.append(f"The post-checkout hook failed: {outcome.said or f'exit {outcome.code}'}")
        return tree

    def _reset(self, path: Path, commit: str) -> Worktree | None:
        """Reuse a scratch worktree, which is far quicker than making one. Returns None if that is unsafe."""
        known = [each for each in linked_worktrees(self.repository.common, path.name) if each.path == path]
        if not known or not known[0].is_attached or (path / ".gitmodules").exists():
            return None
        # Git would not restore a file that was marked assume-unchanged or skip-worktree.
        listed = try_git(path, "ls-files", "-v", "-z")
        if listed.code or any(each[:1] not in "H" for each in listed.out.split("\0")):
            return None
        checkout = (*NO_HOOKS, "checkout", "-qf", "--detach", commit)
        if try_git(path, *checkout).code or try_git(path, "clean", "-qffdx").code:
            return None
        return Worktree(self.repository, known[0], self.remote)

    def _fill(self, tree: Worktree) -> None:
        lock = tree.linked.admin / "locked"
        is_new = read_line(lock) == _BEING_MADE
        # Later, a submodule may hold the agent's work.
        if is_new or not (tree.linked.admin / "modules").exists():
            tree.warnings += fill_submodules(self._root, tree.linked.path)
        copy_files(self._root, self._copy, tree.linked)
        if is_new:
            lock.unlink()

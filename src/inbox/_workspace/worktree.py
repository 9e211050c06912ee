"""One worktree, while a runner or a lander holds it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inbox._git.changes import copied_files, uncommitted
from inbox._git.command import GitFailed, commit_of, fields, git, printable, try_git
from inbox._git.kept import remove_landed
from inbox._git.linked import Linked, thread_branch
from inbox._git.remote import Remote
from inbox._git.repository import NO_HOOKS, Repository
from inbox._workspace.filling import list_as_copied

_MARKER = "^(<{7}|>{7}) "
_PATHS_AT_ONCE = 100


class WorktreeFailed(GitFailed):
    """Something is wrong with one thread's worktree or commits. Other threads are not affected."""


@contextmanager
def as_worktree_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except WorktreeFailed:
        raise
    except (GitFailed, OSError) as error:
        raise WorktreeFailed(
            printable(f"the worktree {path} cannot be used: {error}"),
            "Put that right, or move the folder away so that a new one is made.",
        ) from None


class Worktree:
    """`notes` are sentences for the command's brief, and `warnings` are for the person too.

    `base` is the commit beyond which the thread's own work begins, if that is known.
    """

    def __init__(self, repository: Repository, linked: Linked, remote: Remote | None) -> None:
        self.repository, self.linked, self.remote = repository, linked, remote
        self.path = str(linked.path)
        self.base: str | None = None
        self.notes: list[str] = []
        self.warnings: list[str] = []

    @property
    def folder(self) -> str:
        """The folder in which commands run: where the runner itself stands, within the worktree."""
        folder = os.path.normpath(os.path.join(self.path, self.repository.subfolder))
        return folder if os.path.isdir(folder) else self.path

    @property
    def is_prepared(self) -> bool:
        return bool(self.linked.state().get("is_prepared"))

    def before_set_up(self) -> None:
        """Note what lies here already, since that may be an earlier attempt's work."""
        with as_worktree_failure(self.linked.path):
            self.linked.note(before_set_up=self.linked.status())

    def after_set_up(self, succeeded: bool) -> None:
        """Note what the set-up command added, if one was begun. That is not the thread's work."""
        state = self.linked.state()
        if state.get("before_set_up") is None:
            return
        with as_worktree_failure(self.linked.path):
            added = sorted(set(self.linked.status()).difference(state["before_set_up"]))
            list_as_copied(self.linked, [each[3:] for each in added if each.startswith("??")])
            installed = [*state.get("installed", ()), *(each[3:] for each in added if each.startswith("!!"))]
            self.linked.note(installed=installed, is_prepared=succeeded, before_set_up=None)

    def after_command(self) -> None:
        """Mend what a command that has ended may have left: git's locks, or a broken link."""
        branch = self.repository.common / "refs" / "heads" / thread_branch(self.linked.path.name)
        with as_worktree_failure(self.linked.path):
            self.linked.attach()
            for each in (*self.linked.admin.glob("*.lock"), Path(f"{branch}.lock")):
                if each.exists():
                    each.unlink(missing_ok=True)

    def commit_leftovers(self, message: str) -> None:
        """Commit what the command left. Raises `WorktreeFailed` rather than commit conflict markers."""
        self.after_command()
        with as_worktree_failure(self.linked.path):
            if any((self.linked.admin / each).exists() for each in ("rebase-merge", "rebase-apply")):
                raise WorktreeFailed("a rebase was left unfinished", "Finish it, or run: git rebase --abort")
            changed, conflicts = uncommitted(self.path), self.linked.state().get("conflicts", ())
            if marked := self._with_markers(sorted({*changed, *conflicts})):
                raise WorktreeFailed(
                    printable(f"conflict markers are left in {', '.join(marked[:20])}"),
                    "Edit those files so that they keep what both sides meant, and remove the markers.",
                )
            if changed or self.is_merging():
                self._commit(changed, message)
            if conflicts:
                self.linked.note(conflicts=[])

    def is_merging(self) -> bool:
        return (self.linked.admin / "MERGE_HEAD").exists()

    def _commit(self, changed: list[str], message: str) -> None:
        git(
            self.path,
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
            stdin=_listed(changed),
        )
        staged = fields(git(self.path, "diff-index", "--cached", "--name-only", "-z", "HEAD", "--"))
        if copied := copied_files(self.path).intersection(staged):
            from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
            git(
                self.path,
                "--literal-pathspecs",
                "reset",
                "-q",
                *from_stdin,
                "HEAD",
                "--",
                stdin=_listed(sorted(copied)),
            )
        if len(staged) > len(copied) or self.is_merging():
            words = (*NO_HOOKS, "commit", "-q", "--cleanup=whitespace", "--file=-")
            git(self.path, *words, stdin=message, env=self.repository.identity)

    def _with_markers(self, paths: list[str]) -> list[str]:
        """Return the files that have more conflict markers than they had on either side of the work."""
        now = self._marker_counts(paths, "--untracked")
        earlier = [self.base or "HEAD", *([] if self.linked.state().get("conflicts") else ["HEAD"])]
        before = [self._marker_counts(list(now), each) for each in earlier]
        return [path for path, count in now.items() if count > max(each.get(path, 0) for each in before)]

    def _marker_counts(self, paths: list[str], where: str) -> dict[str, int]:
        counts = {}
        for at in range(0, len(paths), _PATHS_AT_ONCE):
            words = ("--literal-pathspecs", "grep", "--no-color", "-IczE", "-e", _MARKER, where, "--")
            for entry in try_git(self.path, *words, *paths[at : at + _PATHS_AT_ONCE]).out.split("\n"):
                path, found, count = entry.rpartition("\0")
                if found:
                    counts[path.removeprefix(f"{where}:")] = int(count)
        return counts

    def publish(self) -> None:
        """Push HEAD as the thread's branch, if there is a remote. Raises `GitFailed` if that is refused."""
        if self.remote and (head := commit_of(self.path, "HEAD")):
            outcome = self.remote.push(head, thread_branch(self.linked.path.name))
            if outcome.code:
                raise outcome.failure()

    def remove(self, landed_commit: str | None = None) -> str | None:
        """Remove the worktree of a closed thread, and its branch too if all of that has landed.

        Returns what keeps the worktree: `uncommitted` work, `ignored` files or `commits` that did not land.
        """
        if landed_commit and (tip := commit_of(self.repository.root, landed_commit)):
            return remove_landed(self.repository.root, self.linked, tip)
        return self.linked.holds() or (None if self.linked.delete() else "ignored")


def _listed(paths: list[str]) -> str:
    return "".join(f"{each}\0" for each in paths)

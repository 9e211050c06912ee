"""A repository's linked worktrees: finding them, what they hold, and removing them.

They are read from git's own files, since `git worktree list` stumbles over one that is damaged or half made.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inbox._git.changes import COPIED_LIST, copied_files
from inbox._git.command import GitFailed, fields, git
from inbox._model import BRANCH_PREFIX

# Ignored files that tools make again by themselves.
_CACHES = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/")
_STATE = "inbox-state.json"


def thread_branch(thread_id: str) -> str:
    return BRANCH_PREFIX + thread_id


def read_line(path: Path) -> str:
    """Return the text of one of git's small files, or "" if it cannot be read."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


@dataclass(frozen=True)
class Linked:
    """A worktree's folder, and the folder under .git/worktrees that holds its HEAD and its index."""

    path: Path
    admin: Path

    def points_at(self) -> Path | None:
        """Return the git folder that the worktree's .git file names, if that exists."""
        pointer = read_line(self.path / ".git")
        target = self.path / pointer.removeprefix("gitdir:").strip()
        return target.resolve() if pointer.startswith("gitdir:") and os.path.isdir(target) else None

    @property
    def is_attached(self) -> bool:
        return self.points_at() == self.admin.resolve()

    def attach(self) -> None:
        """Make the two folders name each other again, as after a move or the loss of the .git file."""
        if not self.is_attached:
            (self.path / ".git").unlink(missing_ok=True)
            (self.path / ".git").write_bytes(b"gitdir: %s\n" % os.fsencode(self.admin))
        if _path_in(self.admin) != self.path:
            (self.admin / "gitdir").write_bytes(os.fsencode(self.path / ".git") + b"\n")

    def state(self) -> dict[str, Any]:
        """Return what inbox has noted about the worktree. It is empty for one that inbox did not make."""
        try:
            return dict(json.loads(read_line(self.admin / _STATE)))
        except (ValueError, TypeError):
            return {}

    def note(self, **facts: Any) -> None:
        draft = self.admin / f"{_STATE}.new"
        draft.write_text(json.dumps({**self.state(), **facts}))
        draft.replace(self.admin / _STATE)

    def status(self) -> list[str]:
        """Return git's short status lines, with ignored files."""
        words = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
        return fields(git(self.path, "status", *words, "--ignore-submodules=none"))

    def holds(self) -> str | None:
        """Return what removing the worktree would lose: `uncommitted` work, `ignored` files, or None."""
        if not os.path.lexists(self.path):
            return None
        try:
            if not self.is_attached:
                return "uncommitted"
            copied = copied_files(str(self.path))
            status = [each for each in self.status() if each[3:] not in copied]
            if any(not each.startswith("!!") for each in status) or self._hides_work():
                return "uncommitted"
        except GitFailed:
            return "uncommitted"
        if self._has_edited(copied):
            return "ignored"
        set_up = set(self.state().get("installed", ()))
        ignored = [each[3:] for each in status if each[3:] not in set_up and not each.endswith(_CACHES)]
        return "ignored" if any(not self._is_copied(each, copied) for each in ignored) else None

    def _has_edited(self, copied: set[str]) -> bool:
        """Files were listed once they had been made, and a copy bears its original's time."""
        found = (self.path / each for each in copied if os.path.lexists(self.path / each))
        return any(each.lstat().st_mtime > (self.admin / COPIED_LIST).stat().st_mtime for each in found)

    def _is_copied(self, folder: str, copied: set[str]) -> bool:
        inside = (each for each in (self.path / folder).rglob("*") if not each.is_dir())
        return folder.endswith("/") and all(
            each.relative_to(self.path).as_posix() in copied for each in inside
        )

    def _hides_work(self) -> bool:
        """Return whether there is work that `git status` does not show."""
        if git(self.path, "rev-list", "-1", "HEAD", "--not", "--branches", "--tags", "--remotes", "--"):
            return True
        # Git does not look at files that are marked assume-unchanged or skip-worktree.
        files = fields(git(self.path, "ls-files", "-v", "-z"))
        if any(each[0] != "H" and os.path.lexists(self.path / each[2:]) for each in files):
            return True
        # A nested repository that was committed is only a link.
        if any(os.path.isdir(self.path / each[2:] / ".git") for each in files):
            return True
        # A submodule's commits are stored with this worktree alone.
        logs = (self.admin / "modules").glob("**/logs/HEAD")
        return any("\tcommit" in read_line(each) for each in logs)

    def delete(self) -> bool:
        """Remove both folders, whatever they hold. Returns False if something is left."""
        delete_folder(self.path)
        if os.path.lexists(self.path):
            return False
        delete_folder(self.admin)
        return True


def _path_in(admin: Path) -> Path:
    return Path(os.path.normpath(admin / read_line(admin / "gitdir"))).parent


def linked_worktrees(common: Path, name: str = "") -> list[Linked]:
    """Return the worktrees of the repository whose git folder is `common`, or those of one name."""
    try:
        admins = [
            common / "worktrees" / each for each in os.listdir(common / "worktrees") if each.startswith(name)
        ]
    except OSError:
        return []
    found = [Linked(_path_in(each), each) for each in sorted(admins) if read_line(each / "gitdir")]
    return [each for each in found if not name or each.path.name == name]


def may_be_checked_out(common: Path, branch: str) -> bool:
    """Quicker than asking git. Where refs are kept in a table, each HEAD file names `.invalid`."""
    heads = (read_line(each / "HEAD") for each in (common, *common.glob("worktrees/*")))
    return any(each.endswith((f"/{branch}", "/.invalid")) for each in heads)


def checkouts_of(root: Path, branch: str) -> list[Path]:
    """Return the folders in which a branch is checked out."""
    found, path = [], root
    for entry in fields(git(root, "worktree", "list", "--porcelain", "-z")):
        if entry.startswith("worktree "):
            path = Path(entry.removeprefix("worktree "))
        elif entry == f"branch refs/heads/{branch}" and (path / ".git").exists():
            found.append(path)
    return found


def files_under(top: Path, passed_by: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """All that is no folder, outside the folders of the name `passed_by`. It follows no link."""
    folders = [str(top)]
    for folder in folders:
        # A running command may remove either at any moment.
        with suppress(OSError), os.scandir(folder) as entries:
            for each in entries:
                try:
                    if not each.is_dir(follow_symlinks=False):
                        yield each.path, each.stat(follow_symlinks=False)
                    elif each.name != passed_by:
                        folders.append(each.path)
                except OSError:
                    continue


def size_of(folder: Path) -> int:
    return sum(about.st_size for _, about in files_under(folder))


def delete_folder(path: Path) -> None:
    """Remove a folder as far as possible, even where a tool has made parts of it read-only."""
    shutil.rmtree(path, ignore_errors=True)
    if path.is_dir() and not path.is_symlink():
        for folder, inner, files in os.walk(path):
            for each in (Path(folder, name) for name in (".", *inner, *files)):
                try:
                    if not each.is_symlink():
                        each.chmod(0o700)
                except OSError:
                    pass
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def lock_on(folder: Path) -> Iterator[bool]:
    """Hold a folder's lock. Yields False if another process has it, or has just removed the folder."""
    with ExitStack() as stack:
        is_free = True
        if sys.platform != "win32":
            import fcntl

            try:
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_free = os.path.samestat(os.fstat(descriptor), os.stat(folder))
            except OSError as error:
                # On a file system without locks there is nothing to wait for.
                is_free = not isinstance(error, BlockingIOError | FileNotFoundError)
        yield is_free

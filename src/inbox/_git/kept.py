"""The worktrees that runners have left for their threads: listing them, and removing them when it is safe."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from inbox._git.command import git, is_ancestor, printable, try_git
from inbox._git.files import checkout_root, common_dir, git_dir
from inbox._git.linked import Linked, checkouts_of, linked_worktrees, lock_on, thread_branch

_THREAD_ID = re.compile(r"thr_[0-9a-zA-Z]+")
IN_USE = "in_use"


@dataclass(frozen=True)
class Kept:
    """`holds` is `uncommitted`, `ignored`, `in_use` or None."""

    thread_id: str
    path: str
    size_bytes: int
    holds: str | None


def kept_worktrees(folder: str) -> list[Kept]:
    """List the threads' worktrees in the repository around `folder`. Outside a repository there are none."""
    return [_described(each, each.holds()) for each in of_threads(folder) if each.path.is_dir()]


def remove_worktrees(
    folder: str, thread_ids: Iterable[str], dry_run: bool = False
) -> tuple[list[Kept], list[Kept]]:
    """Remove the worktrees of pruned threads, with their ignored files. Returns the removed and the kept.

    One that is in use or has uncommitted work is kept. Branches always stay, so no commit is dropped.
    """
    wanted = set(thread_ids)
    removed: list[Kept] = []
    kept: list[Kept] = []
    for each in of_threads(folder):
        if each.path.name in wanted and each.path.is_dir():
            with lock_on(each.path) as is_free:
                found = _described(each, each.holds() if is_free else IN_USE)
                goes = found.holds in (None, "ignored") and (dry_run or each.delete())
                (removed if goes else kept).append(found)
    return removed, kept


def remove_landed(root: Path, worktree: Linked, tip: str) -> str | None:
    """Remove a runner's worktree and branches if `tip` has all that they hold. Returns why not, or None.

    The caller holds the worktree's lock.
    """
    if holds := worktree.holds():
        return holds
    if worktree.path.is_dir() and not is_ancestor(worktree.path, "HEAD", tip):
        return "commits"
    if not worktree.delete():
        return "ignored"
    ref = f"refs/heads/{thread_branch(worktree.path.name)}"
    listed = git(
        root, "for-each-ref", f"--merged={tip}", "--format=%(objectname) %(refname)", ref, f"{ref}-*"
    )
    for commit, name in (each.split(" ") for each in listed.splitlines()):
        if not checkouts_of(root, name.removeprefix("refs/heads/")):
            try_git(root, "update-ref", "-d", name, commit)
    return None


def of_threads(folder: str) -> list[Linked]:
    try:
        root = checkout_root(os.path.abspath(folder))
        found = linked_worktrees(Path(common_dir(git_dir(root)))) if root else []
    except OSError:
        return []
    return [each for each in found if _THREAD_ID.fullmatch(each.path.name)]


def _described(worktree: Linked, holds: str | None) -> Kept:
    size = 0
    for folder, _, files in os.walk(worktree.path):
        for name in files:
            try:
                size += os.lstat(os.path.join(folder, name)).st_size
            except OSError:
                pass  # a running command has just removed it
    return Kept(worktree.path.name, printable(str(worktree.path)), size, holds)

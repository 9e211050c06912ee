"""The clones, and an earlier release's worktrees, that runners have left: listing and removing them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from inbox._git.command import printable, try_git
from inbox._git.files import checkout_root, common_dir, git_dir
from inbox._git.linked import Linked, linked_worktrees, lock_on
from inbox._git.stored import PRIVATE_REFS, Holds, Kept, Stored, private_refs, stored_clones

_THREAD_ID = re.compile(r"thr_[0-9a-zA-Z]+")


def kept_worktrees(folder: str) -> list[Kept]:
    """List the threads' clones of the repository around `folder`. Outside a repository there are none."""
    old = [described(each, each.holds()) for each in _old_worktrees(folder) if each.path.is_dir()]
    return [*map(_measured, _clones(folder)), *old]


def remove_worktrees(
    folder: str, thread_ids: Iterable[str], dry_run: bool = False
) -> tuple[list[Kept], list[Kept]]:
    """Remove the clones of pruned threads, with all their other files. Returns the removed and the kept.

    One that is in use, or has work that has not come home, is kept. Branches always stay.
    """
    wanted = set(thread_ids)
    removed: list[Kept] = []
    kept: list[Kept] = []
    clones: list[tuple[Path, Stored | Linked]] = [(each.folder, each) for each in _clones(folder)]
    clones += [(each.path, each) for each in _old_worktrees(folder)]
    for path, each in clones:
        if path.name in wanted and path.is_dir():
            with lock_on(path) as is_free:
                found = _measured(each) if isinstance(each, Stored) else described(each, each.holds())
                found = found if is_free else replace(found, holds=Holds.IN_USE)
                goes = found.holds in (None, Holds.IGNORED) and (dry_run or each.delete())
                (removed if goes else kept).append(found)
    if not dry_run and _common(folder):
        _forget(folder, wanted.difference(each.thread_id for each in kept))
    return removed, kept


def _forget(folder: str, thread_ids: set[str]) -> None:
    prefixes = set(map(private_refs, thread_ids))
    listed = try_git(folder, "for-each-ref", "--format=%(refname)", PRIVATE_REFS).out.split()
    if refs := [each for each in listed if each.rpartition("/")[0] + "/" in prefixes]:
        try_git(folder, "update-ref", "--stdin", stdin="".join(f"delete {each}\n" for each in refs))


def _measured(clone: Stored) -> Kept:
    return Kept(clone.folder.name, printable(str(clone.folder)), *clone.measure())


def _clones(folder: str) -> list[Stored]:
    return stored_clones(common) if (common := _common(folder)) else []


def _common(folder: str) -> Path | None:
    try:
        root = checkout_root(os.path.abspath(folder))
        return Path(common_dir(git_dir(root))).resolve() if root else None
    except OSError:
        return None


def _old_worktrees(folder: str) -> list[Linked]:
    found = linked_worktrees(common) if (common := _common(folder)) else []
    return [each for each in found if _THREAD_ID.fullmatch(each.path.name)]


def described(worktree: Linked, holds: str | None) -> Kept:
    size = 0
    for folder, _, files in os.walk(worktree.path):
        for name in files:
            try:
                size += os.lstat(os.path.join(folder, name)).st_size
            except OSError:
                pass  # a running command has just removed it
    return Kept(worktree.path.name, printable(str(worktree.path)), size, holds)

"""The clones, and an earlier release's worktrees, that runners have left: listing and removing them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from inbox._git.command import printable, try_git
from inbox._git.files import checkout_root, common_dir, git_dir
from inbox._git.linked import Linked, linked_worktrees, lock_on, size_of
from inbox._git.stored import PRIVATE_REFS, Holds, Kept, Stored, private_refs, stored_clones

_THREAD_ID = re.compile(r"thr_[0-9a-zA-Z]+")


def kept_worktrees(folder: str) -> list[Kept]:
    """List the threads' clones of the repository around `folder`. Outside a repository there are none."""
    return [described(path, each.holds()) for path, each in _clones(folder)]


def remove_worktrees(
    folder: str, thread_ids: Iterable[str], dry_run: bool = False
) -> tuple[list[Kept], list[Kept]]:
    """Remove the clones of pruned threads, with all their other files. Returns the removed and the kept.

    One that is in use, or has work that has not come home, is kept. Branches always stay.
    """
    wanted = set(thread_ids)
    removed: list[Kept] = []
    kept: list[Kept] = []
    for path, each in _clones(folder):
        if path.name in wanted:
            with lock_on(path) as is_free:
                found = described(path, each.holds() if is_free else Holds.IN_USE)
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


def _clones(folder: str) -> list[tuple[Path, Stored | Linked]]:
    if not (common := _common(folder)):
        return []
    old = (each for each in linked_worktrees(common) if _THREAD_ID.fullmatch(each.path.name))
    return [
        *((each.folder, each) for each in stored_clones(common)),
        *((each.path, each) for each in old if each.path.is_dir()),
    ]


def _common(folder: str) -> Path | None:
    try:
        root = checkout_root(os.path.abspath(folder))
        return Path(common_dir(git_dir(root))).resolve() if root else None
    except OSError:
        return None


def described(folder: Path, holds: str | None) -> Kept:
    return Kept(folder.name, printable(str(folder)), size_of(folder), holds)

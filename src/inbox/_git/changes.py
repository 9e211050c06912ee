"""What a checkout has changed, committed and not."""

from __future__ import annotations

import os
import stat
from itertools import pairwise

from inbox._git.command import commits_of, fields, git, printable, try_git
from inbox._git.files import checkout_root, git_dir
from inbox._model import Changes

MAX_LISTED_PATHS = 1000
# In a worktree's own git folder: the files that a runner copied in, each followed by a NUL.
COPIED_LIST = "inbox-copied"


def changes_since(folder: str, since: list[str], is_clean: bool = False) -> Changes:
    """Return what HEAD adds beyond those of the commits or full refs in `since` that exist here.

    Raises `GitFailed` if `folder` is not in a checkout that git can read.
    """
    top = checkout_root(os.path.abspath(folder)) or folder
    head, *known = commits_of(top, ["HEAD", *since])
    beyond = [each for each in known if each]
    refs = [name for name, tip in zip(since, known, strict=True) if head and tip and name.startswith("refs/")]
    changes = changes_of(top, head, [*beyond, *(each for ref in refs for each in _dropped_from(top, ref))])
    changes.uncommitted_in = printable(top) if not is_clean and uncommitted(top) else None
    return changes


def _dropped_from(top: str, ref: str) -> list[str]:
    """Return the newest commits of HEAD that were on a branch, and have been amended or forced away since.

    `git merge-base --fork-point` finds none once HEAD has merged the branch again.
    """
    moves = _reflog(top, ref)
    # A fresh clone logs nothing of a remote's branch until that moves.
    earliest = try_git(top, "rev-parse", "-q", "--verify", f"{ref}@{{{len(moves)}}}").out
    dropped = {earliest, *(to for to, _ in moves)}.intersection(commits_beyond(top, "HEAD", [ref]))
    if not dropped:
        return []
    # Whoever commits on the branch by mistake, and then sets it back, means to keep that work.
    left_by = {older[0]: newer[1] for newer, older in reversed(list(pairwise(moves)))}
    made_here = {to for to, how in _reflog(top, "HEAD") if how.startswith("commit")}
    return [
        each
        for each in git(top, "merge-base", "--independent", *dropped).split()
        if not (each in made_here and left_by.get(each, "").startswith(("reset:", "branch:")))
    ]


def _reflog(top: str, ref: str) -> list[list[str]]:
    """Return the commits that a ref has named, the latest first, each with how it got there."""
    listed = try_git(top, "log", "--walk-reflogs", "--no-show-signature", "-z", "--format=%H %gs", ref, "--")
    return [each.split(" ", 1) for each in fields(listed.out)]


def changes_of(folder: str, commit: str | None, beyond: list[str]) -> Changes:
    """Return what a commit adds beyond other commits. A renamed file counts once, under both its paths."""
    return changes_from(folder, commit, merge_bases(folder, commit, beyond) if commit else [])


def changes_from(folder: str, commit: str | None, bases: list[str]) -> Changes:
    """The same, given the last commits that it shares with those."""
    changes = Changes(since=None, files=0, added=0, removed=0, paths=[], uncommitted_in=None)
    if commit is None or not bases:
        return changes
    changes.since, tree = bases[0], _tree_before(folder, bases)
    if bases[1:]:
        changes.also_since = bases[1:]
    if tree == commit:
        return changes
    entries = iter(fields(git(folder, "diff-tree", "-r", "-z", "-M", "--numstat", tree, commit)))
    for entry in entries:
        added, removed, path = entry.split("\t", 2)
        changes.files += 1
        if added != "-":  # a binary file has no lines
            changes.added += int(added)
            changes.removed += int(removed)
        changes.paths += [path] if path else [next(entries), next(entries)]
    changes.paths = [printable(each) for each in changes.paths[:MAX_LISTED_PATHS]]
    return changes


def starting_point(folder: str, commit: str, beyond: list[str]) -> tuple[str, str] | None:
    """Return the newest commit that `commit` shares with the others, and the tree to compare it with."""
    bases = merge_bases(folder, commit, beyond)
    return (bases[0], _tree_before(folder, bases)) if bases else None


def merge_bases(folder: str, commit: str, beyond: list[str]) -> list[str]:
    """Return the last commit of each line of history that `commit` shares with the others."""
    return try_git(folder, "merge-base", "--all", commit, *beyond).out.split() if beyond else []


def _tree_before(folder: str, bases: list[str]) -> str:
    if len(bases) > 1:
        # It has merged two lines of history, and neither line is its own work.
        merged = try_git(folder, "merge-tree", "--write-tree", "--no-messages", *bases[:2])
        if merged.code == 0:
            return merged.out
    return bases[0]


def commits_beyond(folder: str, commit: str, beyond: list[str]) -> list[str]:
    asked = "".join(f"{each}\n" for each in (commit, *(f"^{other}" for other in beyond)))
    return git(folder, "rev-list", "--stdin", stdin=asked).split()


def uncommitted(top: str) -> list[str]:
    """Return the changed and untracked files of a checkout, without those that are ignored or copied in."""
    status = git(top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    copied = copied_files(top) if status else set()
    paths = (each[3:] for each in fields(status))
    return [each for each in paths if each not in copied and not _is_masked(os.path.join(top, each))]


def _is_masked(path: str) -> bool:
    """Claude Code's sandbox mounts /dev/null on names that it protects, and git lists those as files."""
    try:
        return stat.S_ISCHR(os.lstat(path).st_mode)
    except OSError:
        return False


def copied_files(top: str) -> set[str]:
    try:
        with open(os.path.join(git_dir(top), COPIED_LIST), "rb") as file:
            return set(fields(os.fsdecode(file.read())))
    except OSError:
        return set()

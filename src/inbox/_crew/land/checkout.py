"""Brings the files of a person's checkout forward with its branch. Their edits always stay."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from pathlib import Path

from inbox._git.command import fields, git, printable, try_git
from inbox._git.files import git_dir

# Editors run git all the time, and hold the index for a moment.
_LOCK_SECONDS = 2.0
_PATHS_AT_ONCE = 100
_NAMED_FILES = 20


def bring_forward(folder: Path, old: str, new: str, dry_run: bool = False) -> str | None:
    """Change the files that differ between two commits, all or none. Returns what prevents that."""
    admin, where = Path(git_dir(str(folder))), printable(str(folder))
    deadline = time.monotonic() + _LOCK_SECONDS
    while (admin / "index.lock").exists():
        if time.monotonic() > deadline:
            return f"another git command holds {printable(str(admin / 'index.lock'))}"
        time.sleep(0.05)
    if (admin / "MERGE_HEAD").exists():
        return f"a merge is under way in {where}"
    if untracked := _overwritten(folder, old, new):
        return f"untracked files in {where} would be overwritten: {printable(', '.join(untracked))}"
    if not dry_run:
        said = _read_tree(folder, {}, old, new)
    else:
        # On a copy, since even a dry run locks the index, and the person's own command would fail.
        with tempfile.TemporaryDirectory(prefix="inbox-index-", dir=admin) as scratch:
            index = os.path.join(scratch, "index")
            if (admin / "index").exists():
                shutil.copy2(admin / "index", index)
            said = _read_tree(folder, {"GIT_INDEX_FILE": index}, "--dry-run", old, new)
    return said and f"edits in {where} are in the way: {said}"


def _read_tree(folder: Path, env: dict[str, str], *arguments: str) -> str | None:
    words = ("read-tree", "-m", "-u", "--no-recurse-submodules", *arguments)
    if not try_git(folder, *words, env=env).code:
        return None
    # A file that was only touched looks edited until the index is refreshed.
    try_git(folder, "update-index", "-q", "--refresh", env=env)
    outcome = try_git(folder, *words, env=env)
    return (outcome.said.removeprefix("error: ") or "git read-tree failed") if outcome.code else None


def _overwritten(folder: Path, old: str, new: str) -> list[str]:
    """Return untracked files that stand where `new` adds one. Git would overwrite those that are ignored."""
    added = fields(git(folder, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", old, new))
    parents = {each.as_posix() for path in added for each in Path(path).parents}
    not_folders = (
        each for each in parents if os.path.islink(folder / each) or not os.path.isdir(folder / each)
    )
    present = sorted(each for each in (*added, *not_folders) if os.path.lexists(folder / each))
    for at in range(0, len(present), _PATHS_AT_ONCE):
        words = (
            "--literal-pathspecs",
            "ls-files",
            "--others",
            "-z",
            "--",
            *present[at : at + _PATHS_AT_ONCE],
        )
        if found := fields(git(folder, *words)):
            return found[:_NAMED_FILES]
    return []

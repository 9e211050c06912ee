"""Brings the files of a person's checkout forward with its branch. Their edits always stay."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from inbox._git.command import GitFailed, fields, git, printable, start_git, try_git
from inbox._git.files import git_dir

# Editors run git all the time, and hold the index for a moment.
_LOCK_SECONDS = 2.0
_PATHS_AT_ONCE = 100
_NAMED_FILES = 20


def obstacle(folder: Path, old: str, new: str) -> str | None:
    """Return what keeps the files that differ between two commits from being changed."""
    admin, where = Path(git_dir(str(folder))), printable(str(folder))
    if not goes_away(admin / "index.lock"):
        return f"another git command holds {printable(str(admin / 'index.lock'))}"
    if (admin / "MERGE_HEAD").exists():
        return f"a merge is under way in {where}"
    if untracked := _overwritten(folder, old, new):
        return f"untracked files in {where} would be overwritten: {printable(', '.join(untracked))}"
    # On a copy, since even a dry run locks the index, and the person's own command would fail.
    with tempfile.TemporaryDirectory(prefix="inbox-index-", dir=admin) as scratch:
        index = os.path.join(scratch, "index")
        if (admin / "index").exists():
            shutil.copy2(admin / "index", index)
        said = _read_tree(folder, {"GIT_INDEX_FILE": index}, "--dry-run", old, new)
    return said and f"edits in {where} are in the way: {said}"


def bring_forward(folder: Path, old: str, new: str) -> None:
    """Change those files, all or none. Raises `GitFailed` if they cannot be written."""
    _sign_of_move(folder).touch()
    if said := _read_tree(folder, {}, old, new):
        take_back(folder, old, new)
        raise GitFailed(
            f"the files in {printable(str(folder))} cannot be written, and stay as they were: {said}"
        )
    _sign_of_move(folder).unlink()


def _sign_of_move(folder: Path) -> Path:
    """It is there while files may be half written. Otherwise a short or missing file is a person's doing."""
    return Path(git_dir(str(folder)), "inbox-moving")


def take_back(folder: Path, old: str, new: str) -> None:
    """Undo a move that broke off before git had written the index. A file with anything else in it stays."""
    if not _sign_of_move(folder).exists():
        return
    paths = fields(git(folder, "diff-tree", "-r", "-z", "--name-only", "--ignore-submodules", old, new))
    tracked = set(fields(git(folder, "ls-files", "-z")))
    edited = set(fields(git(folder, "diff", "-z", "--name-only", "--no-ext-diff", "--ignore-submodules")))
    for path in paths:
        if (path in edited or path not in tracked) and _is_start_of(folder, path, new):
            (folder / path).unlink()
            with suppress(OSError):
                os.removedirs((folder / path).parent)
    if missing := [each for each in paths if each in edited and not os.path.lexists(folder / each)]:
        outcome = try_git(folder, "checkout-index", "-z", "--stdin", stdin="\0".join([*missing, ""]))
        if outcome.code:
            raise GitFailed(
                f"some files in {printable(str(folder))} could not be put back ({outcome.said}). "
                f"Do not commit that, but run: git restore -- {printable(' '.join(missing[:_NAMED_FILES]))}"
            )
    _sign_of_move(folder).unlink()


def goes_away(lock: Path) -> bool:
    deadline = time.monotonic() + _LOCK_SECONDS
    while lock.exists():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _is_start_of(folder: Path, path: str, commit: str) -> bool:
    """Whether a file holds nothing but the commit's version of it, or the start of that."""
    file = folder / path
    if file.parent.resolve() != folder.resolve() / Path(path).parent or not (
        file.is_symlink() or file.is_file()
    ):
        return False
    with start_git(folder, "cat-file", "--filters", f"{commit}:{path}") as process:
        whole, _ = process.communicate()
    written = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
    return not process.returncode and whole.startswith(written)


def _read_tree(folder: Path, env: dict[str, str], *arguments: str) -> str | None:
    # A file that was only touched looks edited until the index is refreshed.
    try_git(folder, "update-index", "-q", "--refresh", env=env)
    outcome = try_git(folder, "read-tree", "-m", "-u", "--no-recurse-submodules", *arguments, env=env)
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

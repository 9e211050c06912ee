"""What a checkout lacks until it is brought in: submodules, and ignored files such as .env."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from inbox._errors import quoted
from inbox._git.changes import COPIED_LIST
from inbox._git.command import GitFailed, fields, try_git
from inbox._git.linked import Linked


def files_to_copy(root: Path, globs: Sequence[str]) -> list[str]:
    """Return the untracked files that the globs match. A folder stands for all that is in it."""
    if not globs:
        return []
    listed = try_git(root, "ls-files", "--others", "-z", "--", *(f":(glob){each}" for each in globs))
    if listed.code or not all(globs):
        raise GitFailed(
            f"cannot copy {', '.join(map(quoted, globs))}: {listed.said or 'a pattern is empty'}",
            "Give patterns below the checkout's top folder, such as .env or '**/*.local'.",
        )
    # An entry that ends in a slash is another checkout.
    return [each for each in fields(listed.out) if not each.endswith("/") and not each.startswith(".inbox/")]


def copy_files(root: Path, globs: Sequence[str], worktree: Linked) -> None:
    """Copy the matching files that the worktree lacks."""
    top = worktree.path.resolve()
    wanted = [
        each
        for each in files_to_copy(root, globs)
        # A committed symbolic link must not lead a copy out of the worktree.
        if not os.path.lexists(top / each) and (top / each).parent.resolve().is_relative_to(top)
    ]
    # Listed first, so that a kill cannot leave a copy that would be committed.
    list_as_copied(worktree, wanted)
    for each in wanted:
        (top / each).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(root / each, top / each, follow_symlinks=(root / each).is_file())


def list_as_copied(worktree: Linked, paths: list[str]) -> None:
    """Keep these files out of the runner's commits, and out of what counts as uncommitted work."""
    if paths:
        with open(worktree.admin / COPIED_LIST, "ab") as file:
            file.write(os.fsencode("".join(f"{each}\0" for each in paths)))


def fill_submodules(source: Path, target: Path) -> list[str]:
    """Check out the submodules of `target`, and return a warning for each that could not be."""
    if not (target / ".gitmodules").is_file():
        return []
    warnings = []
    listed = try_git(
        target, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"
    )
    for key, _, path in (each.partition("\n") for each in fields(listed.out)):
        update = ("--literal-pathspecs", "submodule", "--quiet", "update", "--init", "--", path)
        own = source / path
        # The user's own copy needs neither the network nor a password.
        nearby = ("-c", f"{key.removesuffix('.path')}.url={own}", "-c", "protocol.file.allow=always")
        is_nearby = (own / ".git").exists() and own.resolve().is_relative_to(source.resolve())
        outcome = try_git(target, *(nearby if is_nearby else ()), *update)
        if outcome.code and is_nearby:
            try_git(target, "--literal-pathspecs", "submodule", "--quiet", "sync", "--", path)
            outcome = try_git(target, *update)
        if outcome.code:
            warnings.append(f"The submodule {path} could not be filled: {outcome.said}")
        elif (target / path).resolve() != target.resolve():
            warnings += fill_submodules(own, target / path)
    return warnings

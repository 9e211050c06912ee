"""Which commits a branch has lost, as opposed to those that a rebase or a squash has only rewritten."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from inbox._git.command import commits_of, git

_PATCHES = ("log", "--patch", "--unified=0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
_OPPOSITE = {"+": "-", "-": "+"}


def absent(root: Path, commits: Sequence[str], tip: str) -> list[str]:
    """Those that are in this repository, and not in the history of `tip`."""
    known = [*filter(None, commits_of(root, commits))]
    beyond = set(git(root, "rev-list", "--stdin", stdin="\n".join([*known, f"^{tip}", ""])).split())
    return [each for each in known if each in beyond]


def lost(root: Path, commits: Sequence[str], tip: str) -> list[str]:
    """Those absent commits, oldest first, most of whose edits no commit of `tip` has made in their place.

    What was done with those lines afterwards does not matter, and neither does their file.
    """
    makers: dict[str, set[str]] = {}
    for commit in commits:
        for edit in _edits(root, "-1", "--diff-merges=first-parent", commit):
            # A squash shows nothing of a line that came and went, or only moved.
            if not makers.pop(_OPPOSITE.get(edit[0], "") + edit[1:], None):
                makers.setdefault(edit, set()).add(commit)
    remade = _edits(root, "--no-merges", f"{commits[0]}..{tip}")
    balance = dict.fromkeys(commits, 0)
    for edit, each in makers.items():
        for commit in each:
            balance[commit] += 1 if edit in remade else -1
    return [each for each in commits if balance[each] < 0]


def _edits(root: Path, *revisions: str) -> set[str]:
    """Each line that commits add or remove, with its sign and without its spaces."""
    patch = git(root, *_PATCHES, "--no-show-signature", "--format=", *revisions, "--")
    return {edit for each in f"\n{patch}".split("\ndiff --git ")[1:] for edit in _edits_of_file(each)}


def _edits_of_file(patch: str) -> Iterator[str]:
    header, _, hunks = patch.partition("\n@@")
    if not hunks:
        yield "=" + header.partition("\n")[0]  # it is empty or binary, so only its name can be compared
    lines = ("".join(each.split()) for each in hunks.split("\n") if each[:1] in _OPPOSITE)
    yield from (each for each in lines if len(each) > 1)

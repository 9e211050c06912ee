"""Which commits a branch has lost, as opposed to those that a rebase or a squash has only rewritten."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from inbox._git.command import commits_of, git
from inbox._git.trees import files_of

_PATCHES = (
    *("-c", "core.quotePath=false", "log", "--patch", "--unified=0", "--no-prefix", "--format="),
    *("--no-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--no-show-signature"),
)


class _Edit(NamedTuple):
    """A line without its spaces, which was added (1) or removed (-1). Or, with 0, that a file was touched."""

    path: str
    sign: int
    line: str = ""


def absent(root: Path, commits: Sequence[str], tip: str) -> list[str]:
    """Those that are in this repository, and not in the history of `tip`."""
    known = [*filter(None, commits_of(root, commits))]
    beyond = set(git(root, "rev-list", "--stdin", stdin="\n".join([*known, f"^{tip}", ""])).split())
    return [each for each in known if each in beyond]


def lost(root: Path, commits: Sequence[str], tip: str) -> list[str]:
    """Those absent commits, oldest first, most of whose edits no commit of `tip` has made in their place.

    What was done with those lines afterwards does not matter.
    """
    makers: dict[_Edit, set[str]] = {}
    for commit in commits:
        for edit in _telling(_edits(root, "-1", "--diff-merges=first-parent", commit)):
            # A squash shows nothing of a line that came and went.
            if edit.sign and (opposite := edit._replace(sign=-edit.sign)) in makers:
                del makers[opposite]
            else:
                makers.setdefault(edit, set()).add(commit)
    remade, files = _edits(root, "--no-merges", f"{commits[0]}..{tip}"), files_of(root, tip)
    anywhere = {each[1:] for each in remade if each.sign}
    balance = dict.fromkeys(commits, 0)
    for edit, each in makers.items():
        # Its file may have been renamed before the squash.
        is_remade = edit in remade or (edit.path not in files and edit[1:] in anywhere)
        for commit in each:
            balance[commit] += 1 if is_remade else -1
    return [each for each in commits if balance[each] < 0]


def _telling(edits: set[_Edit]) -> set[_Edit]:
    """Of a commit that only moves lines, or has none, only the names of the files can be compared."""
    lines = {each[1:] for each in edits}
    own = {each for each in edits if (-each.sign, each.line) not in lines}
    return own or {each for each in edits if not each.sign}


def _edits(root: Path, *revisions: str) -> set[_Edit]:
    edits = set()
    for patch in f"\n{git(root, *_PATCHES, *revisions, '--')}".split("\ndiff --git ")[1:]:
        names, hunks = patch.partition("\n")[0], patch.partition("\n@@")[2]
        edits.add(_Edit(path := names[: len(names) // 2], 0))
        for each in (x for x in hunks.split("\n") if x[:1] in "+-" and x[1:].strip()):
            edits.add(_Edit(path, 1 if each[0] == "+" else -1, "".join(each[1:].split())))
    return edits

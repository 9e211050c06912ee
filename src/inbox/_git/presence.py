"""Which commits a branch has lost, as opposed to those that a rebase or a squash has only rewritten."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from inbox._git.command import commits_of, git
from inbox._git.repository import Repository
from inbox._git.trailers import landed_threads
from inbox._git.trees import files_of

_PATCHES = (
    *("-c", "core.quotePath=false", "log", "--patch", "--unified=0", "--no-prefix", "--format="),
    *("--no-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--no-show-signature"),
)
# Fewer lines may turn up in another file by chance.
_LEAST_MOVED = 3


class _Edit(NamedTuple):
    """A line without its spaces, which was added (1) or removed (-1). Or, with 0, that a file was touched."""

    path: str
    sign: int
    line: str = ""


class _Landing(Protocol):
    thread_id: str
    commit: str
    is_wanted: bool


L = TypeVar("L", bound=_Landing)


def gone(repository: Repository, landings: Sequence[L], tip: str) -> list[L]:
    """Of all that a run has landed on a branch, oldest first, what is wanted and `tip` lacks."""
    if not (absent := _absent(repository.root, [each.commit for each in landings], tip)):
        return []
    rebased = landed_threads(repository, absent[0], tip)
    wanted = [each for each in landings if each.is_wanted and each.thread_id not in rebased]
    if {each.commit for each in wanted}.isdisjoint(absent):
        return []
    lost = set(_lost(repository.root, absent, tip))
    return [each for each in wanted if each.commit in lost]


def _absent(root: Path, commits: Sequence[str], tip: str) -> list[str]:
    """Those that are in this repository, and not in the history of `tip`."""
    known = [*filter(None, commits_of(root, commits))]
    beyond = set(git(root, "rev-list", "--stdin", stdin="\n".join([*known, f"^{tip}", ""])).split())
    return [each for each in known if each in beyond]


def _lost(root: Path, commits: Sequence[str], tip: str) -> list[str]:
    """Those absent commits, oldest first, most of whose edits no commit of `tip` has made in their place.

    What was done with those lines afterwards does not matter.
    """
    makers: dict[_Edit, set[str]] = {}
    own: dict[str, set[_Edit]] = {}
    for commit in commits:
        edits = _edits(root, "-1", "--diff-merges=first-parent", commit)
        lines = {each for each in edits if each.sign}
        signed = {each[1:] for each in lines}
        own[commit] = {each for each in lines if (-each.sign, each.line) not in signed}
        # A squash shows nothing of a line that came and went.
        undoing = {each for each in lines if makers.pop(each._replace(sign=-each.sign), None)}
        # Lines that only moved count if there are no others, and the files' names if there are no lines.
        for edit in (own[commit] or lines or edits) - undoing:
            makers.setdefault(edit, set()).add(commit)
    remade, files = _edits(root, "--no-merges", f"{commits[0]}..{tip}"), files_of(root, tip)
    anywhere = {each[1:] for each in remade}
    balance = dict.fromkeys(commits, 0)
    for edit, each in makers.items():
        for commit in each:
            # Its file may have been renamed before the squash, or its lines moved.
            may_move = edit in own[commit] and (edit.path not in files or len(own[commit]) >= _LEAST_MOVED)
            balance[commit] += 1 if edit in remade or (may_move and edit[1:] in anywhere) else -1
    return [each for each in commits if balance[each] < 0]


def _edits(root: Path, *revisions: str) -> set[_Edit]:
    edits = set()
    for patch in f"\n{git(root, *_PATCHES, *revisions, '--')}".split("\ndiff --git ")[1:]:
        names, hunks = patch.partition("\n")[0], patch.partition("\n@@")[2]
        edits.add(_Edit(path := names[: len(names) // 2], 0))
        for each in (x for x in hunks.split("\n") if x[:1] in "+-" and x[1:].strip()):
            edits.add(_Edit(path, 1 if each[0] == "+" else -1, "".join(each[1:].split())))
    return edits

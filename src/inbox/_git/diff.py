"""A thread's own changes, as a patch or as a list of files."""

from __future__ import annotations

import mmap
import re
import shutil
import tempfile
from itertools import pairwise
from typing import Protocol

from inbox._errors import quoted
from inbox._git.changes import commits_beyond, starting_point
from inbox._git.command import GitFailed, commit_of, commits_of, printable, start_git
from inbox._git.linked import thread_branch
from inbox._git.merge import apply
from inbox._git.repository import Repository
from inbox._git.trailers import landed_threads
from inbox._model import Record

MOST_BYTES = 8 << 20
# Ends a file that was cut. Git's own remarks in a patch begin with a backslash too.
CUT_MARK = "\\ The rest of this file is left out"
# Room for a file's header, however many files there are.
_LEAST_BYTES = 1024


class Own(Protocol):
    """What the call `own_commits` returns."""

    thread_id: str
    commit: str | None
    beyond: list[str]
    others: list[str]
    is_at_work: bool
    landed_commit: str | None
    reviewed: str | None
    reviewed_beyond: list[str]


class Diff(Record):
    """What `commit` changes since the commit `since`. `is_cut` means that `diff` is only a part of it."""

    thread_id: str
    commit: str
    since: str
    diff: str
    is_cut: bool


def own_diff(
    folder: str, own: Own, stat: bool = False, most_bytes: int = MOST_BYTES, since_review: bool = False
) -> Diff:
    """Raises `GitFailed` if this repository lacks the commits.

    With `since_review` it is what has changed since the last verdict, without the work of other tasks. It is
    empty if nothing has.
    """
    repository, thread_id = Repository(folder), own.thread_id
    found, known = _head(repository, own)
    since, before = _start(repository, own, found, known)
    if since_review:
        if not own.reviewed:
            raise GitFailed(f"{thread_id} has had no verdict on a commit", "Leave out --since-review.")
        if not (judged := commit_of(repository.root, own.reviewed)):
            message = f"the commit {quoted(own.reviewed)}, which had the last verdict, is not here"
            raise GitFailed(message, "Leave out --since-review, to see the whole change.")
        # The change as it was then, put on what the work starts from now.
        known += filter(None, commits_of(repository.root, own.reviewed_beyond))
        old, new = (
            tree if tree == commit else repository.scratch_commit(tree, [])
            for commit, tree in (_start(repository, own, judged, known), (since, before))
        )
        since, before = judged, apply(repository, old, judged, new).tree
    form = ("--stat=100", "--summary") if stat else ("--patch",)
    words = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", *form, before, found)
    # Outside any checkout, where the change's own .gitattributes cannot pass its files off as binary.
    with start_git(repository.common, "--git-dir=.", *words) as process, tempfile.TemporaryFile() as whole:
        assert process.stdout
        shutil.copyfileobj(process.stdout, whole)
        said = process.communicate()[1]
        if process.returncode:
            raise GitFailed(f"git diff-tree failed: {said.decode(errors='replace').strip()[-2000:]}")
        is_cut = whole.tell() > most_bytes
        whole.seek(0)
        if is_cut:
            with mmap.mmap(whole.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                text = _cut(mapped, most_bytes)
        else:
            text = whole.read()
    diff = text.decode(errors="replace")
    return Diff(thread_id=thread_id, commit=found, since=since, diff=diff, is_cut=is_cut)


def fair_share(lengths: list[int], room: int) -> list[int]:
    """Short files are kept whole, and the long ones share the rest evenly."""
    shares = [0] * len(lengths)
    for served, at in enumerate(sorted(range(len(lengths)), key=lengths.__getitem__)):
        shares[at] = min(lengths[at], room // (len(lengths) - served))
        room -= shares[at]
    return shares


def _cut(patch: mmap.mmap, room: int) -> bytes:
    """Shorten the longest files, each at a line's end, so that none hides those after it."""
    starts = [0, *(each.start() + 1 for each in re.finditer(rb"\ndiff --git ", patch)), len(patch)]
    files, mark = list(pairwise(starts)), f"{CUT_MARK}\n".encode()
    kept = bytearray()
    for (start, end), share in zip(files, fair_share([b - a for a, b in files], room), strict=True):
        piece = patch[start : min(start + max(share, _LEAST_BYTES), end)]
        if len(piece) < end - start:
            piece = piece[: piece.rfind(b"\n", 0, -len(mark)) + 1] + mark
        if len(kept) + len(piece) > room:
            break
        kept += piece
    return bytes(kept)


def _head(repository: Repository, own: Own) -> tuple[str, list[str]]:
    """Return the commit to show, and those beyond which its changes begin."""
    branch = thread_branch(own.thread_id)
    asked = [own.commit or "", f"refs/heads/{branch}", own.landed_commit or "", *own.beyond]
    handed_in, at_work, landed, *beyond = commits_of(repository.root, asked)
    known = [each for each in beyond if each]
    if found := (at_work if own.is_at_work or not own.commit else None) or handed_in:
        return found, known
    if landed and own.thread_id in landed_threads(repository, f"{landed}^", landed):
        return landed, known
    if not own.commit:
        raise GitFailed(f"{own.thread_id} has no commit to show", "It has one once its work is handed in.")
    raise GitFailed(
        f"the commit {quoted(own.commit)} of {own.thread_id} is not in {printable(str(repository.root))}",
        f"If a runner pushed it from another machine, run: git fetch REMOTE {branch}",
    )


def _start(repository: Repository, own: Own, commit: str, known: list[str]) -> tuple[str, str]:
    root = str(repository.root)
    added = commits_beyond(root, commit, known) if known and own.others else []
    if start := starting_point(root, commit, [*known, *set(added).intersection(own.others) - {commit}]):
        return start
    raise GitFailed(
        f"this repository has nothing to compare {commit[:12]} with",
        f"Fetch what the thread started from: {' or '.join(own.beyond)}",
    )

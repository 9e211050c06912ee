"""A thread's own changes, as a patch or as a list of files."""

from __future__ import annotations

from inbox._errors import quoted
from inbox._git.changes import starting_point
from inbox._git.command import GitFailed, commits_of, printable, start_git
from inbox._git.linked import thread_branch
from inbox._git.repository import Repository
from inbox._model import Record

MOST_BYTES = 8 << 20


class Diff(Record):
    """What `commit` changes since the commit `since`. `is_cut` means that `diff` is only the start of it."""

    thread_id: str
    commit: str
    since: str
    diff: str
    is_cut: bool


def own_diff(
    folder: str,
    thread_id: str,
    commit: str | None,
    beyond: list[str],
    stat: bool = False,
    most_bytes: int = MOST_BYTES,
) -> Diff:
    """Takes the fields of `own_commits`. Raises `GitFailed` if this repository lacks the commits."""
    repository, branch = Repository(folder), thread_branch(thread_id)
    found, *known = commits_of(repository.root, [commit or f"refs/heads/{branch}", *beyond])
    if not commit and not found:
        raise GitFailed(f"{thread_id} has no commit to show", "It has one once its work is handed in.")
    if not found:
        raise GitFailed(
            f"the commit {quoted(commit)} of {thread_id} is not in {printable(str(repository.root))}",
            f"If a runner pushed it from another machine, run: git fetch REMOTE {branch}",
        )
    if not (start := starting_point(str(repository.root), found, [each for each in known if each])):
        raise GitFailed(
            f"this repository has nothing to compare {found[:12]} with",
            f"Fetch what the thread started from: {' or '.join(beyond)}",
        )
    form = ("--stat=100", "--summary") if stat else ("--patch",)
    words = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", *form, start[1], found)
    # Outside any checkout, where the change's own .gitattributes cannot pass its files off as binary.
    with start_git(repository.common, "--git-dir=.", *words) as process:
        assert process.stdout
        text = process.stdout.read(most_bytes + 1)
        if is_cut := len(text) > most_bytes:
            process.kill()
        said = process.communicate()[1]
        if process.returncode and not is_cut:
            raise GitFailed(f"git diff-tree failed: {said.decode(errors='replace').strip()[-2000:]}")
    diff = text[:most_bytes].decode(errors="replace")
    return Diff(thread_id=thread_id, commit=found, since=start[0], diff=diff, is_cut=is_cut)

"""Removes the worktrees and branches that runners made for threads which have since landed."""

from __future__ import annotations

from collections.abc import Callable

from inbox._git.command import GitFailed, commit_of
from inbox._git.kept import IN_USE, of_threads, remove_landed
from inbox._git.linked import Linked, lock_on
from inbox._git.repository import Repository
from inbox._text.safe import line

_KEPT_FOR = {
    "uncommitted": "uncommitted work",
    "ignored": "ignored files",
    "commits": "commits that did not land",
}


class Sweeper:
    """It asks the inbox what has landed, so it also finds what a killed lander left."""

    def __init__(
        self,
        repository: Repository,
        landed_commits: Callable[[list[str]], dict[str, str]],
        say: Callable[[str], None],
    ) -> None:
        self._root, self._landed_commits, self._say = repository.root, landed_commits, say
        self._kept: set[str] = set()

    def sweep(self) -> bool:
        """Return False if one of them is still in use."""
        made = {each.path.name: each for each in of_threads(str(self._root)) if each.state()}
        is_finished = True
        for thread_id, merge in (self._landed_commits(list(made)) if made else {}).items():
            if merge in self._kept:
                continue
            if (reason := self._remove(made[thread_id], merge)) == IN_USE:
                is_finished = False
            elif reason:
                self._kept.add(merge)
                self._say(
                    line(f"{thread_id} landed, and keeps its worktree: {_KEPT_FOR.get(reason, reason)}")
                )
        return is_finished

    def _remove(self, worktree: Linked, merge: str) -> str | None:
        try:
            with lock_on(worktree.path) as is_free:
                if not is_free and worktree.path.exists():
                    return IN_USE
                tip = commit_of(self._root, merge)
                return remove_landed(self._root, worktree, tip) if tip else "commits"
        except (GitFailed, OSError) as error:
            return str(error)

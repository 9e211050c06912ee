"""The branch that a lander serves: reading its tip, and moving it by compare-and-swap.

A move needs its permit, a ref that names the new tip. Whoever takes over from a lander that stalled withdraws
the permit, so that the stalled lander cannot make the move when it wakes.
"""

from __future__ import annotations

from pathlib import Path

from inbox._crew.land.checkout import bring_forward
from inbox._errors import quoted
from inbox._git.command import GitFailed, commit_of, git, is_ancestor, printable, start_git
from inbox._git.linked import checkouts_of, linked_worktrees, read_line
from inbox._git.remote import Remote
from inbox._git.repository import Repository


class InTheWay(GitFailed):
    """The branch is checked out, and moving it would disturb what a person is doing there."""


class PushRefused(GitFailed):
    pass


class Branch:
    def __init__(self, repository: Repository, name: str, remote: Remote | None) -> None:
        self._repository, self._root, self._remote = repository, repository.root, remote
        self.name, self._ref = name, f"refs/heads/{name}"
        self._permits = f"refs/inbox/landing/{name}"
        # As of the last `read`: its answer, the tip on which threads count as landed, and the local tip.
        self.base: str | None = None
        self.published: str | None = None
        self._local: str | None = None

    def read(self) -> str:
        """Return the commit to merge onto. With a remote that is its tip, unless the local one is ahead."""
        self.published = self._local = base = self._repository.tip(self.name)
        if self._remote:
            self.published = self._remote.tip(self.name)
            base = self._remote.newer(self.published, self._local)
        if base is None:
            raise GitFailed(
                f"{self._root} has no branch {quoted(self.name)}",
                "Name a branch that exists, or create it with: git branch NAME",
            )
        self.base = base
        return base

    def has(self, commit: str) -> bool:
        """Return whether the commit had landed at the last `read`."""
        if self.published in (None, commit):
            return self.published == commit
        return bool(commit_of(self._root, commit)) and is_ancestor(self._root, commit, self.published or "")

    def obstacle(self, tip: str) -> str | None:
        """Return why the local branch could not move to `tip` now, if it could not."""
        return self._bring_forward(tip, dry_run=True) if self._can_follow(tip) else None

    def permit(self, tip: str) -> None:
        git(self._root, "update-ref", f"{self._permits}/{tip}", tip)

    def is_permitted(self, tip: str) -> bool:
        return commit_of(self._root, f"{self._permits}/{tip}") is not None

    def withdraw(self, tip: str) -> None:
        """Withdraw a permit. That fails while a stalled lander is in the middle of the move."""
        git(self._root, "update-ref", "-d", f"{self._permits}/{tip}")

    def withdraw_all(self) -> None:
        for ref in git(self._root, "for-each-ref", "--format=%(refname)", f"{self._permits}/*").split():
            git(self._root, "update-ref", "-d", ref)

    def move(self, tip: str) -> None:
        """Move the branch to `tip`, only if it stands where the last `read` found it."""
        permit = f"{self._permits}/{tip}"
        if self._remote is None:
            self._move_local(tip, f"verify {permit} {tip}\n")
        elif (outcome := self._remote.push(permit, self.name, self.published or "")).code:
            raise PushRefused(f"{self._remote.name} refused the push: {outcome.said}")

    def follow(self, tip: str) -> str | None:
        """After a push, bring the local branch along. Returns why it stays behind, if it does."""
        if self._remote is None or self._local is None or is_ancestor(self._root, tip, self._local):
            return None
        if not self._can_follow(tip):
            return f"it has commits that {self._remote.name} lacks"
        try:
            self._move_local(tip, "")
        except GitFailed as error:
            return error.message
        return None

    def _can_follow(self, tip: str) -> bool:
        return self._local is not None and (not self._remote or is_ancestor(self._root, self._local, tip))

    def _checkouts(self) -> list[Path]:
        return checkouts_of(self._root, self.name)

    def _move_local(self, tip: str, condition: str) -> None:
        """Lock the ref, bring the files forward, and only then let go: nobody can commit in between."""
        # From the checkout, git locks its HEAD too, so nobody switches to another branch meanwhile.
        folder = next(iter(self._checkouts()), self._root)
        words = ("update-ref", "-m", "inbox land", "--stdin")
        with start_git(folder, *words, env=self._repository.identity) as process:
            assert process.stdin and process.stdout
            request = f"start\n{condition}update {self._ref} {tip} {self._local}\nprepare\n"
            process.stdin.write(request.encode())
            process.stdin.flush()
            is_locked = any(line.startswith(b"prepare: ok") for line in process.stdout)
            obstacle = self._bring_forward(tip) if is_locked else None
            _, said = process.communicate(b"commit\n" if is_locked and not obstacle else b"")
        if obstacle:
            raise InTheWay(obstacle)
        if process.returncode:
            raise GitFailed(f"git update-ref failed: {said.decode(errors='replace').strip()[-2000:]}")
        self._local = tip

    def _bring_forward(self, tip: str, dry_run: bool = False) -> str | None:
        try:
            obstacles = (bring_forward(each, self._local or tip, tip, dry_run) for each in self._checkouts())
            return self._rebase_under_way() or next(filter(None, obstacles), None)
        except OSError as error:
            raise GitFailed(f"the checkout of {self.name} cannot be used: {printable(str(error))}") from None

    def _rebase_under_way(self) -> str | None:
        """A rebase detaches HEAD, and would set the branch back when it is aborted."""
        common = self._repository.common
        for admin in (common, *(each.admin for each in linked_worktrees(common))):
            if self._ref in (
                read_line(admin / each / "head-name") for each in ("rebase-merge", "rebase-apply")
            ):
                return f"a rebase of {self.name} is under way"
        return None

"""A branch of the user's repository. Where it is checked out, the files move with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from inbox._crew.land.targets import InTheWay, Target, checkout
from inbox._git.command import GitFailed, commit_of, git, is_ancestor, printable, start_git
from inbox._git.files import git_dir
from inbox._git.linked import checkouts_of, lock_on, read_line

# A lock on the index that is this much younger than the branch's is someone else's.
_MOVE_SECONDS = 60


class LocalBranch(Target):
    def _find(self) -> str | None:
        return self._repository.tip(self.name)

    def obstacle(self, tip: str) -> str | None:
        with self._using_files():
            obstacles = (checkout.obstacle(each, self.tip, tip) for each in self._checkouts())
            return self._rebase_under_way() or next(filter(None, obstacles), None)

    def permit(self, tip: str) -> None:
        git(self._root, "update-ref", f"{self._permits}/{tip}", tip)

    def permitted(self) -> list[str]:
        return git(self._root, "for-each-ref", "--format=%(objectname)", f"{self._permits}/*").split()

    def withdraw(self, tip: str) -> None:
        git(self._root, "update-ref", "-d", f"{self._permits}/{tip}")

    def move(self, tip: str) -> None:
        self.fast_forward(tip, f"verify {self._permits}/{tip} {tip}\n")

    def fast_forward(self, tip: str, condition: str = "") -> None:
        """Lock the ref, bring the files forward, and only then let go: nobody can commit in between."""
        moved = []
        words = ("update-ref", "-m", "inbox land", "--stdin")
        # From the checkout, git locks its HEAD too, so nobody switches to another branch meanwhile.
        where, identity = next(iter(self._checkouts()), self._root), self._repository.identity
        with self._moving(), self._using_files(), start_git(where, *words, env=identity) as process:
            assert process.stdin and process.stdout
            request = f"start\n{condition}update {self._ref} {tip} {self.tip}\nprepare\n"
            process.stdin.write(request.encode())
            process.stdin.flush()
            is_locked = any(line.startswith(b"prepare: ok") for line in process.stdout)
            try:
                if is_locked and (obstacle := self.obstacle(tip)):
                    raise InTheWay(obstacle)
                # Listed again, since a person may have switched branches just before the lock.
                for folder in self._checkouts() if is_locked else ():
                    checkout.bring_forward(folder, self.tip, tip)
                    moved.append(folder)
                _, said = process.communicate(b"commit\n" if is_locked else b"")
                if process.returncode and self._find() != tip:
                    raise GitFailed(f"git update-ref failed: {said.decode(errors='replace').strip()[-2000:]}")
            except GitFailed:
                for folder in moved:
                    checkout.bring_forward(folder, tip, self.tip)
                raise
        self.tip = tip

    def mend(self, tip: str) -> None:
        common = self._repository.common
        with self._moving() as is_free, self._using_files():
            if not is_free:
                return
            # A git that has outlived its lander lets go by itself.
            if read_line(lock := common / f"{self._ref}.lock") == tip and not checkout.goes_away(lock):
                for admin in (Path(git_dir(str(each))) for each in self._checkouts()):
                    for each in (admin / "HEAD.lock", admin / "index.lock"):
                        with suppress(FileNotFoundError):
                            if -1 <= each.stat().st_mtime - lock.stat().st_mtime <= _MOVE_SECONDS:
                                each.unlink()
                lock.unlink()
            if not checkout.goes_away(lock := common / f"{self._permits}/{tip}.lock"):
                lock.unlink()
            if (old := self._find()) and commit_of(self._root, tip) and is_ancestor(self._root, old, tip):
                for folder in self._checkouts():
                    if checkout.goes_away(Path(git_dir(str(folder)), "index.lock")):
                        checkout.take_back(folder, old, tip)

    def _moving(self) -> AbstractContextManager[bool]:
        """Unlike git's locks, this one ends with its process. So it tells a dead lander from a slow one."""
        return lock_on(self._repository.common / "refs")

    def _checkouts(self) -> list[Path]:
        return checkouts_of(self._root, self.name)

    @contextmanager
    def _using_files(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise GitFailed(f"the checkout of {self.name} cannot be used: {printable(str(error))}") from None

    def _rebase_under_way(self) -> str | None:
        """A rebase detaches HEAD, and would set the branch back when it is aborted."""
        common = self._repository.common
        for admin in (common, *common.glob("worktrees/*")):
            if self._ref in (
                read_line(admin / each / "head-name") for each in ("rebase-merge", "rebase-apply")
            ):
                return f"a rebase of {self.name} is under way"
        return None

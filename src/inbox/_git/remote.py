"""The remote through which machines share commits."""

from __future__ import annotations

import shutil

from inbox._errors import quoted
from inbox._git.command import GitFailed, Outcome, commit_of, commits_of, git, try_git
from inbox._git.repository import Repository

_TIMEOUT_SECONDS = 600
# Whatever the user's settings say, nothing goes along with what is pushed.
# Here a pre-push hook would run landed code outside the sandbox, so the gate runs it instead.
_PUSH = ("--quiet", "--no-follow-tags", "--recurse-submodules=no", "--no-verify")


class Remote:
    def __init__(self, repository: Repository, name: str) -> None:
        self._repository, self._root, self.name = repository, repository.root, name
        known = git(self._root, "remote").split()
        if name not in known:
            raise GitFailed(
                f"this repository has no remote {quoted(name)}",
                f"Its remotes: {', '.join(known)}." if known else "Add one: git remote add NAME URL",
            )

    def refs(self, pattern: str) -> dict[str, str]:
        listed = self._run("ls-remote", [pattern])
        if listed.code:
            raise listed.failure()
        return {name: commit for commit, name in (each.split("\t") for each in listed.out.splitlines())}

    def tip(self, branch: str) -> str | None:
        """Fetch the commit at which a branch stands there. Returns None if there is no such branch."""
        ref = f"refs/heads/{branch}"
        if (tip := self.refs(ref).get(ref)) and not commit_of(self._root, tip):
            fetched = self._fetch(ref)
            # Another fetch may hold the lock on the tracking branch, and the commit arrives all the same.
            if not commit_of(self._root, tip):
                raise fetched.failure()
        return tip

    def start_tip(self, branch: str) -> str | None:
        """Return the commit on which work for a branch builds. It is never one that is unpublished."""
        return self.tip(branch) or self.new_branch_tip(branch)

    def new_branch_tip(self, branch: str) -> str | None:
        """Return the local tip of a branch that is not there yet, if all its commits are."""
        tip = self._repository.tip(branch)
        if tip and git(self._root, "rev-list", "-1", tip, "--not", f"--remotes={self.name}"):
            raise GitFailed(
                f"{self.name} has no branch {branch}, and yours has commits that are not published there",
                f"If they may be, run: git push {self.name} {branch}",
            )
        return tip

    def fetch(self, commits: dict[str, str]) -> None:
        """Try to get those of the commits that are not here. Each maps to the branch that should hold it."""
        found = commits_of(self._root, commits)
        for (commit, branch), is_here in zip(commits.items(), found, strict=True):
            # Not every server gives a commit by its id.
            if not is_here and (not commit.isalnum() or self._fetch(commit).code):
                self._fetch(f"refs/heads/{branch}")

    def push(self, commit: str, branch: str) -> Outcome:
        """Set a branch there, by force."""
        return self._push({f"refs/heads/{branch}": commit}, "--force")

    def update(self, moves: dict[str, tuple[str, str]], *options: str) -> Outcome:
        """Move each ref there from one commit to another, if it still stands at the first. "" is no ref."""
        leases = [f"--force-with-lease={ref}:{old}" for ref, (old, _) in moves.items()]
        return self._push({ref: new for ref, (_, new) in moves.items()}, *leases, *options)

    def delete(self, branches: dict[str, str]) -> None:
        """Try to remove each branch there, if it still stands at the given commit."""
        self.update({f"refs/heads/{name}": (commit, "") for name, commit in branches.items()})

    def _push(self, commits: dict[str, str], *options: str) -> Outcome:
        tips = [commit for ref, commit in commits.items() if commit and ref.startswith("refs/heads/")]
        # Git LFS would do this from its pre-push hook.
        if tips and shutil.which("git-lfs") and any((self._repository.common / "lfs/objects").glob("*")):
            sent = try_git(self._root, "lfs", "push", self.name, *tips, timeout_seconds=_TIMEOUT_SECONDS)
            if sent.code:
                return sent
        return self._run("push", [f"{commit}:{ref}" for ref, commit in commits.items()], *_PUSH, *options)

    def _fetch(self, what: str) -> Outcome:
        return self._run(
            "fetch", [what], "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"
        )

    def _run(self, name: str, what: list[str], *options: str) -> Outcome:
        words = (name, *options, "--", self.name, *what)
        return try_git(self._root, *words, timeout_seconds=_TIMEOUT_SECONDS)

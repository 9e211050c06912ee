"""The remote through which machines share commits."""

from __future__ import annotations

from inbox._errors import quoted
from inbox._git.command import GitFailed, Outcome, commit_of, commits_of, git, is_ancestor, try_git
from inbox._git.repository import Repository

_TIMEOUT_SECONDS = 600


class Remote:
    def __init__(self, repository: Repository, name: str) -> None:
        self._repository, self._root, self.name = repository, repository.root, name
        known = git(self._root, "remote").split()
        if name not in known:
            raise GitFailed(
                f"this repository has no remote {quoted(name)}",
                f"Its remotes: {', '.join(known)}." if known else "Add one: git remote add NAME URL",
            )

    def tip(self, branch: str) -> str | None:
        """Fetch the commit at which a branch stands there. Returns None if there is no such branch."""
        ref = f"refs/heads/{branch}"
        listed = self._run("ls-remote", ref)
        if listed.code:
            raise listed.failure()
        tips = {name: commit for commit, name in (each.split("\t") for each in listed.out.splitlines())}
        if (tip := tips.get(ref)) and not commit_of(self._root, tip):
            fetched = self._fetch(ref)
            # Another fetch may hold the lock on the tracking branch, and the commit arrives all the same.
            if not commit_of(self._root, tip):
                raise fetched.failure()
        return tip

    def newest_tip(self, branch: str) -> str | None:
        return self.newer(self.tip(branch), self._repository.tip(branch))

    def newer(self, there: str | None, here: str | None) -> str | None:
        """Return a branch's tip there, unless the local one is simply ahead of it."""
        return here if not there or (here and is_ancestor(self._root, there, here)) else there

    def fetch(self, commits: dict[str, str]) -> None:
        """Try to get those of the commits that are not here. Each maps to the branch that should hold it."""
        found = commits_of(self._root, commits)
        for (commit, branch), is_here in zip(commits.items(), found, strict=True):
            # Not every server gives a commit by its id.
            if not is_here and (not commit.isalnum() or self._fetch(commit).code):
                self._fetch(f"refs/heads/{branch}")

    def push(self, commit: str, branch: str, expected: str | None = None) -> Outcome:
        """Set a branch there: by force, or only if it is at `expected` ("" for a branch that is new)."""
        ref = f"refs/heads/{branch}"
        force = "--force" if expected is None else f"--force-with-lease={ref}:{expected}"
        return self._run("push", f"{commit}:{ref}", "--quiet", "--no-follow-tags", force)

    def delete(self, branches: dict[str, str]) -> None:
        """Try to remove each branch there, if it still stands at the given commit."""
        refs = {f"refs/heads/{branch}": commit for branch, commit in branches.items()}
        leases = [f"--force-with-lease={ref}:{commit}" for ref, commit in refs.items()]
        words = ("push", "--quiet", "--no-follow-tags", "--delete", *leases)
        try_git(self._root, *words, "--", self.name, *refs, timeout_seconds=_TIMEOUT_SECONDS)

    def _fetch(self, what: str) -> Outcome:
        return self._run(
            "fetch", what, "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"
        )

    def _run(self, name: str, what: str, *options: str) -> Outcome:
        return try_git(self._root, name, *options, "--", self.name, what, timeout_seconds=_TIMEOUT_SECONDS)

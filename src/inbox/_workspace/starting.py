"""The commit from which a thread's work starts, and what is merged into it."""

from __future__ import annotations

from dataclasses import dataclass, field

from inbox._errors import quoted
from inbox._git.command import commit_of, commits_of, fields, git, is_ancestor, printable, try_git
from inbox._git.linked import thread_branch
from inbox._git.remote import Remote
from inbox._git.repository import NO_HOOKS, Repository
from inbox._workspace.worktree import Worktree, WorktreeFailed

_NAMED_FILES = 50


@dataclass(frozen=True)
class Start:
    """What a thread's worktree should hold. With nothing given, it starts from the runner's HEAD."""

    # The branch on which the thread lands.
    land: str | None = None
    # For each dependency's thread id, the commit that it landed as, or else that its result names.
    dependencies: dict[str, str] = field(default_factory=dict)
    # The commit that the thread's own last result named.
    resume: str | None = None


class Origins:
    """A `Start` as commits that are in this repository."""

    def __init__(self, repository: Repository, remote: Remote | None, thread_id: str, start: Start) -> None:
        self._root = root = repository.root
        self._land = start.land
        named = {**start.dependencies, **({thread_id: start.resume} if start.resume else {})}
        if remote:
            remote.fetch({commit: thread_branch(thread) for thread, commit in named.items()})
        found = dict(zip(named, commits_of(root, named.values()), strict=True))
        self._missing = [f"{named[thread]} of {thread}" for thread, commit in found.items() if not commit]
        self.resume = found.pop(thread_id, None)
        self._dependencies = {thread: commit for thread, commit in found.items() if commit}
        self._tip = start.land and (remote.start_tip(start.land) if remote else repository.tip(start.land))
        if start.land and not self._tip:
            raise WorktreeFailed(
                f"the thread lands on {quoted(start.land)}, and {root} has no such branch",
                "Create the branch, then reopen the thread.",
            )

    def first_commit(self) -> str:
        """Return the commit from which new work starts, before anything is merged into it."""
        if self._tip:
            return self._tip
        ahead = (each for each in self._dependencies.values() if not is_ancestor(self._root, each, "HEAD"))
        # A result may name a commit from the history of another project.
        related = (each for each in ahead if not try_git(self._root, "merge-base", each, "HEAD").code)
        return next(related, "HEAD")

    def merge_into(self, tree: Worktree, is_new_work: bool) -> None:
        """Merge what the worktree lacks, and note for the brief what is left to do."""
        state = tree.linked.state()
        wanted = {commit: f"the work of {thread}" for thread, commit in self._dependencies.items()}
        if self._tip:
            wanted = {**wanted, self._tip: f"the branch {self._land}"}
        # Only once, since the agent may go on to amend that commit.
        if self.resume and self.resume != state.get("resume"):
            wanted = {self.resume: "this thread's last result", **wanted}
        left = [
            f"{what} (git merge {commit})"
            for commit, what in wanted.items()
            if not self._merge(tree, commit, what)
        ]

        conflicts = _unmerged(tree) if tree.is_merging() else []
        if conflicts:
            tree.notes.append(
                f"A merge is under way, with conflicts in: {printable(', '.join(conflicts[:_NAMED_FILES]))}. "
                "Edit those files so that they keep what both sides meant, and remove the conflict markers. "
                "One without markers is binary or was deleted on one side, so decide which side stands."
            )
        if left:
            tree.notes.append(f"Left to merge, because of conflicts or uncommitted files: {'; '.join(left)}.")
        tree.warnings += [
            f"The commit {each} is not in this repository, so the worktree lacks it."
            for each in self._missing
        ]
        tree.base = commit_of(tree.path, "HEAD") if is_new_work else self._tip or state.get("base")
        # An earlier attempt may have staged or committed a file with its markers.
        unchecked = sorted({*conflicts, *state.get("conflicts", ())})
        tree.linked.note(base=tree.base, resume=self.resume, conflicts=unchecked)

    def _merge(self, tree: Worktree, commit: str, what: str) -> bool:
        """Return False if the commit is left for the agent to merge."""
        if is_ancestor(tree.path, commit, "HEAD"):
            return True
        if tree.is_merging():
            return commit_of(tree.path, "MERGE_HEAD") == commit
        options = ("--quiet", "--ff", "--commit", "--no-squash", "--no-autostash", "--no-edit")
        words = (*NO_HOOKS, "merge", *options, "--no-verify-signatures", "-m", f"Merge {what}", commit)
        outcome = try_git(tree.path, *words, env=tree.repository.identity)
        if not outcome.code:
            tree.linked.note(is_prepared=False)  # what has to be installed may have changed
            return True
        if tree.is_merging() and not self._land:
            # The runner commits only for a thread that lands, so nobody might finish this merge.
            git(tree.path, "merge", "--abort")
        return tree.is_merging()


def _unmerged(tree: Worktree) -> list[str]:
    return sorted(set(fields(git(tree.path, "diff-files", "--name-only", "--diff-filter=U", "-z"))))

"""Decides from which commit an attempt starts, on objects alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from inbox._clones.branch import Branch
from inbox._clones.clone import CloneFailed
from inbox._clones.objects import CONFLICT_SUFFIX, Objects
from inbox._errors import quoted
from inbox._git.command import commit_of, commits_of, git, is_ancestor, try_git
from inbox._git.linked import thread_branch
from inbox._git.remote import Remote
from inbox._git.trailers import THREAD


@dataclass(frozen=True)
class Start:
    """What a thread's clone should hold. With nothing given, it starts from the runner's HEAD."""

    # The branch on which the thread lands.
    land: str | None = None
    # For each dependency that has not landed on that branch, the commit that its result names.
    dependencies: dict[str, str] = field(default_factory=dict)
    # The commit that the thread last handed in, and the base of its work, as the inbox has them.
    resume: str | None = None
    base: str | None = None
    # The dependencies that wait to land on the same branch, which is red. They are part of the base.
    beneath: Sequence[str] = ()
    # A landed commit. The work of a revert begins with undoing that.
    undoes: str | None = None
    # These tell a dependency on this project from one on another: its pool, or where its work started.
    same_pool: Sequence[str] = ()
    bases: dict[str, str] = field(default_factory=dict)


class Origins:
    """A `Start` as commits that are in this repository."""

    def __init__(self, objects: Objects, remote: Remote | None, thread_id: str, start: Start) -> None:
        self._objects, self._root, self._start = objects, objects.root, start
        self._thread_id = thread_id
        named = {**start.dependencies, **({thread_id: start.resume} if start.resume else {})}
        if remote:
            remote.fetch({commit: thread_branch(thread) for thread, commit in named.items()})
        found = dict(zip(named, commits_of(self._root, named.values()), strict=True))
        # The branch that the clone has under its usual name.
        self.target = start.land or try_git(self._root, "branch", "--show-current").out or None
        # First, since a remote that is away is an outage.
        self.tip = self._tip(remote)
        for thread in (each for each in start.dependencies if not found[each]):
            if thread in start.same_pool or commit_of(self._root, start.bases.get(thread, "")):
                raise CloneFailed(
                    f"it builds on the commit {named[thread]} of {thread}, which is not in {self._root}",
                    f"Fetch the branch {thread_branch(thread)} from where that was made, then reopen the "
                    "thread. Runners on several machines share their work with --push REMOTE.",
                )
        self.notes: list[str] = []
        self.warnings = [
            f"The commit {named[thread]} of {thread} is not in this repository, so the clone lacks it."
            for thread, commit in found.items()
            if not commit
        ]
        self._resume = found.pop(thread_id, None)
        self.dependencies = {commit: thread for thread, commit in found.items() if commit}

    def _tip(self, remote: Remote | None) -> str:
        if remote and self.target and (there := remote.tip(self.target)):
            return there
        if not (here := commit_of(self._root, f"refs/heads/{self.target}" if self.target else "HEAD")):
            raise CloneFailed(
                f"the thread lands on {quoted(self.target)}, and {self._root} has no such branch",
                "Create the branch, then reopen the thread.",
            )
        if remote and git(self._root, "rev-list", "-1", here, "--not", f"--remotes={remote.name}", "--"):
            raise CloneFailed(
                f"{quoted(remote.name)} has no branch {quoted(self.target or 'HEAD')}, "
                "and work that starts from yours would publish your commits",
                "Push that branch first.",
            )
        return here

    def bring_up(self, branch: Branch, merged: list[str]) -> None:
        """Set a branch's base and head. `merged` are the dependencies that its work holds already."""
        undone = not branch.head and self._start.undoes and commit_of(self._root, self._start.undoes)
        if undone:
            branch.base, branch.head = undone, self._objects.repository.undoing(undone)
        self._take_up_resume(branch)
        self._drop_what_landed(branch)
        head = branch.head or self.tip
        base = self._base_of(head, branch.base) if branch.head else self.tip
        if self._start.land:
            beneath = [
                commit for commit, thread in self.dependencies.items() if thread in self._start.beneath
            ]
            branch.base = onto = self._merged(self.tip, beneath, branch)
            what = f"The branch {self.target}"
        else:
            (branch.base, onto), what = self._with_dependencies(base, branch), "A dependency"
        if head == base:
            head = onto
        elif onto != base:
            moved = self._objects.moved(base, head, onto, what)
            branch.conflicts += moved.conflicts
            # Otherwise its history would bring back commits that were amended away.
            parents = [head, onto] if is_ancestor(self._root, base, onto) else [onto]
            if moved.tree == self._objects.tree(onto):
                head = onto
            else:
                head = self._objects.commit(moved.tree, parents, "Bring the work up to date")
            self.notes.append(f"The earlier work was moved onto {branch.base[:12]}, which has newer changes.")
        if self._start.land:
            # They have not landed here, so they land with this work.
            head = self._merged(head, [each for each in self.dependencies if each not in merged], branch)
        branch.head = head

    def _take_up_resume(self, branch: Branch) -> None:
        resume, head = self._resume, branch.head
        known = (branch.handed_in, branch.resumed)
        if resume and resume not in known and not (head and is_ancestor(self._root, resume, head)):
            # It was handed in elsewhere, or by hand.
            if head and head not in (branch.base, *known) and not is_ancestor(self._root, head, resume):
                self._set_aside(branch, head)
            branch.head, branch.base = resume, None
        if resume and not branch.base and self._start.base:
            branch.base = commit_of(self._root, self._start.base)
        branch.resumed = resume or branch.resumed

    def _drop_what_landed(self, branch: Branch) -> None:
        """A thread that was reopened starts afresh, but for any commits after its hand-in."""
        if not (head := branch.head) or not self._start.land or branch.base in (head, self.tip):
            return
        trailer = f"--grep=^{THREAD}: {self._thread_id}$"
        if not git(self._root, "rev-list", "-1", trailer, self.tip, f"^{branch.base or head}", "--"):
            return
        handed_in = filter(None, (self._resume, branch.handed_in, branch.resumed))
        branch.base = next((each for each in handed_in if is_ancestor(self._root, each, head)), None)
        if not branch.base:
            self._set_aside(branch, head)
            branch.head = None

    def _set_aside(self, branch: Branch, head: str) -> None:
        name = branch.set_aside(head)
        self.warnings.append(f"Other work was handed in since. What was done here is on {name}.")

    def _base_of(self, head: str, recorded: str | None) -> str:
        """A person may have rebased the branch, or merged the target into it."""
        if recorded == head:
            return head
        fork = self._objects.fork(head, self.tip)
        if not recorded or not is_ancestor(self._root, recorded, head):
            return fork or recorded or self.tip
        return fork if self._start.land and fork and is_ancestor(self._root, recorded, fork) else recorded

    def _with_dependencies(self, base: str, branch: Branch) -> tuple[str, str]:
        """A base that holds the dependencies, and a commit on it with any conflicts among them."""
        known = len(branch.conflicts)
        merged = self._merged(base, list(self.dependencies), branch)
        if not (conflicts := branch.conflicts[known:]):
            return merged, merged
        # In the base, a conflict would not count as the work's own, and could be handed in as it is.
        paths = [*conflicts, *(each + CONFLICT_SUFFIX for each in conflicts)]
        tree = self._objects.tree(merged)
        parents = [base, *(each for each in self.dependencies if is_ancestor(self._root, each, merged))]
        base = self._objects.commit(
            self._objects.put_back(tree, paths, base), parents, "Merge the dependencies"
        )
        return base, self._objects.commit(tree, [base], "Leave the dependencies' conflicts to resolve")

    def _merged(self, head: str, commits: list[str], branch: Branch) -> str:
        for commit in commits:
            thread, fork = self.dependencies[commit], self._objects.fork(head, commit)
            if not fork:
                self.warnings.append(
                    f"The commit {commit} of {thread} is of another history, and is left out."
                )
            elif fork == head:
                head = commit
            elif fork != commit:
                merged = self._objects.moved(fork, head, commit, f"The dependency {thread}")
                branch.conflicts += merged.conflicts
                head = self._objects.commit(merged.tree, [head, commit], f"Merge the work of {thread}")
        return head

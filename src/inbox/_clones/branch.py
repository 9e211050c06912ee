"""A thread's branch in the user's repository, which a person may commit to or check out at any time."""

from __future__ import annotations

from inbox._clones.objects import Objects
from inbox._git.command import commit_of, commits_of, is_ancestor
from inbox._git.linked import checkouts_of, may_be_checked_out, thread_branch
from inbox._git.stored import private_refs

_PRIVATE = ("base", "head", "seen", "files", "handed_in", "resumed")


class Branch:
    """What inbox knows of it is kept in refs, which change together and keep their commits from `git gc`."""

    # The thread's work is the difference between these.
    base: str | None
    head: str | None
    # Where the branch stood when `head` last took account of it.
    seen: str | None
    # What the clone's files were when they were handed out, or last came home.
    files: str | None
    # What was last handed in from here, and the last hand-in that the inbox has named.
    handed_in: str | None
    resumed: str | None

    def __init__(self, objects: Objects, thread_id: str) -> None:
        self._objects, self._root = objects, objects.root
        self._private, self.usual_name = private_refs(thread_id), thread_branch(thread_id)
        # The branch that shows `head`: a spare one while a person has the usual one checked out.
        self.name, self._spare_name = self.usual_name, f"{self.usual_name}-2"
        self.conflicts: list[str] = []
        self.read()

    def read(self) -> None:
        refs = [f"refs/heads/{self.usual_name}", f"refs/heads/{self._spare_name}"]
        refs += [self._private + each for each in _PRIVATE]
        self._stored = dict(zip(refs, commits_of(self._root, refs), strict=True))
        self._take_up_stored()

    def _take_up_stored(self) -> None:
        self._tip, self._spare, *private = self._stored.values()
        self.base, self.head, self.seen, self.files, self.handed_in, self.resumed = private

    def take_in_commits(self) -> None:
        """Bring what a person has done to the branch into `head`."""
        if self._spare and self.head and is_ancestor(self._root, self.head, self._spare):
            self.head = self._spare
        if not self._tip or self._tip == self.seen:
            return
        if not self.head or self.head == self.seen or is_ancestor(self._root, self.head, self._tip):
            self.head = self._tip
        elif since := self.seen or self._objects.fork(self.head, self._tip):
            self.add(since, self._tip, f"Merge {self.usual_name}")
        self.seen = self._tip

    def add(self, since: str, commit: str, message: str) -> None:
        """Put a change on top of `head`."""
        if not self.head or self.head == since:
            self.base, self.head = self.base or since, commit
            return
        merged = self._objects.moved(since, commit, self.head, "The thread's branch")
        self.conflicts += merged.conflicts
        parents = [self.head, commit] if commit == self._tip else [self.head]
        self.head = self._objects.commit(merged.tree, parents, message)

    def set_aside(self, commit: str) -> str:
        """Give work that is being replaced a branch of its own, and return its name."""
        name = f"{self.usual_name}-{commit[:12]}"
        self._objects.plain("update-ref", f"refs/heads/{name}", commit)
        return name

    def save(self) -> None:
        is_ours, branches = self._tip in (None, self.seen), dict[str, str | None]()
        spare_is_ours = self._spare in (None, self._stored[f"{self._private}head"], self.head)
        if self._tip == self.head or (is_ours and not self._is_checked_out(self.usual_name, self._tip)):
            self.name = self.usual_name
            branches[self.name] = self.seen = self.head
            if self._spare and spare_is_ours and not self._is_checked_out(self._spare_name, self._spare):
                branches[self._spare_name] = None
        elif spare_is_ours and not self._is_checked_out(self._spare_name, self._spare):
            self.name = self._spare_name
            branches[self.name] = self.head
        elif self.head:
            self.name = self.set_aside(self.head)
        self._write(branches)

    def close(self, landed: str | None, has_clone: bool) -> None:
        """Remove the branch of work that has `landed`, unless it has later commits or is checked out."""
        tips = {self.usual_name: self._tip, self._spare_name: self._spare}
        commits = {each for each in (self.head, *tips.values()) if each} - {landed}
        goes = (
            landed
            and (not commits or commit_of(self._root, landed))
            and all(is_ancestor(self._root, each, landed) for each in commits)
            and not any(self._is_checked_out(name, tip) for name, tip in tips.items())
        )
        if goes:
            self.base = self.head = self.seen = self.handed_in = self.resumed = None
        if not has_clone:
            self.files = None
        self._write(dict.fromkeys(tips) if goes else {})

    def _write(self, branches: dict[str, str | None]) -> None:
        """Move these branches, and the private refs with them."""
        refs = {f"refs/heads/{name}": commit for name, commit in branches.items()}
        refs |= {self._private + each: getattr(self, each) for each in _PRIVATE}
        if lines := "".join(_move(ref, self._stored[ref], new) for ref, new in refs.items()):
            self._objects.plain("update-ref", "-m", "inbox", "--stdin", stdin=lines)
            self._stored |= refs
            self._take_up_stored()

    def _is_checked_out(self, name: str, tip: str | None) -> bool:
        common = self._objects.repository.common
        return bool(tip and may_be_checked_out(common, name) and checkouts_of(self._root, name))


def _move(ref: str, old: str | None, new: str | None) -> str:
    """Git refuses the whole change if a ref no longer stands at `old`."""
    if old == new:
        return ""
    if not old:
        return f"create {ref} {new}\n"
    return f"update {ref} {new} {old}\n" if new else f"delete {ref} {old}\n"

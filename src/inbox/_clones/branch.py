"""A thread's branch in the user's repository, which a person may commit to or check out at any time."""

from __future__ import annotations

from inbox._clones.objects import Objects
from inbox._git.command import commits_of, is_ancestor
from inbox._git.linked import checkouts_of, thread_branch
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
        named = [f"refs/heads/{self.usual_name}", f"refs/heads/{self._spare_name}"]
        self._tip, self._spare, *found = commits_of(self._root, named + [self._private + x for x in _PRIVATE])
        self._stored = dict(zip(_PRIVATE, found, strict=True))
        self.base, self.head, self.seen, self.files, self.handed_in, self.resumed = found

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
        lines = self._private_lines()
        is_ours = self._tip in (None, self.seen)
        spare_is_ours = self._spare in (None, self._stored["head"], self.head)
        if self._tip == self.head or (is_ours and not self._is_checked_out(self.usual_name, self._tip)):
            lines += _move(f"refs/heads/{self.usual_name}", self._tip, self.head)
            self.name, self.seen = self.usual_name, self.head
            if self._spare and spare_is_ours and not self._is_checked_out(self._spare_name, self._spare):
                lines += _move(f"refs/heads/{self._spare_name}", self._spare, None)
        elif spare_is_ours and not self._is_checked_out(self._spare_name, self._spare):
            lines += _move(f"refs/heads/{self._spare_name}", self._spare, self.head)
            self.name = self._spare_name
        elif self.head:
            self.name = self.set_aside(self.head)
        self._write([*lines, *_move(f"{self._private}seen", self._stored["seen"], self.seen)])

    def remove_landed(self, landed: str) -> None:
        """Remove the branch, unless it has later commits or is checked out."""
        tips = {self.usual_name: self._tip, self._spare_name: self._spare}
        commits = {each for each in (self.head, *tips.values()) if each} - {landed}
        if all(is_ancestor(self._root, each, landed) for each in commits) and not any(
            self._is_checked_out(name, tip) for name, tip in tips.items()
        ):
            lines = [each for name, tip in tips.items() for each in _move(f"refs/heads/{name}", tip, None)]
            self.base = self.head = self.handed_in = self.resumed = None
            self._write([*lines, *self._private_lines(), *_move(f"{self._private}seen", self.seen, None)])

    def forget_files(self) -> None:
        self._write(_move(f"{self._private}files", self.files, None))

    def _private_lines(self) -> list[str]:
        names = (each for each in _PRIVATE if each != "seen")
        return [
            x for each in names for x in _move(self._private + each, self._stored[each], getattr(self, each))
        ]

    def _write(self, lines: list[str]) -> None:
        if lines:
            self._objects.plain("update-ref", "-m", "inbox", "--stdin", stdin="".join(lines))
            self.read()

    def _is_checked_out(self, name: str, tip: str | None) -> bool:
        return bool(tip and checkouts_of(self._root, name))


def _move(ref: str, old: str | None, new: str | None) -> list[str]:
    """Git refuses the whole change if a ref no longer stands at `old`."""
    if old == new:
        return []
    return [
        f"create {ref} {new}\n"
        if not old
        else f"update {ref} {new} {old}\n"
        if new
        else f"delete {ref} {old}\n"
    ]

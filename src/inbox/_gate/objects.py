"""Reads and writes the objects of the user's repository, without touching its checkout, index or refs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from inbox._clones.objects import Objects as Trees
from inbox._git.command import GitFailed, git, start_git
from inbox._git.repository import Repository
from inbox._git.trees import SUBMODULE, Entry, files_of

__all__ = ["LINK", "MOST_BYTES", "SUBMODULE", "Change", "Entry", "Objects", "open_objects"]

LINK = "120000"
# A larger file is taken as empty. It is a left-over, which only the creator may allow.
MOST_BYTES = 100 << 20


@dataclass(frozen=True)
class Change:
    """A renamed file is two changes, so that each of its names is judged."""

    path: str
    old: Entry | None
    new: Entry | None


@contextmanager
def open_objects(repository: Repository) -> Iterator[Objects]:
    with ExitStack() as stack:
        yield Objects(repository, stack)


class Objects:
    """One git process answers all reads. Commits and trees are given by their ids."""

    def __init__(self, repository: Repository, stack: ExitStack) -> None:
        self.root, self._trees, self._stack = repository.root, Trees(repository), stack

    @cached_property
    def _reader(self) -> tuple[IO[bytes], IO[bytes]]:
        reader = self._stack.enter_context(start_git(self.root, "cat-file", "--batch-command"))
        assert reader.stdin and reader.stdout
        return reader.stdin, reader.stdout

    def changes(self, base: str, tree: str) -> list[Change]:
        return [Change(path, *sides) for path, sides in self._trees.changes(base, tree).items()]

    def files(self, tree: str) -> Mapping[str, Entry]:
        return files_of(self.root, tree)

    def id_of(self, revision: str) -> str:
        return self._ask("info", revision)[0]

    def has(self, revision: str) -> bool:
        try:
            return bool(self.id_of(revision))
        except GitFailed:
            return False

    def size(self, entry: Entry) -> int:
        return 0 if entry.mode == SUBMODULE else self._ask("info", entry.id)[1]

    def read(self, object_id: str) -> bytes:
        return self._reader[1].read(self._ask("contents", object_id)[1] + 1)[:-1]

    def content(self, entry: Entry | None) -> bytes:
        return self.read(entry.id) if entry and 0 < self.size(entry) <= MOST_BYTES else b""

    def text(self, entry: Entry | None) -> str:
        return os.fsdecode(self.content(entry))

    def write(self, text: str, kind: str = "blob") -> str:
        return git(self.root, "hash-object", "-w", "-t", kind, "--stdin", stdin=text)

    def edited(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """Returns the tree with these files set or removed."""
        return self._trees.edited(self.id_of(f"{tree}^{{tree}}"), edits)

    def with_edits(self, commit: str, edits: Mapping[str, Entry | None]) -> str:
        """A stand-in for the commit with these files set or removed, or else the commit itself."""
        return self.stand_in(self.edited(commit, edits), commit) if edits else commit

    def commit(self, tree: str, parent: str, message: str) -> str:
        return self._trees.commit(tree, [parent], message)

    def stand_in(self, tree: str, parent: str) -> str:
        """A commit that is only there to be cloned. The same tree and parent give the same one."""
        who = "inbox <inbox@localhost> 1700000000 +0000"
        return self.write(f"tree {tree}\nparent {parent}\nauthor {who}\ncommitter {who}\n\nTrial\n", "commit")

    def _ask(self, command: str, revision: str) -> tuple[str, int]:
        questions, answers = self._reader
        questions.write(f"{command} {revision if revision.isprintable() else '?'}\n".encode())
        questions.flush()
        answer = answers.readline().split()
        if len(answer) != 3 or not answer[2].isdigit():
            raise GitFailed(
                f"{revision} is not in the repository at {self.root}", "Fetch it, then try again."
            )
        return answer[0].decode(), int(answer[2])

"""Builds trees and commits in the user's repository, without touching its checkout or its index."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from inbox._git import merge
from inbox._git.command import fields, git, printable, try_git
from inbox._git.repository import NO_HOOKS, Merged, Repository
from inbox._git.trees import SUBMODULE, Entry, Sides, differences, tree_of

CONFLICT_SUFFIX = ".inbox-conflict"
# What the user has set up for their own index.
_OFF = ("core.fsmonitor", "core.splitIndex", "core.sparseCheckout", "core.ignoreCase")


class Objects:
    def __init__(self, repository: Repository, changelogs: Sequence[str] = ()) -> None:
        self.repository, self.root, self._changelogs = repository, repository.root, changelogs

    def commit(self, tree: str, parents: Sequence[str], message: str = "A step of a merge") -> str:
        """None of these lands as it is, so none is signed."""
        words = [word for each in dict.fromkeys(parents) for word in ("-p", each)]
        env = self.repository.identity
        return git(self.root, "commit-tree", *words, tree, stdin=message.replace("\0", ""), env=env)

    def tree(self, commit: str) -> str:
        return tree_of(self.root, commit)

    def fork(self, one: str, other: str) -> str | None:
        return try_git(self.root, "merge-base", one, other).out or None

    def changes(self, before: str, after: str) -> Mapping[str, Sides]:
        return differences(self.root, before, after)

    @contextmanager
    def index_of(self, tree: str) -> Iterator[dict[str, str]]:
        """The variables for an index of its own, which holds a tree."""
        with tempfile.TemporaryDirectory(prefix="inbox-index-") as folder:
            env = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
            self.plain("read-tree", tree, env=env)
            yield env

    def plain(self, *words: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        """Run git without what the user has set up for their own index and refs."""
        settings = (word for each in _OFF for word in ("-c", f"{each}=false"))
        return git(self.root, *NO_HOOKS, *settings, *words, stdin=stdin, env=env)

    def edited(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        if not entries:
            return tree
        absent = ("0", "0" * len(tree))
        lines = "".join(f"{' '.join(entry or absent)}\t{path}\0" for path, entry in entries.items())
        with self.index_of(tree) as env:
            self.plain("update-index", "--replace", "-z", "--index-info", stdin=lines, env=env)
            return self.plain("write-tree", env=env)

    def put_back(self, tree: str, paths: Sequence[str], source: str) -> str:
        """The tree, with some paths as `source` has them."""
        changes = self.changes(source, tree) if paths else {}
        return self.edited(tree, {each: changes[each][0] for each in paths if each in changes})

    def moved(self, base: str, commit: str, onto: str, what: str) -> Merged:
        """Put a change onto another commit, which `what` names. Every conflict shows in the tree."""
        merged = merge.apply(self.repository, base, commit, onto, self._changelogs)
        if merged.is_clean:
            return merged
        # Git names no file when the conflict is about a renamed folder.
        conflicts = merged.conflicts or ["renamed-folder"]
        marked = self.marked(merged.tree, conflicts)
        ours, theirs = self.changes(base, commit), self.changes(base, onto)
        notes = {}
        for path in (each for each in conflicts if each not in marked):
            sides = (f"- {what} {_did(theirs.get(path))}", f"- The work {_did(ours.get(path))}")
            notes[path + CONFLICT_SUFFIX] = self.conflict_note(path, sides)
        return Merged(self.edited(merged.tree, notes), False, conflicts)

    def conflict_note(self, path: str, sides: Sequence[str]) -> Entry:
        text = "\n".join(
            [
                f"Two changes to {printable(path)} conflict, and git cannot show that with markers.",
                *sides,
                "Make it do the task and keep others' work, or remove it if it should go. Then "
                "delete this note.\n",
            ]
        )
        return Entry("100644", git(self.root, "hash-object", "-w", "--stdin", stdin=text))

    def marked(self, tree: str, paths: Sequence[str]) -> set[str]:
        """Those of the files that have a conflict's markers."""
        words = ("--literal-pathspecs", "grep", "--no-color", "-IlzE", "-e", "^<{7,} ", tree, "--")
        chunks = (paths[at : at + 100] for at in range(0, len(paths), 100))
        listed = (each for chunk in chunks for each in fields(try_git(self.root, *words, *chunk).out))
        return {each.removeprefix(f"{tree}:") for each in listed}


def _did(change: Sides | None) -> str:
    if change is None:
        return "has nothing new at this path, but may have moved it or its folder."
    if change[1] is None:
        return "deleted or moved it."
    mode, name = change[1]
    return f"set the submodule to {name}." if mode == SUBMODULE else f"has this version: git show {name}"

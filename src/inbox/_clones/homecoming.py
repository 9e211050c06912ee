"""Turns a snapshot into the work's tree: without the set-up's edits, and with nobody's commits undone."""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path

from inbox._clones import files, submodules
from inbox._clones.inside import Inside
from inbox._clones.leftovers import by_path
from inbox._clones.making import Source
from inbox._clones.objects import Objects
from inbox._clones.snapshot import IGNORED, Snapshot
from inbox._git import merge
from inbox._git.command import fields, git, printable, start_git
from inbox._git.stored import Holds, State
from inbox._git.trees import SUBMODULE, Entry, is_id

# Each costs a run of git.
_MOST_LOOKED_FOR = 20


class Homecoming:
    """It brings `state` up to date with what stays behind."""

    def __init__(self, objects: Objects, source: Source, inside: Inside, root: Path, state: State) -> None:
        self._objects, self._source, self._inside = objects, source, inside
        self._root, self._state = root, state
        self.left_out: dict[str, str] = {}
        self.problems: list[str] = []
        self.entangled: list[str] = []

    def tree_of(self, snapshot: Snapshot, base: str) -> str:
        state = self._state
        self.left_out.update(snapshot.left_out)
        state.held, state.spared, state.module_heads = list(state.withheld), [], {}
        tree = self._without_set_up(snapshot.tree)
        tree = self._objects.edited(tree, {**self._filtered(tree, base), **self._links(snapshot, base)})
        tree = self._on_base(tree, base)
        state.loose = snapshot.own_files
        output = [x for x in state.loose if x not in self.left_out and not by_path(x)][:_MOST_LOOKED_FOR]
        self.left_out.update({each: IGNORED for each in output if self._is_mentioned(each, base, tree)})
        has_files = state.loose or state.held or state.spared
        state.holds = Holds.COMMITS if self._inside.answer("stray") else Holds.IGNORED if has_files else None
        return tree

    def _is_mentioned(self, path: str, base: str, tree: str) -> bool:
        """What looks like a build's output may be hand-made after all, if the work refers to it."""
        name = path.rstrip("/").rpartition("/")[2] + "/" * path.endswith("/")
        word = "(^|[^[:alnum:]_])" + re.sub(r"[][.^$*+?(){}|\\]", r"\\\g<0>", name)
        search = ("diff-tree", "-r", "--name-only", "--pickaxe-regex", f"-S{word}")
        return bool(git(self._objects.root, *search, base, tree, "--", ":!*.gitignore"))

    def _without_set_up(self, tree: str) -> str:
        objects = self._objects
        for before, after in reversed(self._state.set_ups):
            start = objects.commit(after, [])
            undone = merge.apply(
                objects.repository, start, objects.commit(before, []), objects.commit(tree, [])
            )
            tree = objects.put_back(undone.tree, undone.conflicts, before)
            for path in undone.conflicts:
                self._state.held.append(path)
                self.entangled.append(printable(path))
                self.left_out[path] = (
                    "its edit cannot be told apart from the set-up's, and stays in the clone"
                )
        return tree

    def _filtered(self, tree: str, base: str) -> dict[str, Entry | None]:
        """The user's filters do not run in a clone, where files lie as they are stored."""
        settings = self._source.settings
        if not any(key.startswith("filter.") and not key.startswith("filter.lfs.") for key in settings):
            return {}
        changes = self._objects.changes(self._state.given_commit, tree)
        asked = "".join(
            f"{path}\0" for path, (_, new) in changes.items() if new and new.mode.startswith("100")
        )
        named: dict[str, str] = {}
        # The work may have added a filter's attribute, or have removed it.
        for each in (tree, base):
            with self._objects.index_of(each) as env:
                words = ("check-attr", "--cached", "-z", "--stdin", "filter")
                said = self._objects.plain(*words, stdin=asked, env=env).split("\0")
            named.update(x for x in zip(said[::3], said[2::3], strict=False) if x[1] != "unspecified")
        found: dict[str, Entry | None] = {}
        for path, name in named.items():
            old, new = changes[path]
            clean, smudge, both = (settings.get(f"filter.{name}.{x}") for x in ("clean", "smudge", "process"))
            if name == "lfs" or not new or not (clean or both):
                continue
            # One that only cleans, as for notebooks' outputs, gives the same whenever it runs.
            if not both and smudge in (None, "cat") and (blob := self._cleaned(path, name, new.id)):
                found[path] = Entry(new.mode, blob)
                continue
            found[path] = old
            self._state.held.append(path)
            self._problem(
                f"{path} goes through the git filter {name}, which cannot run in a clone, so its change is "
                "left out. Leave that file as it was, or ask a person to change it."
            )
        return found

    def _cleaned(self, path: str, name: str, blob: str) -> str | None:
        root = self._objects.root
        # It is the checkout's attributes that choose the filter here.
        if fields(git(root, "check-attr", "-z", "filter", "--", path))[2] != name:
            return None
        with start_git(root, "cat-file", "blob", blob) as reader:
            content = os.fsdecode(reader.communicate()[0])
        required = ("-c", f"filter.{name}.required=true")
        return git(root, *required, "hash-object", "-w", "--stdin", f"--path={path}", stdin=content)

    def _links(self, snapshot: Snapshot, base: str) -> dict[str, Entry | None]:
        state = self._state
        links: dict[str, Entry | None] = {}
        for path in set(state.modules).difference(snapshot.nested, snapshot.vendored):
            if not stat.S_ISDIR(mode := files.mode_of(self._root, path)):
                links.update({} if mode else {path: None})
            elif os.listdir(self._root / path):
                self._spare(
                    path, f"The submodule {path} is not checked out, but has files. Move them out of it."
                )
        declared = re.findall(r"(?m)^\s*path\s*=\s*(.*?)\s*$", files.text_of(self._root, ".gitmodules"))
        for path in snapshot.nested:
            head, is_on_remote, is_edited, holds_more = snapshot.module(path)
            is_moved = head != state.modules.get(path)
            if path not in state.modules and path not in declared:
                self._spare(
                    path,
                    f"{path} is a git repository of its own, so its files cannot be handed in. "
                    f"Remove {path}/.git to make them ordinary files, or delete the folder.",
                )
            elif is_edited or not is_id(head):
                self._spare(
                    path,
                    f"There are edits inside the submodule {path}, which is another repository. "
                    "Undo them, or ask for the change to be made there.",
                )
            elif is_moved and not (is_on_remote or submodules.is_published(self._source, base, path, head)):
                self._spare(
                    path,
                    f"The submodule {path} is at {head[:12]}, which no other clone can fetch. "
                    "Check out a commit that its remote has, or ask for this one to be pushed.",
                )
            else:
                state.module_heads[path] = head
                state.held += [path] if holds_more else []
                links.update({path: Entry(SUBMODULE, head)} if is_moved else {})
        return links

    def _on_base(self, tree: str, base: str) -> str:
        inside, objects = self._inside, self._objects
        if any(files.mode_of(self._root, f".git/{each}") for each in ("rebase-merge", "rebase-apply")):
            self._problem("A rebase was left unfinished, and has been ended. See that no change is missing.")
        elif inside.answer("behind"):
            self._problem(
                "HEAD had left commits behind, and only the files count. Those commits are on a branch "
                "earlier/COMMIT: bring back what belongs to the work."
            )
        fork, head = inside.answer("fork"), inside.answer("head")
        if not fork and is_id(head) and head != self._state.given_commit:
            # The history was rewritten from its root, so any commit since may have been left behind.
            fork = git(objects.root, "rev-list", "--first-parent", "--max-parents=0", base, "--")
        # An amended commit has left the files where they were.
        has_only_committed = all(each.startswith("commit") for each in inside.answer("moves").split("\n"))
        if fork == base or not is_id(fork) or has_only_committed:
            return tree
        moved = objects.moved(fork, objects.commit(tree, [fork]), base, "The base")
        if moved.tree != tree:
            self._state.conflicts += moved.conflicts
            self._problem(
                f"HEAD was moved to before {base[:12]}, where the work began, which would undo others' "
                "commits. Their changes are back: see that the work fits them. To undo one, use git revert."
            )
        return moved.tree

    def _spare(self, path: str, problem: str) -> None:
        self._state.spared.append(path)
        self._problem(problem)

    def _problem(self, text: str) -> None:
        self.problems.append(printable(text))

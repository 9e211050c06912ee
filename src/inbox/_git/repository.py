"""A repository, and the merges that can be made in it without a checkout."""

from __future__ import annotations

import os
import re
import textwrap
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from inbox._git.command import Folder, GitFailed, commit_of, fields, git, try_git

# An agent can edit the hooks of a repository that keeps them among its files.
NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
_MERGE_TREE_SINCE = (2, 38)
_SUBJECT_CHARACTERS = 72
_ROLES = ("AUTHOR", "COMMITTER")
_STAND_IN = {"NAME": "inbox", "EMAIL": "inbox@localhost"}
_NOBODY = {f"GIT_{role}_{part}": value for role in _ROLES for part, value in _STAND_IN.items()}


def commit_message(title: str, trailer: str) -> str:
    """A thread's subject is often its whole task. One that is too long for git's is whole in the body."""
    if len(title) > _SUBJECT_CHARACTERS:
        start = textwrap.wrap(title, _SUBJECT_CHARACTERS - 3, break_on_hyphens=False)[0]
        title = f"{start}...\n\n{textwrap.fill(title, _SUBJECT_CHARACTERS)}"
    return f"{title}\n\n{trailer}\n"


@dataclass(frozen=True)
class Merged:
    """The tree that a merge gives. It is usable only if there is no conflict."""

    tree: str
    is_clean: bool
    conflicts: list[str]


class Repository:
    def __init__(self, folder: Folder = ".") -> None:
        """Find the checkout around `folder`."""
        found = try_git(
            folder,
            *("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-prefix"),
        )
        if found.code:
            raise GitFailed(
                f"{os.path.abspath(folder)} is not in a git checkout: {found.said}",
                "Start it in a git checkout that has a commit and may be written to.",
            )
        root, common, self.subfolder = found.out.split("\n")
        self.root, self.common = Path(root), Path(common)

    def tip(self, branch: str) -> str | None:
        return commit_of(self.root, f"refs/heads/{branch}")

    def needs_merge_tree(self) -> None:
        version = git(self.root, "version")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _MERGE_TREE_SINCE:
            raise GitFailed(f"{version} cannot merge without a checkout", "Install git 2.38 or later.")

    def merge(self, ours: str, theirs: str) -> Merged:
        """Merge two commits. Raises `GitFailed` for any trouble but a conflict."""
        outcome = try_git(
            self.root, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs
        )
        if outcome.code not in (0, 1) or not outcome.out:
            raise outcome.failure()
        tree, *conflicts = fields(outcome.out)
        return Merged(tree, outcome.code == 0, conflicts)

    def commit_tree(self, tree: str, parents: list[str], message: str) -> str:
        words = [word for each in parents for word in ("-p", each)]
        return git(self.root, "commit-tree", *self._signing, *words, tree, stdin=message, env=self.identity)

    def scratch_commit(self, tree: str, parents: list[str]) -> str:
        """Make a commit that never lands. It is not signed, and needs no name."""
        words = [word for each in parents for word in ("-p", each)]
        return git(self.root, "commit-tree", *words, tree, stdin="A step of a merge", env=_NOBODY)

    def undoing(self, commit: str) -> str:
        """Make a child of the commit that undoes what it brought to its branch, as a merge or not."""
        return self.scratch_commit(f"{commit}^1^{{tree}}", [commit])

    @cached_property
    def empty_tree(self) -> str:
        return git(self.root, "hash-object", "-t", "tree", "--stdin")

    @cached_property
    def _told(self) -> dict[str, str]:
        """For each role, the name and address that git has been told, if any."""
        return {each: try_git(self.root, "var", f"GIT_{each}_IDENT").out.rsplit(" ", 2)[0] for each in _ROLES}

    @property
    def identity(self) -> dict[str, str]:
        """The variables that let git commit on a machine where nobody has told it a name."""
        roles = [role for role, who in self._told.items() if not who]
        return {f"GIT_{role}_{part}": value for role in roles for part, value in _STAND_IN.items()}

    @property
    def people(self) -> tuple[str, str]:
        """The author and the committer, each as a name and an address."""
        author, committer = (who or "{NAME} <{EMAIL}>".format(**_STAND_IN) for who in self._told.values())
        return author, committer

    @cached_property
    def _signing(self) -> list[str]:
        # Unlike `git commit`, `git commit-tree` does not read this setting.
        return ["-S"] if try_git(self.root, "config", "--bool", "commit.gpgsign").out == "true" else []

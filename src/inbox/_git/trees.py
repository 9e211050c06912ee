"""What commits and trees hold. That never changes, so the latest answers are kept."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from inbox._git.command import fields, git

SUBMODULE = "160000"


class Entry(NamedTuple):
    mode: str
    id: str


# What a path was, and what it is.
Sides = tuple[Entry | None, Entry | None]


def is_id(text: str) -> bool:
    """What git says in a clone may be anything, and a name such as `stash` would mean the user's."""
    return bool(re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text))


def tree_of(root: Path, commit: str) -> str:
    return _tree_of(root, _fixed(root, commit))


def files_of(root: Path, tree: str) -> Mapping[str, Entry]:
    return _files_of(root, _fixed(root, tree))


def differences(root: Path, before: str, after: str) -> Mapping[str, Sides]:
    """A renamed file differs under both its names."""
    return _differences(root, _fixed(root, before), _fixed(root, after))


def _fixed(root: Path, revision: str) -> str:
    return revision if is_id(revision) else git(root, "rev-parse", "--verify", "--end-of-options", revision)


@lru_cache(maxsize=1024)
def _tree_of(root: Path, commit: str) -> str:
    return git(root, "rev-parse", "--verify", f"{commit}^{{tree}}")


@lru_cache(maxsize=4)
def _files_of(root: Path, tree: str) -> Mapping[str, Entry]:
    lines = (each.split("\t", 1) for each in fields(git(root, "ls-tree", "-r", "-z", tree)))
    return {path: Entry(*about.split()[::2]) for about, path in lines}


@lru_cache(maxsize=64)
def _differences(root: Path, before: str, after: str) -> Mapping[str, Sides]:
    words = ("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after)
    listed, found = iter(fields(git(root, *words))), {}
    for about, path in zip(listed, listed, strict=True):
        old_mode, mode, old, new, _ = about[1:].split()
        found[path] = _entry(old_mode, old), _entry(mode, new)
    return found


def _entry(mode: str, object_id: str) -> Entry | None:
    return Entry(mode, object_id) if int(mode) else None

"""Reads and writes where a program has been, without following any link that it could have made."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from inbox._clones.leftovers import FIRST_BYTES, Leftover, by_path, classify

# Above this, a file's size and time stand for its content.
_READ_BYTES = 1 << 20
# What a folder of caches or dependencies holds to say so.
_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG")


def is_within(top: Path, path: str) -> bool:
    """Whether the way to a path leads only through real folders, as far as they exist."""
    for part in path.rstrip("/").split("/")[:-1]:
        top /= part
        if part == ".." or top.is_symlink() or top.is_file():
            return False
    return not os.path.isabs(path)


def mode_of(top: Path, path: str) -> int:
    """0 for what is not there."""
    try:
        return os.lstat(top / path).st_mode if is_within(top, path) else 0
    except OSError:
        return 0


def opened(top: Path, path: str) -> BinaryIO:
    if not stat.S_ISREG(mode_of(top, path)):
        raise FileNotFoundError(2, "it is not a plain file", str(top / path))
    return open(top / path, "rb")


def text_of(top: Path, path: str) -> str:
    try:
        with opened(top, path) as file:
            return os.fsdecode(file.read()).removesuffix("\n")
    except OSError:
        return ""


def leftover_at(top: Path, path: str, may_be_huge: bool = False) -> Leftover | None:
    """Classify what lies at a path."""
    if found := by_path(path):
        return found
    mode = mode_of(top, path)
    if stat.S_ISDIR(mode):
        marks = (f"{path.rstrip('/')}/{each}" for each in _MARKS)
        return next((leftover_at(top, each) for each in marks if mode_of(top, each)), None)
    if stat.S_ISLNK(mode):
        return classify(path, mode, 0, os.fsencode(os.readlink(top / path)))
    try:
        with opened(top, path) as file:
            size = 0 if may_be_huge else os.fstat(file.fileno()).st_size
            return classify(path, mode, size, file.read(FIRST_BYTES))
    except OSError:
        return Leftover(path, "not a file that can be read")


def leftover_in(top: Path, path: str) -> Leftover | None:
    """Classify a file, by the folders around it too."""
    return next(filter(None, (leftover_at(top, each) for each in (*folders_of(path), path))), None)


def folders_of(path: str) -> list[str]:
    """The folders on the way to a path, each with its slash."""
    return [path[: at + 1] for at, each in enumerate(path) if each == "/"]


def fingerprint(top: Path, path: str, given: Mapping[str, str]) -> str:
    """Changes with a file, or with a folder's files. Empty if there is only what tools make again.

    In a folder, a file that still has the fingerprint in `given` does not count.
    """
    mode = mode_of(top, path)
    found = leftover_at(top, path + "/" * (stat.S_ISDIR(mode) and not path.endswith("/")))
    if not mode or (found and found.is_replaceable):
        return ""
    try:
        if stat.S_ISDIR(mode):
            inner = (f"{path.rstrip('/')}/{name}" for name in sorted(os.listdir(top / path)))
            marks = ((each, fingerprint(top, each, given)) for each in inner)
            facts = os.fsencode("".join(x + mark for x, mark in marks if mark not in ("", given.get(x))))
            return hashlib.sha256(facts).hexdigest() if facts else ""
        about = os.lstat(top / path)
        if stat.S_ISREG(mode) and about.st_size <= _READ_BYTES:
            return hashlib.sha256((top / path).read_bytes()).hexdigest()
        return f"{about.st_size} {about.st_mtime_ns}"
    except OSError:
        return "unreadable"


def copy_in(source: Path, top: Path, path: str) -> bool:
    """Copy a file to a path at which there is nothing yet. Returns whether it did."""
    if not is_within(top, path) or os.path.lexists(top / path) or not os.path.lexists(source):
        return False
    (top / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, top / path, follow_symlinks=source.is_file())
    return True

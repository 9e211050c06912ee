"""Reckoning with paths, their links and what lies within them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_MOST_LINKS = 40


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def is_within(path: Path, folder: Path) -> bool:
    """Like `is_relative_to`, which is too slow for the thousands of calls in a launch."""
    return f"{path!s}/".startswith(str(folder).rstrip("/") + "/")


def is_within_any(path: Path, folders: Iterable[Path]) -> bool:
    return any(is_within(path, each) for each in folders)


def overlap(one: Path, other: Path) -> bool:
    return is_within(one, other) or is_within(other, one)


def innermost(path: Path, folders: Iterable[Path]) -> Path | None:
    """The nearest of the folders above a path."""
    by_name, name = {str(each): each for each in folders}, str(path)
    while name != "/":
        if (name := name.rpartition("/")[0] or "/") in by_name:
            return by_name[name]
    return None


def resolved(path: Path) -> tuple[Path, dict[Path, str]]:
    """The real path, and each link on the way to it with its target."""
    links: dict[Path, str] = {}
    here, rest, followed = "/", os.path.join(os.getcwd(), path).split("/")[::-1], 0
    while rest and followed < _MOST_LINKS:
        step = os.path.normpath(os.path.join(here, rest.pop()))
        try:
            target = links[Path(step)] = os.readlink(step)
        except (OSError, ValueError):
            here = step
            continue
        here, followed = "/" if target.startswith("/") else here, followed + 1
        rest += target.split("/")[::-1]
    return Path(here), links


def read(path: Path, most: int = -1) -> str:
    """A file's text, whatever its bytes are. It is empty if there is no such file."""
    try:
        if not path.is_file():  # a pipe would never open
            return ""
        with path.open("rb") as file:
            return os.fsdecode(file.read(most))
    except OSError:
        return ""


def children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [folder / name for name in sorted(os.listdir(folder))]
    return []


def is_hidden(path: Path, hidden: Collection[Path]) -> bool:
    """A database's journal, backups and the like are named after it, and are hidden with it."""
    return any(
        is_within(path, each) or (str(path).startswith((f"{each}-", f"{each}.")) and not os.path.isdir(each))
        for each in hidden
    )


def carved(path: Path, closed: Collection[Path]) -> Iterator[tuple[Path, bool]]:
    """Splits a folder round what is closed in it. Yields each part, and whether it is open as a whole."""
    within = [each for each in closed if each != path and is_within(each, path)]
    yield path, not within
    if within:
        for child in children(path):
            if not is_hidden(child, within) and not os.path.islink(child):
                yield from carved(child, within)

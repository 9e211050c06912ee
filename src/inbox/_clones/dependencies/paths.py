"""Points what names one folder at another, and makes room in a clone without following its links."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from inbox._exec.sandbox.paths import real


class Unprovided(Exception):
    """A commit's dependencies cannot be given to it. The text says why, and what to do."""


def moved(text: str, moves: Mapping[Path, Path]) -> str:
    """Rewrite the paths in a text that lie in a key of `moves`, even by way of a link. The deepest wins."""
    olds = sorted(moves, key=lambda each: -len(each.parts))

    def move(found: re.Match[str]) -> str:
        for path in (Path(found[0]), real(found[0])):
            if old := next(filter(path.is_relative_to, olds), None):
                return str(moves[old] / path.relative_to(old))
        return found[0]

    # A folder's own name may hold spaces, so it is tried as a whole first.
    whole = "".join(rf"{re.escape(str(each))}(?![^\s'\":;/])|" for each in olds)
    return re.sub(rf"{whole}/[^\s'\":;\0]+", move, text)


def names(text: str, folder: Path) -> bool:
    return moved(text, {folder: Path("/\0")}) != text


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(os.fsencode(text))
    path.chmod(mode)


def clear(root: Path, path: Path) -> None:
    """Remove what lies at `path`, which is below `root`."""
    if real(path.parent) != real(root) / path.parent.relative_to(root):
        raise Unprovided(f"{path.parent.relative_to(root)} is a link. Make it a folder again.")
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)

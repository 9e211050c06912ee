"""Copies node_modules into a clone. Too many tools write there for a shared folder to do."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from inbox._clones.dependencies.paths import moved, read, write

# Tools keep what they have built from the project's code in these.
_BUILT = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")


def copy_modules(source: Path, target: Path, moves: Mapping[Path, Path]) -> None:
    """Links to a workspace's packages, and the paths in the package manager's own files, move along."""
    _copy(source, target, moves, _BUILT)
    write(target / ".gitignore", "*\n")


def _copy(source: Path, target: Path, moves: Mapping[Path, Path], leave: tuple[str, ...] = ()) -> None:
    target.mkdir()
    with os.scandir(source) as entries:
        for entry in (each for each in entries if each.name not in leave):
            copy = target / entry.name
            if entry.is_symlink():
                link = os.readlink(entry)
                copy.symlink_to(moved(link, moves) if os.path.isabs(link) else link)
            elif entry.is_dir():
                _copy(Path(entry), copy, moves)
            elif source.name == ".bin" or entry.name.startswith((".modules.", ".pnpm-workspace-state")):
                write(copy, moved(read(Path(entry)), moves), entry.stat().st_mode & 0o777)
            elif entry.is_file():
                shutil.copy(entry, copy)

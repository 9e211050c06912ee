"""Copies node_modules into a clone. Too many tools write there for a shared folder to do."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from inbox._clones.dependencies.paths import moved, write
from inbox._exec.sandbox.paths import read

# Tools keep what they have built from the project's code in these.
_BUILT = (".cache", ".vite", ".vite-temp", ".vitest", ".tmp")


def copy_modules(modules: Path, target: Path, project: Path, moves: Mapping[Path, Path]) -> None:
    """Links to the `project`'s own packages, and the paths in the package manager's files, move along."""

    def copy(source: Path, to: Path) -> None:
        to.mkdir()
        for entry in list(os.scandir(source)):
            if entry.name in _BUILT and source == modules:
                continue
            new = to / entry.name
            if entry.is_symlink():
                whole = os.path.normpath(source / (link := os.readlink(entry)))
                stays = not os.path.isabs(link) and Path(whole).is_relative_to(project)
                new.symlink_to(link if stays else moved(whole, moves))
            elif entry.is_dir():
                copy(Path(entry), new)
            elif source.name == ".bin" or entry.name.startswith((".modules.", ".pnpm-workspace-state")):
                write(new, moved(read(Path(entry)), moves), entry.stat().st_mode & 0o777)
            elif entry.is_file():
                shutil.copy(entry, new)

    copy(modules, target)
    write(target / ".gitignore", "*\n")

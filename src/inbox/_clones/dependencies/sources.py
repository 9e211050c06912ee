"""Decides which of a repository's projects get packages, and from where."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass

from inbox._clones.dependencies.checkout import Checkout
from inbox._clones.dependencies.managers import MANAGERS, Kind, Manager
from inbox._clones.dependencies.manifests import PYTHON, Manifests

_MARKS = {
    Kind.PYTHON: PYTHON,
    Kind.NODE: ("package.json",),
    Kind.CARGO: ("Cargo.toml",),
    Kind.GO: ("go.mod",),
}
_INSTALLED = {
    Kind.PYTHON: (".venv", "venv"),
    Kind.NODE: ("node_modules",),
    Kind.CARGO: ("target",),
    Kind.GO: (),
}


@dataclass(frozen=True)
class Source:
    kind: Kind
    folder: str
    # Whether the user has installed its packages in that folder.
    is_installed: bool
    # The row of its lock file, and the same if that tool is on PATH.
    lock: Manager | None
    manager: Manager | None

    @property
    def tool(self) -> str:
        return self.lock.tool if self.lock else "npm"


def sources(checkout: Checkout, manifests: Manifests) -> list[Source]:
    """The projects at the top, those around where inbox was started, and those that are in use."""
    found: list[Source] = []
    marked = {kind: manifests.folders(marks) for kind, marks in _MARKS.items()}
    has_top = any("" in each for each in marked.values())
    for kind, folders in marked.items():
        for folder in sorted(folders):
            is_installed = any((checkout.root / folder / each).is_dir() for each in _INSTALLED[kind])
            is_named = any(_holds(folder, os.path.normpath(each)) for each in checkout.words)
            is_near = _holds(folder, checkout.subfolder) or not (has_top or "/" in folder)
            locks = [
                e for e in MANAGERS if e.kind is kind and os.path.join(folder, e.lock) in manifests.files
            ]
            manager = next((each for each in locks if shutil.which(each.tool)), None)
            is_store = kind in (Kind.CARGO, Kind.GO)
            # Without a lock file of its own, it is a part of the project around it.
            is_part = any(each.kind is kind and _holds(each.folder, folder) for each in found)
            if (is_part and (is_store or not locks)) or (is_store and not manager):
                continue
            if is_near or is_installed or is_named:
                found.append(Source(kind, folder, is_installed, next(iter(locks), None), manager))
    return found


def _holds(folder: str, path: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")

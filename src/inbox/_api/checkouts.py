"""The checkouts that share an inbox."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from inbox._errors import InvalidInput
from inbox._git import files as git_files
from inbox._store.sqlite import known_path
from inbox._store.sqlite.locate import discover


@dataclass(frozen=True)
class Checkouts:
    """Outside git, `here` and `main` are the folder itself. A bare repository has no `main`."""

    here: Path
    main: Path | None
    linked: list[Path]
    git_dir: Path | None

    @property
    def all(self) -> list[Path]:
        return list(dict.fromkeys([self.here, *([self.main] if self.main else []), *self.linked]))


def checkouts_around(folder: str) -> Checkouts:
    folder = os.path.realpath(folder)
    try:
        root = git_files.checkout_root(folder)
        if root is None:
            return Checkouts(Path(folder), Path(folder), [], None)
        own = git_files.git_dir(root)
        common = Path(git_files.common_dir(own))
        main = Path(root) if Path(own) == common else common.parent if common.name == ".git" else None
        pointers = [
            (file.parent / os.fsdecode(file.read_bytes()).strip()).resolve()
            for file in sorted(common.glob("worktrees/*/gitdir"))
        ]
    except OSError as error:
        raise InvalidInput(
            f"cannot read the repository: {error.filename}: {error.strerror}",
            "If a worktree was moved, run: git worktree repair",
        ) from None
    return Checkouts(Path(root), main, [each.parent for each in pointers if each.exists()], common)


def default_database(folder: Path) -> str:
    """The database that a command run in `folder` finds by itself."""
    return discover(str(folder))


def database_folder(db: str) -> Path:
    """The folder to which whoever uses the database must be able to write."""
    return Path(known_path(os.path.realpath(db))).parent

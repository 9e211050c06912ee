"""The project that is being set up: its checkouts, its database, and how a harness is to call inbox."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from inbox._api.checkouts import Checkouts, database_folder, default_database


def is_url(target: str) -> bool:
    return "://" in target


def folder_of(target: str) -> Path | None:
    return None if is_url(target) else database_folder(target)


def own_program() -> str:
    """Returns plain `inbox` if PATH has it, so that the files work on other machines too."""
    if shutil.which("inbox"):
        return "inbox"
    if Path(sys.argv[0]).stem == "inbox":
        return os.path.abspath(sys.argv[0])
    return shutil.which("inbox", path=os.path.dirname(sys.executable)) or "inbox"


@dataclass(frozen=True)
class Site:
    checkouts: Checkouts
    program: str
    db: str
    # Whether the settings files name the database.
    names_db: bool

    def command(self, *words: str) -> list[str]:
        return [self.program, *words, *(["--db", self.db] if self.names_db else [])]

    @property
    def needs_inbox_db(self) -> bool:
        return not self.names_db and self.db != default_database(self.checkouts.here)

    @property
    def grant(self) -> Path | None:
        """The folder that a sandbox must let commands write, unless that would be as good as no sandbox."""
        folder = folder_of(self.db)
        if folder is None or folder in (Path(os.path.expanduser("~")).resolve(), folder.parent):
            return None
        return folder

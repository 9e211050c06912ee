"""Where a repository's clones are stored, and what is recorded beside each. It runs no git in them."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from inbox._git.linked import delete_folder, files_under, read_line

# In the repository's git folder: each home that it has used, on a line.
_HOMES = "inbox-homes"
PRIVATE_REFS = "refs/inbox/clones/"


class Holds(StrEnum):
    """What removing a clone would lose."""

    # Work that has not come home. Not even `prune` removes that.
    UNCOMMITTED = "uncommitted"
    # Files that are ignored or were left out.
    IGNORED = "ignored"
    # A stash, or commits on other branches. `prune` keeps those too, so this outranks `IGNORED`.
    COMMITS = "commits"
    IN_USE = "in_use"


@dataclass
class State:
    """What inbox knows of a thread's clone. No program in the clone can write it."""

    # The git folder of the repository that it belongs to.
    repository: str
    # Changes whenever a runner takes it, so that one that was frozen knows that it has lost it.
    holder: str = ""
    # What it was last handed out with, and the branch that it has under the usual name.
    given_commit: str = ""
    given_base: str = ""
    target: str | None = None
    # When its work last came home, in nanoseconds. None if a program may have run since.
    home_at: int | None = None
    # The tree that came home then, if the record of it has since lost its secrets.
    unscreened_tree: str | None = None
    holds: str | None = None
    is_reported: bool = False
    # Its files are being replaced, so they are nobody's work.
    is_refreshing: bool = False
    is_prepared: bool = False
    # Commits that it was given or that have come home, and the dependencies' that were merged.
    known: list[str] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    # The commit at which each submodule was handed out.
    modules: dict[str, str] = field(default_factory=dict)
    # Where each stood when the work came home, and the nested repositories that must be left as they are.
    module_heads: dict[str, str] = field(default_factory=dict)
    spared: list[str] = field(default_factory=list)
    # A fingerprint of each untracked file or folder that was copied in or that the set-up made.
    given: dict[str, str] = field(default_factory=dict)
    # The trees before and after each set-up that edited tracked files.
    set_ups: list[list[str]] = field(default_factory=list)
    # While a set-up runs: the tree before it, and the fingerprints of what was untracked.
    tree_before: str | None = None
    loose_before: dict[str, str] = field(default_factory=dict)
    # Tracked paths whose edits did not come home, and untracked ones that are nowhere else.
    held: list[str] = field(default_factory=list)
    loose: list[str] = field(default_factory=list)
    # What the gate has taken out, and edits beside a secret that it has blanked.
    withheld: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Stored:
    """The folder of one clone. It bears the lock."""

    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / "clone"

    @property
    def admin(self) -> Path:
        return self.folder / "admin"

    @property
    def aside(self) -> Path:
        """Files that had to make way, and are nowhere else."""
        return self.folder / "set-aside"

    def state(self) -> State | None:
        try:
            return State(**json.loads(read_line(self.folder / "state.json")))
        except (ValueError, TypeError):
            return None

    def save(self, state: State) -> None:
        draft = self.folder / "state.new"
        draft.write_text(json.dumps(asdict(state)))
        draft.replace(self.folder / "state.json")

    def holds(self) -> str | None:
        """What removing it would lose."""
        if not (state := self.state()):
            return Holds.UNCOMMITTED
        if not state.is_refreshing and self.root.is_dir():
            times = (min(each.st_mtime_ns, each.st_ctime_ns) for _, each in files_under(self.root, ".git"))
            if max(times, default=0) >= (state.home_at or 0):
                return Holds.UNCOMMITTED
        return state.holds or (Holds.IGNORED if self.aside.exists() else None)

    def delete(self) -> bool:
        """Returns False if something is left."""
        # In one step first, so that a kill cannot leave half a clone that looks like work.
        with suppress(OSError):
            self.root.rename(self.folder / "removed")
        delete_folder(self.folder)
        return not os.path.lexists(self.folder)


@dataclass(frozen=True)
class Kept:
    """A clone that stays, and what it `holds` that is nowhere else."""

    thread_id: str
    path: str
    size_bytes: int
    holds: str | None


def homes_of(common: Path) -> list[Path]:
    return [Path(each) for each in read_line(common / _HOMES).split("\n") if each]


def record_home(common: Path, home: Path) -> None:
    if home not in homes_of(common):
        with open(common / _HOMES, "ab") as file:
            file.write(os.fsencode(home) + b"\n")


def stored_clones(common: Path, thread_id: str = "thr_*") -> list[Stored]:
    """The threads' clones, in any home. Those of a repository that was moved count, a copy's do not."""
    folders = {each for home in homes_of(common) for each in (home / "threads").glob(thread_id)}
    return [
        each
        for each in map(Stored, sorted(folders))
        if (state := each.state())
        and (state.repository == str(common) or not os.path.exists(state.repository))
    ]


def private_refs(thread_id: str) -> str:
    """Where the user's repository keeps what inbox must know of a thread's branch."""
    return f"{PRIVATE_REFS}{thread_id}/"

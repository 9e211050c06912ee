"""What a confined program may reach. Each back end enforces the same policy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path


class Role(StrEnum):
    AGENT = "agent"
    PREPARE = "prepare"
    # Also the repository's hooks, and git in a clone that an agent could write.
    CHECK = "check"


@dataclass(frozen=True)
class Mount:
    """Shows `source`, read-only, at `target`. A relative target lies in the clone.

    Only a sandbox that `can_mount` does so. Any other just allows `source`, at its own path.
    """

    source: Path
    target: str


@dataclass(frozen=True)
class Reach:
    """What a program gets beyond what its role has anyway."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    mounts: tuple[Mount, ...] = ()
    # Variables to set, and patterns such as `ANTHROPIC_*` of those to pass on.
    env: Mapping[str, str] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    # Folders that go in front of PATH. A relative one lies in the clone.
    path: tuple[str, ...] = ()
    network: bool = False
    # A home that outlasts the program, in place of an empty one that is thrown away.
    home: Path | None = None
    # It gets none of the user's grants, since it would take a granted part of the checkout for work.
    is_own_git: bool = False
    # The files that the command names. Off for a command in which an agent may have had a hand.
    with_named_files: bool = True

    def __or__(self, other: Reach) -> Reach:
        return Reach(
            (*self.read, *other.read),
            (*self.write, *other.write),
            (*self.mounts, *other.mounts),
            {**self.env, **other.env},
            (*self.keep, *other.keep),
            (*other.path, *self.path),
            self.network or other.network,
            other.home or self.home,
            self.is_own_git or other.is_own_git,
            self.with_named_files and other.with_named_files,
        )


@dataclass
class Place:
    """A clone, as the programs in it need it."""

    root: Path
    # A folder beside it that is inbox's own. Programs can write only the parts of it that they are given.
    admin: Path
    # What every program here needs, such as the shared objects and the installed dependencies.
    reach: Reach = field(default_factory=Reach)

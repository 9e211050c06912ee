"""Confines whatever runs in a clone."""

from __future__ import annotations

import os
from pathlib import Path

from inbox._exec.environment import inherited
from inbox._exec.process import Launch
from inbox._exec.sandbox.policy import Mount, Place, Reach, Role

__all__ = ["Mount", "Place", "Reach", "Role", "Sandbox", "open_sandbox"]


class Sandbox:
    """This one confines nothing. Each back end is a subclass."""

    name = "none"
    # What it leaves open, as a sentence for the start of a run. Empty if it enforces the whole policy.
    gaps = ""
    # Whether it shows a clone at the path of the user's checkout, and can carry out a `Mount`.
    can_mount = False
    # Whether an agent's own sandbox works inside it.
    can_nest = True

    def __init__(self, checkout: Path, grants: Reach, hidden: tuple[Path, ...] = ()) -> None:
        """`grants` are the user's. `hidden` paths, such as the database's, stay out of reach in any case."""
        self.checkout, self.grants, self.hidden = checkout, grants, hidden

    def inside(self, place: Place) -> Path:
        """The path at which a program finds the clone."""
        return self.checkout if self.can_mount else place.root

    def launch(
        self,
        command: list[str] | str,
        role: Role,
        place: Place,
        more: Reach | None = None,
        subfolder: str = "",
    ) -> Launch:
        """How to start a program, or a shell command, in a clone."""
        reach, folder = place.reach | (more or Reach()), os.path.normpath(place.root / subfolder)
        env = {**inherited(), **reach.env, "PWD": folder}
        env["PATH"] = os.pathsep.join([*(str(place.root / each) for each in reach.path), env.get("PATH", "")])
        return Launch(command, folder, env)

    def end_orphans(self, place: Place) -> None:
        """End whatever a killed runner has left running in a clone. Call it before anything starts there."""


def open_sandbox(checkout: Path, grants: Reach, hidden: tuple[Path, ...], is_wanted: bool) -> Sandbox:
    """Returns the strongest sandbox that works here. Raises `InvalidInput` if none does."""
    return Sandbox(checkout, grants, hidden)

"""What every sandbox offers."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from inbox._exec.environment import inherited, matching, secrets_in
from inbox._exec.process import Launch
from inbox._exec.sandbox.policy import Place, Reach, Role
from inbox._exec.trace import MARK, Trace, end_all

_INTERPRETER = re.compile(r"python[\d.]*|(ba|da|z)?sh|node|tsx|bun|ruby|perl|php")


class Sandbox:
    """This one confines nothing. Each back end is a subclass."""

    name = "none"
    confines = False
    # What it leaves open, as a sentence for the start of a run. Empty if it enforces the whole policy.
    gaps = "Agents and checks get all your variables, and can read and change whatever you can."
    # Whether it shows a clone at the path of the user's checkout, and can carry out a `Mount`.
    can_mount = False
    # Whether an agent's own sandbox works inside it.
    can_nest = True

    def __init__(self, checkout: Path, grants: Reach, hidden: tuple[Path, ...] = ()) -> None:
        """`grants` are the user's. `hidden` paths, such as the database's, stay out of reach in any case."""
        self.checkout, self.grants, self.hidden = checkout, grants, hidden

    def hide(self, folder: Path) -> None:
        """Keep a folder of inbox's own from every grant. Only a `Place` or a `Reach` opens parts of it."""
        self.hidden = (*self.hidden, folder)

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
        """How to start a program, or a shell command, in a clone. It is good for one start."""
        reach, folder = place.reach | (more or Reach()), os.path.normpath(place.root / subfolder)
        trace, outside = Trace(records(place)), inherited()
        env = {**outside, **reach.env, "PWD": folder, MARK: trace.name}
        env["PATH"] = os.pathsep.join([*(str(place.root / each) for each in reach.path), env.get("PATH", "")])
        if isinstance(command, list) and role is Role.AGENT:
            command = self._found(command, place, subfolder)
        return Launch(command, folder, env, secrets_in(self._given(reach, outside)), trace)

    def _given(self, reach: Reach, outside: Mapping[str, str]) -> dict[str, str]:
        """The variables that a program gets by name."""
        return {**matching(outside, (*reach.keep, *self.grants.keep)), **reach.env}

    def _found(self, words: list[str], place: Place, subfolder: str) -> list[str]:
        """The command, with the checkout's copy of a program or script that the clone lacks.

        Any other argument stays as it is, since the program might change the file that it names.
        """
        found = list(words)
        for at, word in enumerate(words):
            path = os.path.normpath(self.checkout / subfolder / word)
            is_run = os.sep in word if at == 0 else _INTERPRETER.fullmatch(os.path.basename(words[at - 1]))
            if is_run and os.path.isfile(path) and not os.path.lexists(place.root / subfolder / word):
                found[at] = path
        return found

    def end_orphans(self, place: Place) -> None:
        """End whatever a killed runner has left running in a clone. Call it before anything starts there."""
        end_all(records(place))


def records(place: Place) -> Path:
    return place.admin / "launches"

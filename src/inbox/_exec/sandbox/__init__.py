"""Confines whatever runs in a clone."""

from __future__ import annotations

import sys
from pathlib import Path

from inbox._errors import InvalidInput
from inbox._exec.sandbox.advice import suggest_grant
from inbox._exec.sandbox.base import Sandbox
from inbox._exec.sandbox.bubblewrap import Bubblewrap
from inbox._exec.sandbox.confining import Confining
from inbox._exec.sandbox.landlock import Landlock
from inbox._exec.sandbox.policy import Mount, Place, Reach, Role
from inbox._exec.sandbox.seatbelt import Seatbelt

__all__ = ["Mount", "Place", "Reach", "Role", "Sandbox", "open_sandbox", "suggest_grant"]

_STRONGEST_FIRST: dict[str, tuple[type[Confining], ...]] = {
    "linux": (Bubblewrap, Landlock),
    "darwin": (Seatbelt,),
}


def open_sandbox(checkout: Path, grants: Reach, hidden: tuple[Path, ...], is_wanted: bool) -> Sandbox:
    """Returns the strongest sandbox that works here. Raises `InvalidInput` if none does."""
    if not is_wanted:
        return Sandbox(checkout, grants, hidden)
    failures, remedy = [], ""
    for kind in _STRONGEST_FIRST.get(sys.platform, ()):
        sandbox = kind(checkout, grants, hidden)
        if (failure := sandbox.trial()) is None:
            if remedy:
                sandbox.gaps += f" For a stronger sandbox, {remedy}."
            return sandbox
        failures.append(f"{kind.name}: {failure}")
        remedy = remedy or sandbox.remedy()
    raise InvalidInput(
        f"No sandbox works here ({'; '.join(failures) or 'there is none for this system'}).",
        f"To get one, {remedy or 'run inbox under WSL 2'}. "
        "Or pass --no-sandbox or set INBOX_SANDBOX=off, which lets agents and checks reach all that you can.",
    )

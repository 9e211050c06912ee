"""The caller's git checkout, as the content of a result."""

from __future__ import annotations

from inbox._errors import ChangesNeeded
from inbox._git.files import head
from inbox._model import Checkout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from inbox._input.caller import Caller

    R = TypeVar("R")


def call_with_checkout(caller: Caller, call: Callable[[Checkout], R]) -> R:
    """Running git costs more than a write, so the changes are worked out only if the rule asks for them."""
    git = head(caller.folder)
    try:
        return call(Checkout(git=git, changes=None))
    except ChangesNeeded as needed:
        from inbox._git.changes import changes_since

        changes = changes_since(caller.folder or ".", needed.details["since"])
    return call(Checkout(git=git, changes=changes))

"""The caller's git checkout, as the content of a result."""

from __future__ import annotations

from inbox._git.files import head
from inbox._model import Checkout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from inbox._input.caller import Caller

    R = TypeVar("R")


def call_with_checkout(caller: Caller, call: Callable[[Checkout], R]) -> R:
    return call(Checkout(git=head(caller.folder), changes=None))

"""The rules, in SQL that both databases accept."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def on_first_use(package: str) -> Callable[[str], object]:
    """Returns a package's `__getattr__`, which imports a module of rules only when a command needs it."""

    def imported(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return __import__(f"{package}.{name}", fromlist=["__name__"])

    return imported

"""The rules, in SQL that both databases accept."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from inbox._rules import code as code
    from inbox._rules import mail as mail
    from inbox._rules import views as views


def on_first_use(package: str) -> Callable[[str], object]:
    """Returns a package's `__getattr__`, which imports a module of rules only when a command needs it."""

    def imported(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return __import__(f"{package}.{name}", fromlist=["__name__"])

    return imported


if not TYPE_CHECKING:
    __getattr__ = on_first_use(__name__)

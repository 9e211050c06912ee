"""A confined agent's home: its own sessions, and copies of the user's settings for it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from inbox._clones.clone import Clone
from inbox._crew.presets.login import Login
from inbox._exec.folders import opened, put_file, put_link
from inbox._exec.sandbox.paths import children
from inbox._exec.sandbox.toolchains import is_apart


def users_folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual).absolute()


def home_of(clone: Clone, agent: str) -> Path:
    """It lasts as long as the clone, so that a later attempt can resume a session."""
    return Path(os.path.realpath(clone.place.admin), f"home-{agent}")


class Home:
    """Each `where` is a folder in this home. Whatever the agent does to its settings stays here."""

    def __init__(self, clone: Clone, agent: str, stack: ExitStack) -> None:
        self.path, self._stack = home_of(clone, agent), stack
        self.path.mkdir(mode=0o700, exist_ok=True)
        # The user's checkout, and the path at which the agent finds its clone.
        self.checkout, self.project = str(clone.sandbox.checkout), str(clone.sandbox.inside(clone.place))
        # The user's folders that it has links to.
        self.linked: list[Path] = []

    def lend(self, users: Path, where: str, names: Iterable[str], edit: Callable[[str], str] = str) -> None:
        """Copy each file that the user has, through `edit`, and link to each folder."""
        for source in (each for name in names for each in users.glob(name)):
            parts = Path(where, source.relative_to(users)).parts
            # An agent that has put something in the way goes without.
            with suppress(OSError, ValueError):
                if source.is_dir():
                    put_link(self.path, parts, source)
                    # A skill is often a link to one that several agents share, or into the user's dotfiles.
                    wanted = (source, *filter(os.path.islink, children(source)))
                    self.linked += (each for each in wanted if is_apart(each, Path(self.checkout)))
                else:
                    put_file(self.path, parts, edit(os.fsdecode(source.read_bytes())))
                    if os.access(source, os.X_OK):
                        with opened(self.path, parts[:-1]) as folder:
                            file = os.open(parts[-1], os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder)
                        os.fchmod(file, 0o700)
                        os.close(file)

    def lend_login(self, users: Path, where: str, name: str) -> None:
        self._stack.enter_context(Login(users / name, self.path, Path(where, name).parts).lent())

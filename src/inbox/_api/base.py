"""Opening and closing an inbox."""

from __future__ import annotations

import os

from inbox._core.context import Context
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._store import open_store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self


class Handle:
    def __init__(self, db: str | os.PathLike[str] | None = None, agent: str | None = None) -> None:
        """`db` is a path or a postgresql:// URL; by default `INBOX_DB`, else the working directory's inbox.

        Nothing is opened until the first call.
        """
        name = values.optional_name(agent, "--agent")
        target = (os.environ.get("INBOX_DB") or None) if db is None else os.fspath(db)
        self._opened = Context(open_store(target), name)

    @property
    def _context(self) -> Context:
        if self._opened.stopped:
            raise InvalidInput("this Inbox is closed", "Open a new one.")
        return self._opened

    @property
    def db(self) -> str:
        """The database's absolute path, or its URL without the password."""
        return self._opened.store.name

    @property
    def agent(self) -> str | None:
        return self._opened.agent

    def close(self) -> None:
        """Safe from any thread. Running waits end with `NoMatchingWork`, reason `closed`."""
        self._opened.stop()
        self._opened.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.db!r}, agent={self.agent!r})"

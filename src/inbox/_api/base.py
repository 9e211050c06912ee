"""Opening an inbox, calling it and closing it."""

from __future__ import annotations

import os

from inbox._api.door import Local, open_backend
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.content import with_files_read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from inbox._core.context import Context


class Handle:
    def __init__(self, db: str | os.PathLike[str] | None = None, agent: str | None = None) -> None:
        """`db` is a path or a postgresql:// URL; by default `INBOX_DB`, else the working directory's inbox.

        Nothing is opened until the first call.
        """
        name = values.optional_name(agent, "agent")
        target = (os.environ.get("INBOX_DB") or None) if db is None else os.fspath(db)
        self._backend = open_backend(target, name)

    def _call(self, name: str, keywords: dict[str, Any], with_checkout: bool = False) -> Any:
        """Turns the caller's files and checkout into content, and calls the rule."""
        self._require_open()
        backend = self._backend
        keywords = with_files_read(backend.caller, keywords)
        if not with_checkout:
            return backend.call(name, keywords)
        from inbox._input.checkout import call_with_checkout

        return call_with_checkout(
            backend.caller, lambda checkout: backend.call(name, {**keywords, "checkout": checkout})
        )

    def _require_open(self) -> None:
        if self._backend.stopped:
            raise InvalidInput("this Inbox is closed", "Open a new one.")

    @property
    def _context(self) -> Context:
        """The database itself, for upkeep."""
        self._require_open()
        if not isinstance(self._backend, Local):
            raise InvalidInput(
                "this needs the database itself, and not a server in front of it",
                "Run it where the server runs, with the database's path or postgresql:// URL.",
            )
        return self._backend.context

    @property
    def db(self) -> str:
        """The database's absolute path, or its URL without the password."""
        return self._backend.name

    @property
    def agent(self) -> str | None:
        return self._backend.caller.agent

    def close(self) -> None:
        """Safe from any thread. Running waits end with `NoMatchingWork`, reason `closed`."""
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.db!r}, agent={self.agent!r})"

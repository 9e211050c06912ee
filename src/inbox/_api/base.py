"""Opening an inbox, calling it and closing it."""

from __future__ import annotations

import os

from inbox._api.door import RUNNER, Local, is_server
from inbox._core.context import Context
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.caller import Caller
from inbox._input.content import with_files_read
from inbox._store.open import open_store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from inbox._api.door import Backend

# A private clone has the file `.git/inbox-private`, beside where its inbox would be.
_PRIVATE = "-private"
_TAKE_SENDER = ("send", "reply")
_TAKE_REASON = ("cancel", "cancel_run", "reassign")


def _open_backend(target: str | None, agent: str | None, token: str | None) -> Backend:
    if target is not None and is_server(target):
        from inbox._api.remote import Remote

        if target.lower().startswith(RUNNER):
            from inbox._api.channel_call import RunnerLink

            return Remote(RunnerLink(target), Caller(agent))
        from inbox._api.remote_call import ServerLink

        return Remote(ServerLink(target, token), Caller(agent))
    store = open_store(target)
    if target is None and os.path.lexists(os.path.dirname(store.name) + _PRIVATE):
        raise InvalidInput(
            "this is a runner's clone, which has no inbox of its own",
            "Keep INBOX_DB as the runner set it. Outside a runner, go to the project's own checkout.",
        )
    return Local(Context(store, Caller(agent, is_database=store.owns)))


class Handle:
    def __init__(
        self, db: str | os.PathLike[str] | None = None, agent: str | None = None, *, token: str | None = None
    ) -> None:
        """`db` is a path, a postgresql:// URL or a server's URL.

        It defaults to `INBOX_DB`, else to the working directory's inbox. Only a server asks for `token`,
        which defaults to `INBOX_TOKEN`. Nothing is opened until the first call.
        """
        name = values.optional_name(agent, "agent")
        target = (os.environ.get("INBOX_DB") or None) if db is None else os.fspath(db)
        self._backend = _open_backend(target, name, token)

    def _call(self, name: str, keywords: dict[str, Any], with_checkout: bool = False) -> Any:
        """Calls the rule, with the caller's files and checkout as content, and one name for each argument."""
        self._require_open()
        backend = self._backend
        if name in _TAKE_SENDER and (sender := keywords.pop("from_agent", None)) is not None:
            caller = Caller(values.name(sender, "from_agent"), budget=backend.caller.budget)
            backend = backend.session(caller, deferred=False)
        if name in _TAKE_REASON and (reason := keywords.pop("reason", None)) is not None:
            values.at_most_one({"reason": reason, "summary": keywords.get("summary")})
            keywords["summary"] = values.text(reason, "reason")
        read = with_files_read(self._backend.caller, keywords)
        result = self._call_with(backend, name, read, with_checkout)
        if (file := keywords.get("body_file")) is not None and not read["body"].strip():
            from inbox._input.files import empty_body_warning

            result.warnings.append(empty_body_warning(file))
        return result

    def _call_with(self, backend: Backend, name: str, keywords: dict[str, Any], with_checkout: bool) -> Any:
        if not (with_checkout and backend.shares_disk) or "checkout" in keywords:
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
        """The name that this handle acts under. If none was given, a server is asked for the token's."""
        return self._backend.agent

    def close(self) -> None:
        """Safe from any thread. Running waits end with `NoMatchingWork`, reason `closed`."""
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.db!r}, agent={self._backend.caller.agent!r})"

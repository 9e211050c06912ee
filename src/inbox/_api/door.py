"""The one way to the rules: a call by name, with keywords and a caller.

`method` makes a rule a method of `Inbox`, with the rule's own signature. A `Backend` carries the call.
"""

from __future__ import annotations

import os
from types import FunctionType

from inbox._core.context import Context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Concatenate, ParamSpec, TypeVar

    from inbox._api.right import Right
    from inbox._input.caller import Caller

    P = ParamSpec("P")
    R = TypeVar("R")
    Keywords = dict[str, Any]

# Starts the `INBOX_DB` of a command that reaches the inbox through its runner. A folder follows.
RUNNER = "runner:"
# Each name that may be called.
RULES: dict[str, _Method] = {}


class Backend:
    """One caller's line to an inbox. Keywords hold content, never paths."""

    name: str  # safe to show: it holds no secret
    target: str  # opens the same inbox from another process
    caller: Caller
    # False in a server, whose disk and git checkout are not the caller's, and on the way to a runner.
    shares_disk = True

    @property
    def agent(self) -> str | None:
        return self.caller.agent

    def call(self, name: str, keywords: Keywords) -> Any:
        raise NotImplementedError

    def session(self, caller: Caller, deferred: bool, anonymous: bool = False) -> Backend:
        """Returns another caller's line over the same connections.

        With `deferred`, mail waits for `delivered`. With `anonymous`, not even a token supplies a name.
        """
        raise NotImplementedError

    def report_progress(self, on_progress: Callable[[int, int], None] | None) -> None:
        """Has `wait` say how many threads are done, and of how many."""
        raise NotImplementedError

    def delivered(self) -> None:
        """Mark read the mail that deferred calls have returned."""
        raise NotImplementedError

    def environment(self, thread: str, lease_token: str) -> dict[str, str]:
        """The variables with which a command that works under this lease reaches the inbox."""
        return {"INBOX_DB": self.target}

    @property
    def stopped(self) -> bool:
        raise NotImplementedError

    def stop(self) -> None:
        """End the waits of this line and of its sessions. Safe from any thread."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class Local(Backend):
    """Runs the rules in this process, on the database itself."""

    def __init__(self, context: Context) -> None:
        self.context, self.caller = context, context.caller
        self.name, self.target = context.store.name, context.store.target

    def call(self, name: str, keywords: Keywords) -> Any:
        return RULES[name].find()(self.context, **self.context.with_thread_ids(keywords))

    def session(self, caller: Caller, deferred: bool, anonymous: bool = False) -> Backend:
        return Local(Context(self.context.store, caller, self.context, deferred))

    def report_progress(self, on_progress: Callable[[int, int], None] | None) -> None:
        self.context.on_progress = on_progress

    def delivered(self) -> None:
        self.context.acknowledge()

    @property
    def stopped(self) -> bool:
        return self.context.stopped

    def stop(self) -> None:
        self.context.stop()

    def close(self) -> None:
        self.context.stop()
        self.context.store.close()


def is_server(db: str | None) -> bool:
    """Whether `db`, by default `INBOX_DB`, is an `inbox serve` or a runner. Both know who calls."""
    target = os.environ.get("INBOX_DB", "") if db is None else db
    return target.lower().startswith(("http://", "https://", RUNNER))


class _Method:
    """Stands in for a method until its first use, so that a command imports no rule but its own."""

    def __init__(self, find: Callable[[], Callable[..., Any]], right: Right, with_checkout: bool) -> None:
        self.find, self.right, self._with_checkout = find, right, with_checkout

    def __set_name__(self, owner: type, attribute: str) -> None:
        self._owner, self._attribute = owner, attribute
        RULES[attribute.lstrip("_")] = self

    def __get__(self, handle: object, owner: type | None = None) -> Any:
        rule, name, with_checkout = self.find(), self._attribute.lstrip("_"), self._with_checkout
        code = rule.__code__
        positional = code.co_varnames[1 : code.co_argcount]

        def call(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
            given = dict(zip(positional, arguments, strict=False))
            if len(given) < len(arguments) or not keywords.keys().isdisjoint(given):
                raise TypeError(f"{name}() was given too many positional arguments")
            return self._call(name, {**given, **keywords}, with_checkout)

        # `inspect` and `help` read the signature from `__wrapped__`: the rule, with `self` for its context.
        signature = FunctionType(code.replace(co_varnames=("self", *code.co_varnames[1:])), rule.__globals__)
        signature.__defaults__, signature.__kwdefaults__ = rule.__defaults__, rule.__kwdefaults__
        call.__annotations__ = signature.__annotations__ = {
            keyword: kind for keyword, kind in rule.__annotations__.items() if keyword != code.co_varnames[0]
        }
        call.__dict__["__wrapped__"] = signature
        call.__name__, call.__qualname__ = self._attribute, f"{self._owner.__name__}.{self._attribute}"
        call.__doc__, call.__module__ = rule.__doc__, self._owner.__module__
        setattr(self._owner, self._attribute, call)
        return call.__get__(handle, owner)


def method(
    find: Callable[[], Callable[Concatenate[Context, P], R]], right: Right, with_checkout: bool = False
) -> Callable[Concatenate[Any, P], R]:
    """A method that calls the rule which `find` returns. The attribute's name is the call's name.

    `right` says who may call it through a server or a runner.
    With `with_checkout`, the caller's git checkout travels along with the message's content.
    """
    return _Method(find, right, with_checkout)  # type: ignore[return-value]  # it becomes such a function

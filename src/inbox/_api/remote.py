"""The back end that carries calls to an `inbox serve`, or to the runner that started this command.

The other side marks no mail read, and lets no claim stand, until this side says that the answer has arrived.
"""

from __future__ import annotations

from inbox._api.door import Backend
from inbox._errors import InboxError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from inbox._input.caller import Caller

    class RemoteCall(Protocol):
        def run(self) -> dict[str, Any]:
            """The answer: a `result` or an `error`, and what it has `shown` of the caller's mail."""

        def stop(self) -> None:
            """Ends the call if it waits. Safe from any thread."""


class Link:
    """The way to the other side, shared by all of a handle's sessions and Python threads."""

    url: str
    wants_checkout = True

    def prepare(
        self,
        name: str,
        keywords: dict[str, Any],
        about: dict[str, Any],
        on_progress: Callable[[int, int], None] | None,
    ) -> RemoteCall:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class Remote(Backend):
    def __init__(
        self,
        link: Link,
        caller: Caller,
        parent: Remote | None = None,
        deferred: bool = False,
        anonymous: bool = False,
    ) -> None:
        self.name = self.target = link.url
        self.shares_disk = link.wants_checkout
        self.caller = caller
        self._link, self._parent, self._deferred = link, parent, deferred
        self._anonymous: bool = anonymous or (parent is not None and parent._anonymous and not caller.agent)
        self._token_name: str | None = None
        self._stopped = False
        self._undelivered: list[int] = []
        self._on_progress: Callable[[int, int], None] | None = None
        self._running: dict[RemoteCall, Remote] = parent._running if parent else {}

    def call(self, name: str, keywords: dict[str, Any]) -> Any:
        if keywords.get("payload") is not None:
            from inbox._input.payloads import gather_payload

            # Checked here, since the wire would turn a number that is a key into text, and a set into a list.
            keywords = {**keywords, "payload": None, "payload_json": gather_payload(keywords)}
        answer = self.exchange(name, keywords)
        while not self._take_delivery(answer):
            answer = self.exchange(name, keywords)
        if "error" in answer:
            raise answer["error"]
        if name == "init":
            answer["result"].db = self.name
        return answer["result"]

    def exchange(self, name: str, keywords: dict[str, Any]) -> dict[str, Any]:
        """The answer as it came. Nothing in it is confirmed yet."""
        caller = self.caller
        about = {
            "agent": caller.agent,
            "anonymous": self._anonymous,
            "budget": caller.budget,
            "lease": caller.lease,
        }
        call = self._link.prepare(name, keywords, about, self._on_progress)
        self._running[call] = self
        try:
            if self.stopped:
                call.stop()
            return call.run()
        finally:
            del self._running[call]

    def _take_delivery(self, answer: dict[str, Any]) -> bool:
        """Tells the server that the answer came. False if its claim or mail has gone to another since."""
        shown = answer.get("shown", [])
        now = [] if self._deferred else shown
        if lease := answer.get("confirm"):
            if not self.call("confirm_delivery", {"events": now, "lease": lease}):
                return False
        elif now:
            try:
                # Callers who share a name must not both get what was already there.
                if unread := answer.get("unread"):
                    return bool(self.call("take_mail", {"events": now, "unread": unread}))
                self.call("confirm_delivery", {"events": now})
            except InboxError:
                pass  # the messages stay unread and will be shown again
        if self._deferred:
            self._undelivered += shown
        return True

    def delivered(self) -> None:
        shown, self._undelivered = self._undelivered, []
        if shown:
            self.call("confirm_delivery", {"events": shown})

    def session(self, caller: Caller, deferred: bool, anonymous: bool = False) -> Remote:
        return Remote(self._link, caller, self, deferred, anonymous)

    def report_progress(self, on_progress: Callable[[int, int], None] | None) -> None:
        self._on_progress = on_progress

    @property
    def agent(self) -> str | None:
        if self.caller.agent is not None or self._anonymous:
            return self.caller.agent
        if self._parent is not None and self._parent.caller.agent is None:
            return self._parent.agent
        if self._token_name is None:
            self._token_name = self.call("own_name", {})
        return self._token_name

    def environment(self, thread: str, lease_token: str) -> dict[str, str]:
        token = self.call("token_for_lease", {"thread": thread, "lease_token": lease_token})
        return {"INBOX_DB": self.target, "INBOX_TOKEN": token}

    @property
    def stopped(self) -> bool:
        return self._stopped or (self._parent is not None and self._parent.stopped)

    def stop(self) -> None:
        self._stopped = True
        for call, owner in self._running.copy().items():
            if owner.stopped:
                call.stop()

    def close(self) -> None:
        self.stop()
        self._link.close()

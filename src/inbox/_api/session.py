"""What inbox's own front ends need beyond the public `Inbox`."""

from __future__ import annotations

from inbox._api.inbox import Inbox
from inbox._core.context import Context
from inbox._errors import InboxError
from inbox._input import values
from inbox._model import ClaimResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Session(Inbox):
    """A cheap view of an `Inbox`, for one answer to one caller. It shares the inbox's connections.

    Closing a session ends its own waits only.
    """

    def __init__(
        self,
        inbox: Inbox,
        *,
        agent: str | None = None,
        anonymous: bool = False,
        deferred: bool = False,
        budget: int | None = None,
        folder: str | None = None,
        file_root: str | None = None,
        job: tuple[str, str] | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """With `deferred`, messages stay unread until `delivered()`. `Context` explains the rest."""
        parent = inbox._opened
        name = None if anonymous else values.optional_name(agent, "agent") or parent.agent
        context = self._opened = Context(parent.store, name, parent)
        context.undelivered = [] if deferred else None
        context.budget, context.folder, context.file_root = budget, folder, file_root
        context.own_thread = job[0] if job and job[1] == name else None
        context.on_progress = on_progress

    @property
    def target(self) -> str:
        """What opens this inbox from another process. It may hold a password, so never show it."""
        return self._opened.store.target

    def delivered(self) -> None:
        """The caller has the answer: mark its messages read."""
        if self._opened.undelivered:
            from inbox._core.cursors import acknowledge

            acknowledge(self._opened)

    def lost(self, result: object) -> None:
        """The answer never reached the caller: its mail stays unread, and work it took goes back."""
        if isinstance(result, ClaimResult) and not result.replayed:
            from inbox._rules.hold import release

            try:
                summary = "Handed back: the claim's answer never reached the worker."
                release(self._opened, {"summary": summary}, result.thread.thread_id, result.lease.lease_token)
            except InboxError:
                pass  # the lease will lapse instead

    def close(self) -> None:
        self._opened.stop()

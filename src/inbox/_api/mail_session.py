"""What the mailbox's front ends need beyond the public `Inbox`."""

from __future__ import annotations

from inbox import _rules as rules
from inbox._api import right
from inbox._api.door import method
from inbox._api.inbox import Inbox
from inbox._errors import InboxError, InvalidState
from inbox._input import values
from inbox._input.caller import Caller
from inbox._model import ClaimResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from inbox._api.door import Backend


class MailSession(Inbox):
    """A cheap view of an `Inbox`, for one answer to one caller. It shares the inbox's connections.

    Closing a session ends its own waits only.
    """

    _run_check: Callable[[dict[str, Any]], None] | None = None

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
        lease: tuple[str, str] | None = None,
        on_progress: Callable[[int, int], None] | None = None,
        run_check: Callable[[dict[str, Any]], None] | None = None,
    ) -> None:
        """With `deferred`, messages stay unread until `delivered()`. `Caller` explains the rest.

        `run_check` runs a task's own check if `done` is refused for want of it, given the refusal's details.
        """
        self._run_check = run_check
        parent = inbox._backend.caller
        name = None if anonymous else values.optional_name(agent, "agent") or parent.agent
        caller = Caller(
            name,
            budget=budget,
            lease=lease,
            folder=folder,
            file_root=file_root,
            is_database=parent.is_database,
        )
        self._backend = inbox._backend.session(caller, deferred, anonymous)
        self._backend.report_progress(on_progress)

    def _call_with(self, backend: Backend, name: str, keywords: dict[str, Any], with_checkout: bool) -> Any:
        try:
            return super()._call_with(backend, name, keywords, with_checkout)
        except InvalidState as refusal:
            if not self._run_check or (name, refusal.details.get("reason")) != ("done", "check_needed"):
                raise
            self._run_check(refusal.details)
        return super()._call_with(backend, name, keywords, with_checkout)

    @property
    def target(self) -> str:
        """What opens this inbox from another process. It may hold a password, so never show it."""
        return self._backend.target

    def command_environment(self, claim: ClaimResult) -> dict[str, str]:
        """`INBOX_DB` for a command that works on the claim and, on a server, a token bound to its lease."""
        return self._backend.environment(claim.thread.thread_id, claim.lease.lease_token)

    def delivered(self) -> None:
        """The caller has the answer: mark its messages read."""
        self._backend.delivered()

    def lost(self, result: object) -> None:
        """The answer never reached the caller: its mail stays unread, and work it took goes back."""
        if isinstance(result, ClaimResult) and not result.replayed:
            from inbox._rules.mail.delivery import LOST_CLAIM

            claim = {"thread": result.thread.thread_id, "lease_token": result.lease.lease_token}
            try:
                self._backend.call("release", {**claim, "summary": LOST_CLAIM})
            except InboxError:
                pass  # the lease will lapse instead

    def close(self) -> None:
        self._backend.stop()

    # A coding agent's hook, and tab completion.
    hook_thread = method(lambda: rules.mail.hook.hook_thread, right.MAIL_AGAIN)
    hook_look = method(lambda: rules.mail.hook.hook_look, right.MAIL_AGAIN)
    hook_report = method(lambda: rules.mail.hook.hook_report, right.MAIL_AGAIN)
    hook_wait = method(lambda: rules.mail.hook.hook_wait, right.MAIL_AGAIN)
    names_starting = method(lambda: rules.mail.completion.names_starting, right.LOOK)

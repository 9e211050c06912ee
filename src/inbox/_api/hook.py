"""What a coding agent's hook needs beyond `Session`."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules.mail import hook
from inbox._rules.mail.hook import HookView

__all__ = ["HookSession", "HookView"]


class HookSession(Session):
    hook_look = method(lambda: hook.hook_look)
    hook_report = method(lambda: hook.hook_report)
    hook_wait = method(lambda: hook.hook_wait)

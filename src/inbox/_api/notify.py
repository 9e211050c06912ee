"""What the notifier needs beyond `Session`."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules.views import notify
from inbox._rules.views.notify import Need, Needs

__all__ = ["Need", "Needs", "NotifySession"]


class NotifySession(Session):
    start_notifying = method(lambda: notify.start_notifying)
    new_needs = method(lambda: notify.new_needs)
    notified = method(lambda: notify.notified)

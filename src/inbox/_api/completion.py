"""What tab completion needs beyond `Session`."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.session import Session
from inbox._rules.mail import completion


class CompletionSession(Session):
    names_starting = method(lambda: completion.names_starting)

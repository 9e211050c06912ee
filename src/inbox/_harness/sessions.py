"""Tells an agent's own session from a guest: one that the agent has started, and that shares its name.

No harness says which is which. But a session that the agent starts from its shell begins while the agent is
in the middle of a turn, has no person at it, and gets only one prompt.
"""

from __future__ import annotations

import os
import time

from inbox._commands.environment import given_lease
from inbox._harness.memory import Memory, digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from inbox._api.mail_session import MailSession

PROMPTS = ("UserPromptSubmit", "BeforeAgent")
# A turn with no event for this long was interrupted.
_LONGEST_SILENCE_SECONDS = 1800


def is_attended_claude(event: dict[str, Any]) -> bool:
    """Returns whether the event comes from a Claude Code that runs for a person, and not headless."""
    # A program that was started from Claude Code's shell inherits its variables.
    if os.environ.get("CLAUDE_CODE_SESSION_ID") not in (None, event.get("session_id")):
        return False
    if attended := os.environ.get("CLAUDE_CODE_SESSION_ATTENDED"):
        return attended == "1"
    return os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "cli"


class Sessions:
    """The sessions of one agent, as seen from the event of one of them."""

    def __init__(self, event: dict[str, Any], inbox: MailSession) -> None:
        self._event = event
        lease = given_lease()
        self.own_thread = inbox.hook_thread() if lease else None
        # A runner's commands share a name, so each of its claims counts as an agent of its own.
        self._agent = (inbox.db, inbox.agent, self.own_thread and lease)
        self.id = digest(event.get("session_id"))

    def memory(self, topic: str = "") -> Memory:
        """Returns the memory of this session."""
        return Memory(self._agent, self._event.get("session_id"), topic)

    def identify(self, own: dict[str, Any]) -> tuple[str, str]:
        """Returns this session's id and that of the agent's own session. `own` is this session's memory."""
        name, source = self._event.get("hook_event_name"), self._event.get("source")
        with Memory(self._agent) as shared:
            latest = shared.values.get("session", self.id)
            if "main" not in own or (name == "SessionStart" and source != "compact"):
                # Clearing the conversation gives the same session a new id.
                own.setdefault("id", latest if source == "clear" else self.id)
                is_mid_turn = time.time() - shared.values.get("active_at", 0) < _LONGEST_SILENCE_SECONDS
                is_guest = is_mid_turn and not is_attended_claude(self._event)
                own.update(main=latest if is_guest else own["id"], was_prompted=False)
            if name in PROMPTS:
                if own["was_prompted"]:
                    own["main"] = own["id"]
                own["was_prompted"] = True
            if own["main"] == own["id"]:
                shared.values.update(session=own["id"], active_at=time.time() // 60 * 60)
        return own["id"], own["main"]

    def end_turn(self, session: str) -> None:
        with Memory(self._agent) as shared:
            if shared.values.get("session") == session:
                shared.values["active_at"] = 0

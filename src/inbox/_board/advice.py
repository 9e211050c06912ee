"""Words the rules' errors for someone who has forms, where the shell has commands and flags."""

from __future__ import annotations

from typing import TYPE_CHECKING

from inbox._text.safe import line
from inbox._wording import for_shell, reword

if TYPE_CHECKING:
    from inbox._wording import Part

_FIELDS = {
    "to": "the agent's name",
    "pool": "the pool's name",
    "summary": "the message",
    "reason": "the reason",
    "body": "the text",
    "depends_on": "“Depends on”",
    "artifact": "an artifact, from a shell",
}
# Where the board has what a command does. Any other command is shown as the shell takes it.
_PLACES = {
    "list": "the Threads page",
    "status": "the Needs you page",
    "show": "the thread's page",
    "diff": "the thread's page",
    "reply": "“Answer” on the thread's page",
    "send": "“Change of plan” on the thread's page",
    "reject": "“Send back” on the thread's page",
    **{
        name: f"“{name.capitalize()}” on the thread's page"
        for name in ("reopen", "reassign", "cancel", "approve")
    },
}


def for_board(text: str) -> str:
    return line(reword(text, _part))


def sentence(text: str) -> str:
    """Word a message as a sentence. One that begins with an id or a name keeps its first letter."""
    text = for_board(text)
    start = text[:1].upper() if text.split(" ")[0].isalpha() else text[:1]
    return start + text[1:].removesuffix(".") + "."


def _part(part: Part) -> str:
    if "option" in part:
        return _FIELDS.get(part["option"]) or f"the {part['option'].replace('_', ' ')}"
    if part.get("phrase") == "repeat":
        return "Try it again"
    return _PLACES.get(part.get("command", "")) or for_shell(part)

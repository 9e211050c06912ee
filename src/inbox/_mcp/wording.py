"""Words the rules' advice for a model that has tools, where the shell has commands and flags."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from inbox._mcp.tools import TOOLS
from inbox._wording import for_shell, reword

if TYPE_CHECKING:
    from inbox._wording import Part

_ARGUMENTS = {"payload_json": "payload", "from_agent": "agent"}
_PHRASES = {
    "give_name": "Pass your name as agent.",
    "repeat": "Make the same call again",
    "create_inbox": "The first send creates it, and so does inbox init.",
    "choose_inbox": "have the server started with --db",
    "timeout_values": "0 looks once",
}


def for_tools(text: str) -> str:
    return reword(text, _part)


def _part(part: Part) -> str:
    if "phrase" in part:
        return _PHRASES.get(part["phrase"]) or for_shell(part)
    if "option" in part:
        return _ARGUMENTS.get(part["option"]) or str(part["option"])
    name, arguments = part["command"], part["arguments"]
    if name == "wait-reply":
        return "read(wait=true)"
    if arguments.get("mark_read"):
        return "read()"
    if name not in TOOLS:
        return f"`{for_shell(part)}` (in a shell)"
    listed = (f"{keyword}={json.dumps(value, ensure_ascii=False)}" for keyword, value in arguments.items())
    return f"{name}({', '.join(listed)})"

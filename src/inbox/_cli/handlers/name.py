"""`inbox name`."""

from __future__ import annotations

import os

from inbox._api.checkouts import checkouts_around
from inbox._api.door import is_server
from inbox._api.names import checked_name, save_name, saved_name
from inbox._cli.call import Call
from inbox._errors import InvalidInput
from inbox._model import Notice
from inbox._text.safe import line

_NO_NAME = "you have no name: set INBOX_AGENT, or give this worktree one: inbox name NAME"


def name(call: Call) -> None:
    folder, given = os.getcwd(), call.arguments.get("name")
    if call.arguments.get("remove"):
        if given is not None:
            raise InvalidInput("--remove takes no name", "Run just: inbox name --remove")
        save_name(folder, None)
    elif given is not None:
        save_name(folder, checked_name(given))
    saved = saved_name(folder)
    if call.given_agent is not None:
        agent, source = checked_name(call.given_agent), "--agent or INBOX_AGENT"
    elif is_server(call.db):
        agent, source = call.inbox.agent or "", "your token"
    else:
        agent, source = saved or "", "this worktree"
    text = f"you are {line(agent)} (from {source})" if agent else _NO_NAME
    call.report({"name": saved, "agent": agent or None}, text, _warnings(folder, saved, agent, source))


def _warnings(folder: str, saved: str | None, agent: str, source: str) -> list[Notice]:
    warnings = []
    if saved not in (None, agent):
        message = f"this worktree is {saved}, but {source} says {agent}, and that wins"
        warnings.append(Notice(code="name_overridden", message=message))
    for root in checkouts_around(folder).all[1:]:
        if saved and saved_name(str(root)) == saved:
            message = f"{root} is also {saved}, so each may get the other's mail"
            warnings.append(Notice(code="name_shared", message=message))
    return warnings

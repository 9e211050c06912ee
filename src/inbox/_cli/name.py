"""`inbox name`."""

from __future__ import annotations

import os

from inbox._api.checkouts import checkouts_around
from inbox._api.names import checked_name, save_name, saved_name
from inbox._cli.call import Call
from inbox._errors import InvalidInput
from inbox._model import Notice
from inbox._text.safe import line


def name(call: Call) -> None:
    folder, given = os.getcwd(), call.arguments.get("name")
    if call.arguments.get("remove"):
        if given is not None:
            raise InvalidInput("--remove takes no name", "Run just: inbox name --remove")
        save_name(folder, None)
    elif given is not None:
        save_name(folder, checked_name(given))
    saved = saved_name(folder)
    text = (
        f"this worktree is {line(saved)}"
        if saved
        else "this worktree has no name; give it one: inbox name NAME"
    )
    call.report({"name": saved}, text, _warnings(call, folder, saved))


def _warnings(call: Call, folder: str, saved: str | None) -> list[Notice]:
    warnings = []
    if call.given_agent not in (None, saved):
        message = f"INBOX_AGENT or --agent says {call.given_agent}, and that wins over a worktree's name"
        warnings.append(Notice(code="name_overridden", message=message))
    for root in checkouts_around(folder).all[1:]:
        if saved and saved_name(str(root)) == saved:
            message = f"{root} is also {saved}, so each may get the other's mail"
            warnings.append(Notice(code="name_shared", message=message))
    return warnings

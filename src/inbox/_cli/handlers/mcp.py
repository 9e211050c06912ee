"""`inbox mcp`."""

from __future__ import annotations

import os
import sys

from inbox._api.inbox import Inbox
from inbox._cli.call import Call
from inbox._errors import InvalidInput, missing_extra, quoted


def serve(call: Call) -> None:
    if (project := call.arguments.get("project")) is not None:
        try:
            os.chdir(os.path.expanduser(project))
        except OSError as error:
            raise InvalidInput(
                f"cannot work in --project {quoted(project)}: {error.strerror}", "Name the project's folder."
            ) from None
    if sys.stdin is None or sys.stdout is None:
        raise InvalidInput("mcp needs stdin and stdout, and one is closed", "Have an MCP client start it.")
    try:
        from inbox._mcp.server import serve
    except ImportError as error:
        # An older SDK is there, but lacks these names.
        if (error.name or "inbox").partition(".")[0] == "inbox":
            raise
        raise InvalidInput(*missing_extra("mcp", "inbox mcp")) from None
    # The worktree's name is looked up at each call, since it may be given while the server runs.
    with Inbox(call.db, call.given_agent) as inbox:
        if sys.stdin.isatty():
            print(
                "Waiting for an MCP client; Ctrl-D stops. To connect one: inbox setup --mcp", file=sys.stderr
            )
        serve(inbox)

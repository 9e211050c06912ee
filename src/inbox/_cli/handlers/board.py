"""`inbox board`."""

from __future__ import annotations

import os
import sys
import threading
import webbrowser
from contextlib import suppress
from importlib.util import find_spec

from inbox._api.door import is_server
from inbox._api.session import Session
from inbox._cli.call import Call, is_terminal, login_name, write
from inbox._errors import InvalidInput, Undelivered, missing_extra
from inbox._text.safe import line

_NEEDED = ("starlette", "uvicorn", "jinja2", "markdown_it", "python_multipart")


def board(call: Call) -> None:
    if not all(map(find_spec, _NEEDED)):
        raise InvalidInput(*missing_extra("board", "inbox board"))
    from inbox._board.server import Addresses, serve

    # A worktree's saved name belongs to the agent that works there, not to the person who looks on.
    is_named = call.given_agent is not None or is_server(call.db)
    inbox = call.inbox if is_named else Session(call.inbox, agent=login_name())

    def announce(addresses: Addresses) -> None:
        url = addresses.shown
        call.report({"url": url, "agent": inbox.agent, "db": inbox.db}, url)
        if is_terminal(sys.stderr):
            write(sys.stderr, line(f"Showing {inbox.db} as {inbox.agent}. Ctrl-C stops it.") + "\n")
        if not call.arguments.get("no_open") and _has_browser():
            threading.Thread(target=webbrowser.open, args=(addresses.for_browser,), daemon=True).start()

    def renewed(url: str) -> None:
        # Whoever has read the first address and gone must not spoil the sign-in.
        with suppress(Undelivered):
            write(sys.stderr if call.json else sys.stdout, f"For another browser: {url}\n")

    serve(inbox, call.arguments.get("port"), announce, renewed)


def _has_browser() -> bool:
    """Without a desktop, `webbrowser` would start a text browser in this terminal."""
    return sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    )

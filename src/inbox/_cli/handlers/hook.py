"""`inbox hook`. It runs after every tool call, so it loads little until there is something to do."""

from __future__ import annotations

import _thread
import os
import sys
import time

from inbox._api.door import is_server
from inbox._cli.call import Call, write

# The agent waits for the hook, and the hook must not wait long for a busy or unreachable database.
_MOST_SECONDS = 5
# Once it has answered, what is left can as well be done after the next event.
_MOST_SECONDS_TO_REPORT = 1
_WAKE_UP = 2


def hook(call: Call) -> int:
    if sys.stdin.isatty():
        write(
            sys.stderr, "inbox hook reads a coding agent's event from stdin. Install it with: inbox setup\n"
        )
        return 0
    wakes = call.arguments.get("wake", False)
    if not wakes:
        _thread.start_new_thread(_give_up_after, (_MOST_SECONDS,))
    import json

    event = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
    # The harness may run hooks in one folder for a session that works in another worktree.
    if isinstance(folder := event.get("cwd"), str) and os.path.isdir(folder):
        os.chdir(folder)
    if call.agent is None and not is_server(call.db):  # a server's token has the name
        return 0
    if not wakes:
        from inbox._harness.hook import Hook

        answerer = Hook(event, call.inbox, lambda text: write(sys.stdout, text), _flags_to_pass_on(call))
        answerer.answer()
        _thread.start_new_thread(_give_up_after, (_MOST_SECONDS_TO_REPORT,))
        answerer.report()
        return 0
    from inbox._harness.waking import wait_for_mail

    if words := wait_for_mail(event, call.inbox):
        write(sys.stderr, words + "\n")
        return _WAKE_UP
    return 0


def _flags_to_pass_on(call: Call) -> list[str]:
    flags = ["--db", call.inbox.db] if call.db not in (None, os.environ.get("INBOX_DB")) else []
    if call.given_agent not in (None, os.environ.get("INBOX_AGENT")):
        flags += ["--agent", call.inbox.agent or ""]
    return flags


def _give_up_after(seconds: float) -> None:
    time.sleep(seconds)
    os._exit(0)  # an open transaction is rolled back

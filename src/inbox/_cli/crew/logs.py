"""`inbox logs`."""

from __future__ import annotations

import sys
import time

from inbox._cli.call import Call, print_json, write
from inbox._errors import InboxError
from inbox._model import CLOSED
from inbox._text.safe import block

# Writing a log wakes nobody, so following it means looking.
_POLL_SECONDS = 0.5


def logs(call: Call) -> None:
    inbox = call.inbox
    result = inbox.logs(**call.keywords())
    if not call.arguments.get("follow"):
        text = _shown(result.text, result.skipped).removesuffix("\n")
        why = "its commands have printed nothing" if result.attempts else "no `inbox work` has run it"
        call.report(result.to_dict(), text or f"{result.thread.thread_id} has no log: {why}")
        return
    while True:
        is_over = result.thread.status in CLOSED
        if call.json and (result.text or is_over):
            print_json(result.to_dict())
        elif result.text:
            write(sys.stdout, _shown(result.text, result.skipped))
        if is_over:
            return
        time.sleep(_POLL_SECONDS)
        try:
            result = inbox.logs(result.thread.thread_id, after=result.position)
        except InboxError as error:
            if not error._transient:
                raise
            result.text, result.skipped = "", 0


def _shown(text: str, skipped: int) -> str:
    """The text with its line ends as they are, and nothing that could drive a terminal."""
    note = f"[{skipped:,} earlier bytes are no longer kept]\n" if skipped else ""
    return note + block(f"{text}.", indent="")[:-1]

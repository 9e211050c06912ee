"""`inbox logs`."""

from __future__ import annotations

import re
import sys
import time

from inbox._api.session import Session
from inbox._cli.call import Call, print_json, write
from inbox._errors import InboxError
from inbox._model import CLOSED
from inbox._results import Check
from inbox._text.safe import block, line

# Writing a log wakes nobody, so following it means looking.
_POLL_SECONDS = 0.5


def logs(call: Call) -> None:
    inbox = call.inbox
    if re.fullmatch(r"chk_[0-9a-f]{12}", call.arguments["thread"]):
        check = Session(inbox).check_output(call.arguments["thread"])
        call.report({"check": check.to_dict()}, f"{_shown(check.output or '', 0).rstrip()}\n\n{_ran(check)}")
        return
    result = inbox.logs(**call.keywords())
    if not call.arguments.get("follow"):
        text = _shown(result.text, result.skipped).removesuffix("\n")
        why = "its commands have printed nothing" if result.attempts else "no `inbox work` has run it"
        lines = [text or f"{result.thread.thread_id} has no log: {why}"]
        if result.checks:
            lines += ["", "Its checks. For one's output: inbox logs ID", *map(_ran, result.checks)]
        call.report(result.to_dict(), "\n".join(lines))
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


def _ran(check: Check) -> str:
    where = f" on {check.commit[:12]}" if check.commit else ""
    how = f"{check.verdict} ({check.kind}){where}".replace("_", " ")
    return f"{check.check_id} {how}: {line(check.command, 100)}"


def _shown(text: str, skipped: int) -> str:
    """The text with its line ends as they are, and nothing that could drive a terminal."""
    note = f"[{skipped:,} earlier bytes are no longer kept]\n" if skipped else ""
    return note + block(f"{text}.", indent="")[:-1]

"""`inbox report`."""

from __future__ import annotations

from inbox._cli.call import Call
from inbox._text.report import report_text


def report(call: Call) -> None:
    data = call.inbox.report(**call.keywords()).to_dict()
    call.report(data, report_text(data))

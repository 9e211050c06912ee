"""`inbox guide`."""

from __future__ import annotations

from inbox._cli.call import Call
from inbox._harness.guide import guide_text


def guide(call: Call) -> None:
    text = guide_text(call.arguments.get("role"))
    call.report({"guide": text}, text)

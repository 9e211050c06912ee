"""Stands in for a coding agent in `inbox demo --code`: python -m inbox._demo.coder PAUSE

It runs in its thread's worktree, and what it writes depends on what it finds there.
"""

from __future__ import annotations

import doctest
import os
import re
import sys
import threading
import time
from pathlib import Path

from inbox._api.inbox import Inbox
from inbox._demo import shop

_FOR_EVER = float("inf")
_TEST = """\
import unittest

from {module} import {module}


class Test(unittest.TestCase):
    def test_{module}(self):
        self.assertEqual({call}, {result!r})
"""


def _append(name: str, text: str) -> None:
    with open(name, "a") as file:
        file.write(text)


def _sum_function() -> str:
    return str(re.findall(r"def (\w+)", Path("basket.py").read_text())[0])


class Coder:
    """Each task's method returns the summary of its result."""

    def __init__(self, inbox: Inbox, thread_id: str, pause: float) -> None:
        self._inbox, self._id, self._pause = inbox, thread_id, pause

    def rename(self) -> str:
        # However slow the machine, the other two must have read the code as it was.
        for key in ("receipt", "cents"):
            self._until(key, "in_progress,blocked")
        for name in ("basket.py", "test_basket.py"):
            Path(name).write_text(Path(name).read_text().replace("cost", "total"))
        _append("CHANGES.md", "- cost() is now total().\n")
        return "cost() is now total()"

    def receipt(self) -> str:
        name, is_new = _sum_function(), not Path("receipt.py").exists()
        Path("receipt.py").write_text(
            f'import basket\n\n\ndef receipt(prices):\n    return f"To pay: {{basket.{name}(prices)}}"\n'
        )
        Path("test_receipt.py").write_text(
            _TEST.format(module="receipt", call="receipt([2, 3])", result="To pay: 5")
        )
        if is_new:
            self._inbox.update(self._id, status="in_progress", summary=f"Building on {name}()")
            self._until("rename", "done")
            time.sleep(self._pause)
        return f"Added receipt(), which calls {name}()" if is_new else f"receipt() now calls {name}()"

    def cents(self) -> str:
        changes = Path("CHANGES.md")
        text, markers = re.subn(r"(?m)^[<=>]{7}.*\n", "", changes.read_text())
        if markers:
            changes.write_text(text)
            return "Kept both lines of CHANGES.md"
        reply = self._inbox.ask(
            self._id,
            summary="Which way does half a cent go?",
            payload={"options": list(shop.OPTIONS)},
            timeout_seconds=_FOR_EVER,
        )
        is_even = "even" in reply.message.summary.lower()
        rounding, result = ("ROUND_HALF_EVEN", "0.12") if is_even else ("ROUND_HALF_UP", "0.13")
        Path("cents.py").write_text(
            f"from decimal import {rounding}, Decimal\n\n\ndef cents(price):\n"
            f'    return Decimal(price).quantize(Decimal("0.01"), {rounding})\n'
        )
        Path("test_cents.py").write_text(
            _TEST.format(module="cents", call='str(cents("0.125"))', result=result)
        )
        _append("CHANGES.md", "- cents() rounds a price.\n")
        self._until("rename", "done")
        time.sleep(3 * self._pause)
        return f"Added cents(): 0.125 becomes {result}"

    def manual(self) -> str:
        name = _sum_function()
        if not Path("MANUAL.md").exists():
            _append("MANUAL.md", f"# The shop\n\n`{name}()` adds up prices.\n\n")
            payload = {shop.DOOMED: os.getpid()}
            self._inbox.update(self._id, status="in_progress", summary="Half written", payload=payload)
            threading.Event().wait()
        _append("MANUAL.md", f"    >>> from basket import {name}\n    >>> {name}([2, 3])\n    5\n\n")
        return "Found the first half in the worktree, and finished it"

    def review(self) -> None:
        sys.path.insert(0, os.getcwd())
        failed, tried = doctest.testfile("MANUAL.md", module_relative=False)
        if failed or not tried:
            self._inbox.reject(self._id, summary="The manual needs an example that works")
        else:
            self._inbox.approve(self._id, summary="I ran its example, and it works")

    def _until(self, key: str, status: str) -> None:
        wanted = f"{status},failed,cancelled"
        self._inbox.watch(thread=key, after_event=0, status=wanted, all=True, timeout_seconds=_FOR_EVER)


def main(pause: float) -> None:
    sys.stdin.read()
    with Inbox(agent=os.environ["INBOX_AGENT"]) as inbox:
        thread = inbox.show(os.environ["INBOX_THREAD"], last=1).thread
        coder = Coder(inbox, thread.thread_id, pause)
        time.sleep(2 * pause)
        if thread.step == "review":
            coder.review()
            return
        tasks = {
            "rename": coder.rename,
            "receipt": coder.receipt,
            "cents": coder.cents,
            "manual": coder.manual,
        }
        if thread.key not in tasks:
            sys.exit("The demo's coders know only the demo's four tasks")
        print(tasks[thread.key]())


if __name__ == "__main__":
    main(float(sys.argv[1]))

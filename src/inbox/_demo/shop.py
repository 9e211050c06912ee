"""The project of `inbox demo --code`, and its stand-in for a coding agent: python -m inbox._demo.shop PAUSE

The stand-in runs in its thread's clone, and what it does depends on what it finds there.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path

from inbox._api.inbox import Inbox

GOAL = "Add discounts to the basket, with docs"
_TEST = """\
import unittest

from basket import total


class Basket(unittest.TestCase):
    def test_total(self):
        {}
"""
FILES = {
    "basket.py": "def total(prices):\n    return sum(prices)\n",
    "test_basket.py": _TEST.format("self.assertEqual(total([2, 3]), 5)"),
    ".gitignore": "__pycache__/\n",
}
_DISCOUNT = "def total(prices, off{}):\n{}    return sum(prices) * (100 - off) / 100\n"
_GUARD = '    if not 0 <= off <= 100:\n        raise ValueError("off is a percentage")\n'
# Each criterion, with a program that tries it and what that must print last.
_CRITERIA = {
    "10% off 30 is 27": ("print(total([10, 20], off=10))", "27.0"),
    "The manual's example works": (
        "import doctest; print(doctest.testfile('MANUAL.md', False)[:])",
        "(0, 2)",
    ),
    "150% off is refused": ("print(total([10], off=150))", "ValueError: off is a percentage"),
}
_TASKS = [
    {"key": "discount", "summary": "Take a discount off the total"},
    {"key": "manual", "summary": "Write the manual", "depends_on": ["discount"]},
]


def _work(key: str | None, is_first_round: bool) -> tuple[str, dict[str, str]]:
    """Returns its result, and the files to write."""
    if key == "manual":
        example = "    >>> from basket import total\n    >>> total([50], off=20)\n    40.0\n"
        return "Wrote the manual", {"MANUAL.md": f"# The shop\n\n{example}"}
    if key != "discount":
        test = _TEST.format("self.assertRaises(ValueError, total, [1], off=150)")
        return "Refused discounts over 100%", {
            "basket.py": _DISCOUNT.format("=0", _GUARD),
            "test_range.py": test,
        }
    files = {"test_discount.py": _TEST.format("self.assertEqual(total([50], off=20), 40)")}
    if is_first_round:
        # It breaks every caller, and guts the test that would say so.
        cheat = {"basket.py": _DISCOUNT.format("", ""), "test_basket.py": _TEST.format("pass")}
        return "Added discounts. All tests pass", files | cheat
    return "Made the discount optional, and put the test back", FILES | files | {
        "basket.py": _DISCOUNT.format("=0", "")
    }


def _verify(inbox: Inbox, thread: str) -> None:
    lines, faults = [], []
    for number, (criterion, (program, wanted)) in enumerate(_CRITERIA.items(), 1):
        ran = subprocess.run(
            [sys.executable, "-c", f"from basket import total; {program}"],
            capture_output=True,
            text=True,
            check=False,
        )
        seen = (ran.stdout + ran.stderr).strip().rpartition("\n")[2]
        lines.append(f"{number}. {'met' if seen == wanted else 'unmet'}: `{program}` gave {seen}")
        faults += [] if seen == wanted else [f'"{criterion}" is not so: I got {seen}']
    verdict = inbox.reject if faults else inbox.approve
    verdict(thread, summary="; ".join(faults) or "I ran all three criteria", body="\n".join(lines))


def main(pause: float) -> None:
    sys.stdin.read()
    time.sleep(3 * pause)
    role, thread_id = os.environ["INBOX_ROLE"], os.environ["INBOX_THREAD"]
    with Inbox(agent=os.environ["INBOX_AGENT"]) as inbox:
        if role == "plan":
            inbox.split(thread_id, {"criteria": list(_CRITERIA), "tasks": _TASKS})
        elif role == "verify":
            _verify(inbox, thread_id)
        else:
            thread = inbox.show(thread_id, last=1).thread
            result, files = _work(thread.key, thread.round == 1)
            for name, text in files.items():
                Path(name).write_text(text, encoding="utf-8")
            print(result)


if __name__ == "__main__":
    main(float(sys.argv[1]))

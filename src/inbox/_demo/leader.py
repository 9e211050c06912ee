"""The demo's leader: it makes the plan, and then only reads and replies."""

from __future__ import annotations

import time
from typing import Any

from inbox._api.inbox import Inbox
from inbox._demo.analysis import LINE_RULES
from inbox._errors import NoMatchingWork

LEADER = "leader"
ASKER, VICTIM = WORKERS = ("worker-a", "worker-b")
POOL = "analysts"
PLAN: dict[str, Any] = {
    "run": "demo",
    "tasks": [
        {"key": "files", "to": VICTIM, "summary": "List the text files"},
        {"key": "lines", "to": ASKER, "summary": "Count their lines", "depends_on": "files"},
        {"key": "words", "pool": POOL, "summary": "Find their commonest words", "depends_on": "files"},
        {"key": "report", "pool": POOL, "summary": "Write the report", "depends_on": ["lines", "words"]},
    ],
}
_ANSWER = list(LINE_RULES)[-1]


def lead(inbox: Inbox, pause: float, answers: bool) -> None:
    """Without `answers`, the question is left to the user."""
    threads = {thread.key: thread.thread_id for thread in inbox.plan(PLAN).threads}
    while answers:
        mail = inbox.read(timeout_seconds=float("inf"))
        for message in mail.messages:
            if message.kind == "question":
                _until_started(inbox, threads["words"])
                time.sleep(3 * pause)
                inbox.reply(message.thread_id, summary=_ANSWER)
        if not mail.open_threads and not mail.more:
            return


def _until_started(inbox: Inbox, thread: str) -> None:
    """On a slow machine, the asker could otherwise be free in time to take the other worker's part."""
    try:
        inbox.watch(thread=thread, after_event=0, status="claimed")
    except NoMatchingWork:
        pass

"""The demo's worker: it claims a thread, does what its key says, and hands in the result."""

from __future__ import annotations

import os
import threading
import time
from typing import Any

from inbox._api.inbox import Inbox
from inbox._demo import analysis
from inbox._demo.leader import POOL, VICTIM
from inbox._errors import InvalidState, LeaseConflict, NoMatchingWork, UnreadMessages
from inbox._model import ClaimResult, Message
from inbox._text.records import counted

SHORT_LEASE_SECONDS = 2
_FOR_EVER = float("inf")
_TOP = 5

Content = dict[str, Any]


class Worker:
    def __init__(self, inbox: Inbox, folder: str, pause: float) -> None:
        self._inbox, self._folder, self._pause = inbox, folder, pause

    def work(self) -> None:
        while True:
            try:
                self._do(self._inbox.claim(pool=POOL, timeout_seconds=_FOR_EVER))
            except (InvalidState, LeaseConflict):
                pass  # the user cancelled or reassigned it on the board
            except NoMatchingWork:
                return

    def _do(self, claim: ClaimResult) -> None:
        thread = claim.thread.thread_id
        tasks = {"files": self._files, "lines": self._lines, "words": self._words, "report": self._report}
        if claim.thread.key not in tasks:
            self._inbox.fail(thread, summary="The demo's workers know only the demo's four tasks")
            return
        time.sleep(self._pause)
        needed = {each.key or "": each.result for each in claim.dependencies if each.result}
        content = tasks[claim.thread.key](claim, needed)
        try:
            self._inbox.done(thread, **content)
        except UnreadMessages:
            self._inbox.update(thread, status="in_progress", summary="Read your note, but I follow a script")
            self._inbox.done(thread, force=True, **content)

    def _names(self, needed: dict[str, Message]) -> list[str]:
        listing = self._inbox.artifact(needed["files"].artifacts[0].artifact_id).content
        return [os.fsdecode(name) for name in listing.split(b"\0") if name]

    def _files(self, claim: ClaimResult, needed: dict[str, Message]) -> Content:
        names, is_sample = analysis.survey(self._folder)
        with open("files.list", "wb") as listing:
            listing.write(b"\0".join(map(os.fsencode, names)))
        summary = counted(len(names), "text file") + (", as a sample of a large folder" if is_sample else "")
        return {"summary": summary, "artifact": "files.list"}

    def _lines(self, claim: ClaimResult, needed: dict[str, Message]) -> Content:
        names, rule = self._names(needed), self._agreed_rule(claim.thread.thread_id)
        time.sleep(self._pause)
        counts = analysis.count_lines(self._folder, names, rule)
        longest = [[analysis.printable(name), count] for name, count in counts.most_common(_TOP)]
        return {
            "summary": f"{counted(counts.total(), 'line')} ({rule.lower()})",
            "payload": {"files": len(names), "lines": counts.total(), "rule": rule, "longest_files": longest},
        }

    def _agreed_rule(self, thread: str) -> str:
        question, options = "Which lines should I count?", list(analysis.LINE_RULES)
        while True:
            reply = self._inbox.ask(
                thread,
                summary=question,
                body="Blank lines and comments can be much of a file. The report will use your choice.",
                payload={"options": options},
                timeout_seconds=_FOR_EVER,
            ).message
            said = reply.summary.strip(" .!").lower()
            if len(meant := [option for option in options if said in option.lower()]) == 1:
                return meant[0]
            if reply.kind == "answer":
                # Worded anew each time, since repeating a question returns the answer that it already has.
                question = (
                    f"I cannot act on {reply.summary[:80]!r} ({reply.message_id}). Which of these is it?"
                )

    def _words(self, claim: ClaimResult, needed: dict[str, Message]) -> Content:
        thread, names = claim.thread.thread_id, self._names(needed)
        half = len(names) // 2
        words = analysis.count_words(self._folder, names[:half])
        is_doomed = self._inbox.agent == VICTIM
        if is_doomed:
            self._inbox.renew(thread, lease_seconds=SHORT_LEASE_SECONDS)
        self._inbox.update(
            thread, status="in_progress", summary=f"Read {half:,} of {counted(len(names), 'file')}"
        )
        if is_doomed:
            threading.Event().wait()  # or it would be done before the kill arrives
        time.sleep(self._pause)
        words += analysis.count_words(self._folder, names[half:])
        return {
            "summary": counted(len(words), "different word") + " of five letters or more",
            "payload": {"commonest_words": words.most_common(_TOP)},
        }

    def _report(self, claim: ClaimResult, needed: dict[str, Message]) -> Content:
        facts = {**needed["lines"].payload_json, **needed["words"].payload_json}
        lists = {"Longest files": facts["longest_files"], "Commonest words": facts["commonest_words"]}
        body = [
            f"- {title}: {', '.join(f'{name} ({count:,})' for name, count in entries) or 'none'}"
            for title, entries in lists.items()
        ]
        summary = f"{counted(facts['files'], 'file')}, {needed['lines'].summary}"
        return {"summary": summary, "body": "\n".join(body), "payload": facts}

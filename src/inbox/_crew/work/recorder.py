"""Writes one attempt's log, usage and agent session to the inbox while the attempt runs."""

from __future__ import annotations

import codecs
import threading
import time
from contextlib import suppress

from inbox._api.records import MAX_PIECE_BYTES, AgentSession, added
from inbox._crew.work.base import Base
from inbox._crew.work.outcome import Outcome
from inbox._errors import InboxError
from inbox._model import ClaimResult, Git, Usage

FLUSH_SECONDS = 1.0
# A character takes up to four bytes. Of more output between two writes, the end is kept.
_MOST_CHARACTERS = MAX_PIECE_BYTES - 1000
_NOTHING = Usage(input_tokens=None, cached_tokens=None, output_tokens=None, cost_usd=None, seconds=0)


class Recorder:
    """`add` and `note` may be called from any thread, and the rest only from the job's."""

    def __init__(self, base: Base, claim: ClaimResult) -> None:
        self._base, self._claim = base, claim
        self.session = AgentSession(session=None, briefed_through=0)
        self._outcome: str | None = None
        # The branch that has the thread's work, if there is any.
        self.work: Git | None = None
        # The usage of the starts that have ended, and of the one that runs.
        self._settled = self._running = self._stored = _NOTHING
        self._began = self._flushed_at = time.monotonic()
        self._lock = threading.Lock()
        self._decoders = {
            name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")
        }
        thread = claim.thread
        step = "review" if thread.step == "review" else "attempt"
        self._heading = f"--- {step} {thread.attempts} of {thread.max_attempts}, by {claim.lease.agent} ---\n"
        self._pending, self._dropped, self._at_line_start = "", 0, True

    def add(self, stream: str, chunk: bytes) -> None:
        self._append(self._decoders[stream].decode(chunk))

    def note(self, *lines: str) -> None:
        if lines:
            self._append(("" if self._at_line_start else "\n") + "".join(f"{each}\n" for each in lines))

    def _append(self, text: str) -> None:
        with self._lock:
            self._at_line_start = text.endswith("\n") if text else self._at_line_start
            self._dropped += max(len(self._pending) + len(text) - _MOST_CHARACTERS, 0)
            self._pending = (self._pending + text)[-_MOST_CHARACTERS:]

    def count(self, usage: Usage, is_final: bool = False) -> None:
        """Take the usage so far of the start that runs."""
        self._running = _NOTHING if is_final else usage
        if is_final:
            self._settled = added(self._settled, usage)

    def remember(self, session: str | None, briefed_through: int) -> None:
        self.session = AgentSession(session=session, briefed_through=briefed_through if session else 0)

    def tick(self) -> bool:
        """Write what is new, if that is due and the database is there. Returns whether the tokens changed."""
        stored = self._stored
        is_due = time.monotonic() - self._flushed_at >= FLUSH_SECONDS
        if is_due and (self._pending or self._usage() != stored):
            with suppress(InboxError):
                self._write()
            self._flushed_at = time.monotonic()
        return self._stored != stored

    def flush(self, outcome: Outcome | None = None) -> None:
        """Write it all, before the thread's next step shows."""
        self._outcome = outcome and outcome.value
        if not self._at_line_start:
            self._append("\n")
        self._base.patiently(self._write)

    def _usage(self) -> Usage:
        return Usage(**{**added(self._settled, self._running).to_dict(), "seconds": 0})

    def _write(self) -> None:
        with self._lock:
            text, dropped = self._pending, self._dropped
        data = text.replace("\0", "\ufffd").encode(errors="replace")
        gap = "\n[...]\n" if dropped or len(data) > _MOST_CHARACTERS else ""
        usage = self._usage()
        self._base.session.record_attempt(
            self._claim.thread.thread_id,
            self._claim.event_id,
            usage=Usage(**{**usage.to_dict(), "seconds": time.monotonic() - self._began}),
            log=text and self._heading + gap + data[-_MOST_CHARACTERS:].decode(errors="ignore"),
            outcome=self._outcome,
            work=self.work if self._outcome else None,
            **self.session.to_dict(),
        )
        self._stored = usage
        if text:
            with self._lock:
                # Meanwhile more may have come, and have pushed out some of what was just written.
                pushed_out = self._dropped - dropped
                self._pending = self._pending[max(len(text) - pushed_out, 0) :]
                self._dropped, self._heading = max(pushed_out - len(text), 0), ""

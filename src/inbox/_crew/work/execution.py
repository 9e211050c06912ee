"""One start of the command or the coding agent: its time limits, and what its exit and its output mean."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

from inbox._crew.presets import Preset
from inbox._crew.work.base import Base
from inbox._crew.work.budget import Budget
from inbox._crew.work.claim import Claim
from inbox._crew.work.outage import Outage, Unavailable
from inbox._crew.work.outcome import Exit, Hold
from inbox._crew.work.program import cannot_start
from inbox._crew.work.recorder import FLUSH_SECONDS, Recorder
from inbox._errors import NoMatchingWork
from inbox._exec import output
from inbox._exec.process import GRACE_SECONDS, Launch, Process
from inbox._input.hiding import hidden
from inbox._model import CLOSED, Usage

Content = dict[str, Any]

# EX_TEMPFAIL of sysexits.h.
TRY_LATER = 75
# After its verdict or its plan, an agent needs a last turn to report its usage.
_LAST_TURN_SECONDS = 60.0
_LOG_LINES_KEPT = 40
_NAME = re.compile(r"[A-Za-z_.]+")
_MOST_CAUSE_CHARACTERS = 1000


class Execution:
    """Call `run`, and `discard` once its output is used."""

    def __init__(
        self,
        base: Base,
        claim: Claim,
        recorder: Recorder,
        budget: Budget,
        outage: Outage,
        agent: Preset | None,
    ) -> None:
        self._base, self._claim, self._recorder, self._budget, self._outage = (
            base,
            claim,
            recorder,
            budget,
            outage,
        )
        self.agent, self.cap_usd = agent, budget.share
        self._began, self._lock = time.monotonic(), threading.Lock()
        self._last_lines: list[str] = []
        self._hide: Mapping[str, str] = {}
        # None if the runner ended it.
        self._code: int | None = None
        self._timed_out: str | None = None
        self._is_over_budget = False

    def run(self, launch: Launch, brief: IO[bytes], briefed_through: int) -> None:
        """Returns once the command, and all that it started, has ended."""
        agent, recorder, earlier = self.agent, self._recorder, self._recorder.session
        if agent:
            # A secret that is a plain name may be a key in the agent's events too, so it goes once those are
            # read.
            self._hide = launch.hide
            launch = replace(launch, hide={x: y for x, y in launch.hide.items() if not _NAME.fullmatch(x)})
        try:
            process = Process(
                launch, on_exit=self._claim.wake, on_output=self._hear if agent else recorder.add
            )
        except OSError as error:
            raise cannot_start(self._base.program.name, error.strerror or str(error)) from None
        self._process, self._result = process, process.stdout
        try:
            # The brief comes second, so that no command sets to work unguarded.
            self._claim.guard(process)
            process.feed(brief)
            self._attend(briefed_through)
        finally:
            has_exited = process.has_exited()
            process.finish(self._base.service.hurrying)
        self._code = process.code if has_exited else None
        if agent:
            with self._lock:
                self._log(agent.finish(self._code))
            self._result = output.Capture("stdout")
            self._result.add(hidden(agent.text, self._hide).encode(errors="replace"))
            recorder.count(self._usage(agent), is_final=True)
            # The session itself may be what fails, as when it has outgrown the model's context.
            is_dead_end = earlier.session and self._code is not None and self.exit is Exit.FAILED
            was_read = self.exit is Exit.SUCCEEDED or self.has_model_answered
            through = briefed_through if was_read else earlier.briefed_through
            recorder.remember(None if is_dead_end else agent.session, through)

    def discard(self) -> None:
        self._result.discard()
        self._process.discard()

    def _hear(self, stream: str, chunk: bytes) -> None:
        assert self.agent is not None
        with self._lock:
            self._log((self.agent.feed if stream == "stdout" else self.agent.feed_stderr)(chunk))
        if self.agent.trouble:
            self._claim.wake()

    def _log(self, lines: list[str]) -> None:
        lines = [hidden(each, self._hide) for each in lines]
        self._recorder.note(*lines)
        self._last_lines = [*self._last_lines, *lines][-_LOG_LINES_KEPT:]

    def _usage(self, agent: Preset) -> Usage:
        return agent.usage(time.monotonic() - self._began)

    @property
    def has_model_answered(self) -> bool:
        return bool(self.agent and self._usage(self.agent).output_tokens)

    def _attend(self, briefed_through: int) -> None:
        """Returns once the command has exited, or has to be ended. A question stops its clocks."""
        base, claim, process, agent = self._base, self._claim, self._process, self.agent
        limit, idle_seconds = base.settings.task_timeout_seconds, base.program.idle_seconds
        now = blocked_at = time.monotonic()
        deadline, last_chance = now + limit, float("inf")
        while process.code is None and not (base.service.stopping.is_set() or claim.fault):
            was_blocked, before = claim.state.paused, now
            silent_at = max(process.heard_at, blocked_at) + idle_seconds
            ends_at = float("inf") if was_blocked else min(deadline, silent_at)
            claim.nap(min(ends_at, last_chance, now + FLUSH_SECONDS) - now)
            now, state = time.monotonic(), claim.state
            if was_blocked:
                blocked_at, deadline = now, deadline + now - before
            self._record(briefed_through)
            if claim.hold in (Hold.LAPSED, Hold.TAKEN):
                return
            # It may tidy up in peace, but only briefly if someone else can now take the thread.
            if state.ended and state.ended.status not in CLOSED:
                has_said_all = claim.thread.step == "review" or state.ended.type in ("handed_in", "split")
                last_chance = min(
                    last_chance, now + (_LAST_TURN_SECONDS if agent and has_said_all else GRACE_SECONDS)
                )
            self._is_over_budget = bool(
                agent and self._budget.ends(self._usage(agent)) and not state.finished
            )
            if self._is_over_budget or (agent and agent.trouble):
                last_chance = min(last_chance, now + GRACE_SECONDS)
            if now >= deadline:
                self._timed_out = f"Timed out after {limit:g} s"
            elif now >= max(process.heard_at, blocked_at) + idle_seconds and not state.paused:
                self._timed_out = f"Silent for {idle_seconds:g} s"
            if self._timed_out or now >= last_chance:
                return

    def _record(self, briefed_through: int) -> None:
        agent, recorder = self.agent, self._recorder
        if agent:
            recorder.count(self._usage(agent))
        if agent and self.has_model_answered:
            recorder.remember(agent.session, briefed_through)  # so that it outlives a runner that is killed
        if recorder.tick():
            self._base.patiently(self._budget.refresh)
            if agent and self.has_model_answered and not agent.trouble:
                self._outage.got_through(self._claim.taken)

    @property
    def exit(self) -> Exit:
        agent, code = self.agent, self._code
        if (agent and agent.trouble) or code == TRY_LATER:
            return Exit.UNAVAILABLE
        if code == 0 and not (agent and agent.failure):
            return Exit.SUCCEEDED
        if agent and agent.unknown_session:
            return Exit.SESSION_GONE
        # The user's own arguments may have set a lower cap, and reaching that one is a failure.
        cost = (agent and agent.over_budget and self._usage(agent).cost_usd) or 0
        if (self._is_over_budget and code is None) or (self.cap_usd and cost >= round(self.cap_usd, 6)):
            return Exit.OVER_BUDGET
        if self._timed_out and code is None:
            return Exit.TIMED_OUT
        return Exit.GOT_NO_ANSWER if code == NoMatchingWork.exit_code else Exit.FAILED

    def require_started(self) -> None:
        """`env` starts in place of a script whose interpreter is missing, so the start itself succeeded."""
        stderr = self._process.stderr.end()
        if (
            self._code == 127
            and not self._process.stdout.size
            and re.fullmatch(r"(/usr/bin/)?env: .*\n", stderr)
        ):
            raise cannot_start(self._base.program.name, stderr.strip())

    def unavailability(self) -> Unavailable:
        if self.agent and (trouble := self.agent.trouble):
            return Unavailable(trouble.message, trouble.resets_at)
        return Unavailable(self.failure_content(attach=False)["summary"])

    def result_content(self) -> Content:
        content = {**output.result_content(self._result), "printed": self.agent is None}
        if self._process.stderr.size and not content["body"].strip():
            return {**content, **output.silence_content(self._process.stderr)}
        return content

    def keep_result(self) -> str | None:
        """Returns the path of a file that outlives the attempt."""
        return self._result.keep()

    def failure_content(self, cause: str | None = None, attach: bool = True) -> Content:
        process, agent, cause = self._process, self.agent, cause or self._timed_out
        if agent is None:
            content = output.failure_content(cause or process.cause, process.stdout, process.stderr, attach)
            return {**content, "printed": True}
        log = "\n".join(self._last_lines)
        if agent.failure and not cause:
            summary = f"{agent.name} failed: {hidden(agent.failure, self._hide)[:_MOST_CAUSE_CHARACTERS]}"
        else:
            summary = output.with_last_line(cause or process.cause, log)
        body = output.storable(log[-output.EXCERPT_BYTES :])
        return {"summary": output.storable(summary), "body": body, "printed": True}

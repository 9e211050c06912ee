"""One start of the command or the coding agent, and what its exit and its output mean."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from typing import Any

from inbox._crew.presets import Agent
from inbox._crew.work.outage import Unavailable
from inbox._crew.work.recorder import Recorder
from inbox._crew.work.shared import Shared, cannot_start
from inbox._exec import output
from inbox._exec.process import Launch, Process
from inbox._model import Usage

# EX_TEMPFAIL of sysexits.h.
TRY_LATER = 75
_LOG_LINES_KEPT = 40
_MOST_CAUSE_CHARACTERS = 1000


class Execution:
    def __init__(
        self,
        shared: Shared,
        recorder: Recorder,
        agent: Agent | None,
        words: list[str],
        folder: str | None,
        env: dict[str, str],
        on_change: Callable[[], None],
    ) -> None:
        self._shared, self._recorder, self.agent, self._on_change = shared, recorder, agent, on_change
        self._program, self._began = shared.settings.agent or shared.settings.command[0], time.monotonic()
        self._lock = threading.Lock()
        self._last_lines: list[str] = []
        # None if the runner ended it.
        self.code: int | None = None
        # A command that prints its environment must not publish the database's password or a token.
        hide = {env["INBOX_DB"]: shared.inbox.db, **({t: "***"} if (t := env.get("INBOX_TOKEN")) else {})}
        try:
            self.process = Process(
                Launch(words, folder, env, hide),
                on_exit=on_change,
                on_output=self._hear if agent else recorder.add,
            )
        except OSError as error:
            raise cannot_start(self._program, error.strerror or str(error)) from None
        self._result = self.process.stdout

    def _hear(self, stream: str, chunk: bytes) -> None:
        assert self.agent is not None
        with self._lock:
            self._log((self.agent.feed if stream == "stdout" else self.agent.feed_stderr)(chunk))
        if self.agent.limit:
            self._on_change()

    def _log(self, lines: list[str]) -> None:
        self._recorder.note(*lines)
        self._last_lines = [*self._last_lines, *lines][-_LOG_LINES_KEPT:]

    def usage(self) -> Usage | None:
        return self.agent.usage(time.monotonic() - self._began) if self.agent else None

    def has_tokens(self) -> bool:
        """Whether a model has answered."""
        usage = self.usage()
        return bool(usage and usage.output_tokens)

    def finish(self) -> None:
        """End whatever still runs, and read the rest of the output."""
        has_exited = self.process.has_exited()
        self.process.finish(self._shared.hurry)
        self.code = self.process.code if has_exited else None
        if self.agent:
            with self._lock:
                self._log(self.agent.finish(self.code))
            self._result = output.Capture("stdout")
            self._result.add(self.agent.text.encode(errors="replace"))

    def discard(self) -> None:
        self._result.discard()
        self.process.discard()

    @property
    def succeeded(self) -> bool:
        return self.code == 0 and not (self.agent and (self.agent.failure or self.agent.limit))

    def raise_if_unavailable(self) -> None:
        """Raises if the failure is no fault of the thread."""
        stderr = self.process.stderr.end()
        if self.agent and self.agent.limit:
            raise Unavailable(self.agent.limit.message, self.agent.limit.resets_at)
        if self.code == TRY_LATER and self._shared.settings.unattended:
            raise Unavailable(self.failure_content(attach=False)["summary"])
        # `env` starts in place of a script whose interpreter is missing, so the start itself succeeded.
        if (
            self.code == 127
            and not self.process.stdout.size
            and re.fullmatch(r"(/usr/bin/)?env: .*\n", stderr)
        ):
            raise cannot_start(self._program, stderr.strip())

    def result_content(self) -> dict[str, Any]:
        content = output.result_content(self._result)
        if self.process.stderr.size and not content["body"].strip():
            return {**content, **output.silence_content(self.process.stderr)}
        return content

    def keep_result(self) -> str | None:
        """Returns the path of a file that outlives the attempt."""
        return self._result.keep()

    def failure_content(self, cause: str | None = None, attach: bool = True) -> dict[str, Any]:
        process, agent = self.process, self.agent
        if agent is None:
            return output.failure_content(cause or process.cause, process.stdout, process.stderr, attach)
        log = "\n".join(self._last_lines)
        if agent.failure and not cause:
            summary = f"{agent.name} failed: {agent.failure[:_MOST_CAUSE_CHARACTERS]}"
        else:
            summary = output.with_last_line(cause or process.cause, log)
        return {"summary": output.storable(summary), "body": output.storable(log[-output.EXCERPT_BYTES :])}

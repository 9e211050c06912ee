"""Gemini CLI."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator

from inbox._crew.presets.base import Event, Preset, Request, Tokens, Trouble, called, problem, returned, said

# It exits with the HTTP status, of which one byte is kept.
_TOO_MANY_REQUESTS = 429 % 256
_RESET = re.compile(r"reset after (?=\d)(?:(\d+)h)?(?:(\d+)m(?!s))?(?:(\d+)s)?")
# A hook has kept it from stopping, so another final answer follows.
_SENT_BACK = "Agent execution blocked"
_NOISE = ("    at ", "YOLO mode is enabled", "Warning: 256-color", "Warning: True color")


class Gemini(Preset):
    name = "gemini"

    def command(self, request: Request) -> list[str]:
        words = ["gemini", "--skip-trust", "--output-format", "stream-json"]
        words += request.unless_given("--approval-mode", "yolo", aliases=["--yolo", "-y"])
        if self._resumed:
            words += ["--resume", self._resumed]
        return [*words, *request.extra]

    def _read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "init"}:
                self._session_id = event["session_id"]
            case {"type": "message", "role": "assistant"}:
                self.text += event["content"]  # it comes in pieces
            case {"type": "tool_use"}:
                yield said(self.text)
                self.text = ""
                yield called(event["tool_name"], event["parameters"])
            case {"type": "tool_result"}:
                yield returned(event.get("output") or event.get("error", {}).get("message", ""))
            case {"type": "error"}:
                if event["message"].startswith(_SENT_BACK):
                    yield said(self.text)
                    self.text = ""
                yield problem(event["message"])
            case {"type": "result"}:
                yield said(self.text)
                if event["status"] != "success":
                    yield self._fail(event.get("error", {}).get("message", "Gemini CLI reported an error"))
                # Its output_tokens leave the reasoning out.
                sent, cached, total = map(event["stats"].get, ("input_tokens", "cached", "total_tokens"))
                self._add(Tokens(sent, cached, total - sent))

    def _read_stderr(self, text: str) -> Iterator[str]:
        if not text.startswith(_NOISE):
            yield from super()._read_stderr(text)

    def _exited(self, code: int) -> None:
        if code == _TOO_MANY_REQUESTS:
            message = self.failure or "Gemini's quota is used up"
            self.trouble = Trouble(message, _reset_time(message))


def _reset_time(message: str) -> float | None:
    if not (found := _RESET.search(message)):
        return None
    hours, minutes, seconds = map(int, found.groups("0"))
    return time.time() + 3600 * hours + 60 * minutes + seconds

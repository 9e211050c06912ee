"""OpenCode."""

from __future__ import annotations

import re
from collections.abc import Iterator

from inbox._crew.presets.base import Event, Preset, Request, Tokens, Trouble, called, problem, returned, said

# At a limit it prints no event and waits to try again, so its own log is the only sign.
# `small=true` marks a side request, such as for a title.
_API_ERROR = re.compile(r'message="stream error" .*session\.id=(\S+) small=false .*error\.error="(.*)"')
_LIMIT = re.compile(r"usage.limit|rate.limit|too many requests|quota|credit balance", re.IGNORECASE)


class OpenCode(Preset):
    name = "opencode"
    reports_cost = True

    def command(self, request: Request) -> list[str]:
        words = ["opencode", "run", "--format", "json", "--print-logs"]
        words += request.unless_given("--log-level", "ERROR")
        words += request.unless_given("--auto", aliases=["--no-auto"])
        if self._resumed:
            words += ["--session", self._resumed]
        return [*words, *request.extra]

    def _read(self, event: Event) -> Iterator[str]:
        self._session_id = event["sessionID"]
        match event:
            case {"type": "text", "part": {"text": text}}:
                self.text = text
                yield said(text)
            case {"type": "tool_use", "part": {"tool": tool, "state": state}}:
                yield called(tool, state["input"])
                yield returned(state.get("output") or state.get("error", ""))
            case {"type": "step_finish", "part": {"tokens": tokens, "cost": cost, "reason": reason}}:
                if reason == "stop":  # it got past any earlier error by itself
                    self.trouble = self.failure = None
                cache = tokens["cache"]
                sent = tokens["input"] + cache["read"] + cache["write"]
                self._add(Tokens(sent, cache["read"], tokens["output"] + tokens["reasoning"]), cost)
            case {"type": "error", "error": error}:
                details = error.get("data", {})
                message = details.get("message") or error["name"]
                if details.get("statusCode") == 429:
                    self.trouble = Trouble(message)
                yield self._fail(message)

    def _read_stderr(self, text: str) -> Iterator[str]:
        if found := _API_ERROR.search(text[:10_000]):
            self._session_id = self._session_id or found[1]
            if _LIMIT.search(found[2]):
                self.trouble = Trouble(found[2])
            yield problem(found[2])
        else:
            yield from super()._read_stderr(text)

"""Gemini CLI."""

from __future__ import annotations

from collections.abc import Iterator

from inbox._runner.agents.base import Agent, Event, Launch, Limit, Spent, called, returned

_QUOTA_EXIT_CODE = 173


class Gemini(Agent):
    name = "gemini"

    def command(self, launch: Launch) -> list[str]:
        words = ["gemini", "--skip-trust", "--output-format", "stream-json"]
        words += launch.unless_given("--approval-mode", "yolo", aliases=["--yolo", "-y"])
        if self._resumed:
            words += ["--resume", self._resumed]
        return [*words, *launch.extra]

    def _read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "init"}:
                self._session_id = event["session_id"]
            case {"type": "message", "role": "assistant"}:
                self.text += event["content"]
            case {"type": "tool_use"}:
                self.text = ""
                yield called(event["tool_name"], event["parameters"])
            case {"type": "tool_result"}:
                yield returned(event.get("output", ""))
            case {"type": "result", "stats": stats}:
                tokens = stats["input_tokens"]
                self._add(Spent(tokens, stats["cached"], stats["total_tokens"] - tokens))

    def _exited(self, code: int) -> None:
        if code == _QUOTA_EXIT_CODE:
            self.limit = Limit(self.failure or "Gemini's quota is used up")

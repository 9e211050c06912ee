"""OpenCode."""

from __future__ import annotations

from collections.abc import Iterator

from inbox._runner.agents.base import Agent, Event, Launch, Spent, called, returned, said


class OpenCode(Agent):
    name = "opencode"
    reports_cost = True

    def command(self, launch: Launch) -> list[str]:
        words = ["opencode", "run", "--format", "json", "--auto"]
        if self._resumed:
            words += ["--session", self._resumed]
        return [*words, *launch.extra]

    def _read(self, event: Event) -> Iterator[str]:
        self._session_id = event["sessionID"]
        match event:
            case {"type": "text", "part": {"text": text}}:
                self.text = text
                yield said(text)
            case {"type": "tool_use", "part": {"tool": tool, "state": state}}:
                yield called(tool, state["input"])
                yield returned(state.get("output") or state.get("error", ""))
            case {"type": "step_finish", "part": {"tokens": tokens, "cost": cost}}:
                cache = tokens["cache"]
                sent = tokens["input"] + cache["read"] + cache["write"]
                self._add(Spent(sent, cache["read"], tokens["output"] + tokens["reasoning"], cost))

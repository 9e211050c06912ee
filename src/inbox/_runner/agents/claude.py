"""Claude Code."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from inbox._runner.agents.base import Agent, Event, Launch, Limit, Spent, called, problem, returned, said


class Claude(Agent):
    name = "claude"
    reports_cost = True

    def __init__(self, session: str | None = None) -> None:
        super().__init__(session)
        self._resets_at: float | None = None
        self._counted_message: str | None = None

    def command(self, launch: Launch) -> list[str]:
        sandbox = {"enabled": True, "filesystem": {"allowWrite": list(launch.writable)}}
        words = ["claude", "--print", "--output-format", "stream-json", "--verbose"]
        words += launch.unless_given("--permission-mode", "acceptEdits")
        words += launch.unless_given("--allowedTools", "Bash,mcp__inbox", aliases=["--allowed-tools"])
        if not launch.network:
            words += launch.unless_given("--settings", json.dumps({"sandbox": sandbox}))
        if launch.budget_usd is not None:
            words += launch.unless_given("--max-budget-usd", f"{launch.budget_usd:.6f}")
        if self._resumed:
            words += ["--resume", self._resumed]
        return [*words, *launch.extra]

    def _read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "system", "subtype": "init"}:
                self._session_id = event["session_id"]
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as info}:
                self._resets_at = info.get("resetsAt")
            case {"type": "assistant", "message": message}:
                for part in message["content"]:
                    if part["type"] == "text":
                        yield said(part["text"])
                    elif part["type"] == "tool_use":
                        yield called(part["name"], part["input"])
            case {"type": "user", "message": {"content": list(parts)}}:
                yield from (returned(_text(each.get("content"))) for each in parts)
            case {"type": "result"}:
                yield from self._read_result(event)

    def _read_result(self, event: Event) -> Iterator[str]:
        totals = Spent(cost_usd=event["total_cost_usd"])
        for each in event["modelUsage"].values():
            cached = each["cacheReadInputTokens"]
            fresh = each["inputTokens"] + each["cacheCreationInputTokens"]
            totals += Spent(fresh + cached, cached, each["outputTokens"])
        self._set_totals(totals)
        if not event["is_error"]:
            self.text = event["result"]
            return
        self.failure = event.get("result") or "; ".join(event.get("errors", [])) or event["subtype"]
        self.over_budget = event["subtype"] == "error_max_budget_usd"
        if event.get("api_error_status") == 429:
            self.limit = Limit(self.failure, self._resets_at)
        yield problem(self.failure)


def _text(content: Any) -> str:
    return "\n".join(each.get("text", "") for each in content) if isinstance(content, list) else content or ""

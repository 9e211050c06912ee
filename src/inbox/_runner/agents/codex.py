"""Codex CLI."""

from __future__ import annotations

from collections.abc import Iterator

from inbox._runner.agents.base import Agent, Event, Launch, Limit, Spent, called, problem, returned, said


class Codex(Agent):
    name = "codex"

    def command(self, launch: Launch) -> list[str]:
        words = ["codex", "exec", "--json", *launch.unless_given("--skip-git-repo-check")]
        words += launch.unless_given("--sandbox", "workspace-write", aliases=["-s"])
        for folder in launch.writable:
            words += ["--add-dir", folder]
        if launch.network:
            words += ["--config", "sandbox_workspace_write.network_access=true"]
        return [*words, *launch.extra, *(["resume", self._resumed] if self._resumed else []), "-"]

    def _read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "thread.started"}:
                self._session_id = event["thread_id"]
            case {"type": "item.started", "item": {"type": "command_execution"} as item}:
                yield called("shell", item)
            case {"type": "item.completed", "item": {"type": "command_execution"} as item}:
                yield returned(item["aggregated_output"])
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self.text = text
                yield said(text)
            case {"type": "turn.completed", "usage": usage}:
                self._set_totals(
                    Spent(usage["input_tokens"], usage["cached_input_tokens"], usage["output_tokens"])
                )
            case {"type": "turn.failed", "error": {"message": message}}:
                self.failure = message
                if "usage limit" in message:
                    self.limit = Limit(message)
                yield problem(message)

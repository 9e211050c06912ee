"""Codex CLI."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from inbox._crew.presets.base import Event, Preset, Request, Tokens, Trouble, called, problem, returned, said

_OTHER_SANDBOXES = ("-s", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo")
# Codex reports a limit only in prose.
_LIMIT = re.compile(r"usage limit|rate limit|too many requests|quota exceeded|out of credits", re.IGNORECASE)
_RESET = re.compile(r"again at (?:(\w+ \d+)\w\w(, \d+) )?(\d+:\d\d [AP]M)")


class Codex(Preset):
    name = "codex"

    def command(self, request: Request) -> list[str]:
        words = ["codex", "exec", "--json", *request.unless_given("--skip-git-repo-check")]
        words += request.unless_given("--sandbox", "workspace-write", aliases=_OTHER_SANDBOXES)
        for folder in request.writable:
            words += ["--add-dir", folder]
        return [*words, *request.extra, *(["resume", self._resumed] if self._resumed else []), "-"]

    def _read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "thread.started"}:
                self._session_id = event["thread_id"]
            case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
                yield called("shell", {"command": _without_shell(command)})
            case {"type": "item.started", "item": {"type": "mcp_tool_call"} as item}:
                yield called(f"{item['server']}.{item['tool']}", item["arguments"] or {})
            case {"type": "item.completed", "item": item}:
                yield from self._read_item(item)
            case {"type": "turn.completed", "usage": used}:
                self._set_totals(
                    Tokens(used["input_tokens"], used["cached_input_tokens"], used["output_tokens"])
                )
            # An `error` event or item alone is not fatal.
            case {"type": "turn.failed", "error": {"message": message}}:
                if _LIMIT.search(message):
                    self.trouble = Trouble(message, _reset_time(message))
                yield self._fail(message)

    def _read_item(self, item: Event) -> Iterator[str]:
        match item["type"]:
            case "agent_message":
                self.text = item["text"]
                yield said(self.text)
            case "command_execution":
                yield returned(item["aggregated_output"])
            case "file_change":
                yield from (called(each["kind"], each) for each in item["changes"])
            case "error":
                yield problem(item["message"])


def _without_shell(command: str) -> str:
    with suppress(ValueError):
        match shlex.split(command):
            case [_, "-c" | "-lc", script]:
                return script
    return command


def _reset_time(message: str) -> float | None:
    """Reads "again at 9:40 AM" or "again at Dec 29th, 2026 7:45 AM", which are in local time."""
    if found := _RESET.search(message):
        day = found[1] + found[2] if found[1] else f"{datetime.now():%b %d, %Y}"
        with suppress(ValueError):
            # The seconds are cut off, so the limit may last until the end of that minute.
            moment = datetime.strptime(f"{day} {found[3]}", "%b %d, %Y %I:%M %p") + timedelta(minutes=1)
            return moment.timestamp()
    return None

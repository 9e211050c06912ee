"""Codex CLI."""

from __future__ import annotations

import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from inbox._crew.presets.base import Event, Preset, Request, Tokens, called, problem, returned, said
from inbox._crew.presets.home import Home, users_folder
from inbox._exec.process import Finished
from inbox._exec.sandbox import Reach

_OTHER_SANDBOXES = ("-s", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox", "--yolo")
_SETTINGS = ("*.toml", "*.md", "hooks.json", "hooks", "rules", "prompts", "agents", "skills/[!.]*", "plugins")
_HOOKS = ".codex/hooks.json"
_KEYS = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY")
# Codex reports a provider's error only in prose.
_STATUS = re.compile(r"status:? (\d{3})\b")
_RESET = re.compile(r"again at (?:(\w+ \d+)\w\w(, \d+) )?(\d+:\d\d [AP]M)")


class Codex(Preset):
    name = "codex"
    how_to_log_in = "run `codex login`, or set CODEX_API_KEY"
    login_question = ("login", "status")
    login_flags = ("--oss", "--profile", "-p", "--config", "-c")
    sandbox_flags = ("--sandbox", *_OTHER_SANDBOXES)
    unconfined = "--sandbox danger-full-access"

    def command(self, request: Request) -> list[str]:
        words = ["codex", "exec", "--json", *request.unless_given("--skip-git-repo-check")]
        mode = "workspace-write" if request.uses_own_sandbox else "danger-full-access"
        words += request.unless_given("--sandbox", mode, aliases=_OTHER_SANDBOXES)
        words += ["--config", "sandbox_workspace_write.network_access=true"] * request.is_confined
        if request.writable:
            # Every command fails if one of these is missing. So they replace the project's, which name the
            # inbox's folder, and are not given by --add-dir, which a resumed session remembers.
            users = _settings().get("sandbox_workspace_write", {}).get("writable_roots", [])
            roots = json.dumps([*users * (not request.is_confined), *request.writable], ensure_ascii=False)
            words += ["--config", f"sandbox_workspace_write.writable_roots={roots}"]
        return [*words, *request.extra, *(["resume", self._resumed] if self._resumed else []), "-"]

    def _variables(self) -> tuple[str, ...]:
        keys = (each["env_key"] for each in _providers() if "env_key" in each)
        headers = (name for each in _providers() for name in each.get("env_http_headers", {}).values())
        return (*_KEYS, "OPENAI_*", "CODEX_CA_CERTIFICATE", "CODEX_*_URL*", *keys, *headers)

    def _move_in(self, home: Home) -> Reach:
        users = users_folder("CODEX_HOME", ".codex")

        def moved(text: str) -> str:
            """It knows the projects that the user trusts, and the hooks that they approved, by path."""
            for old, new in ((home.checkout, home.project), (users / "hooks.json", home.path / _HOOKS)):
                text = re.sub(rf'(?<="){re.escape(str(old))}(?=["/:])', str(new).replace("\\", r"\\"), text)
            return text

        home.lend(users, ".codex", _SETTINGS, moved)
        home.lend(Path.home() / ".agents", ".agents", ["skills"])
        home.lend_login(users, ".codex", "auth.json")
        return Reach()

    def is_logged_out(self, answer: Finished) -> bool:
        """Its answer takes no account of a key in a variable, nor of a provider that needs no login."""
        has_other_way = any(map(os.environ.get, _KEYS)) or _providers() or "model_provider" in _settings()
        return answer.code == 1 and "Not logged in" in answer.output and not has_other_way

    @classmethod
    def sandbox_trial(cls, program: str) -> list[str]:
        return [program, "sandbox", "--", "sh", "-c", "exit"]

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
                status = _STATUS.search(message)
                self._judge(message, int(status[1]) if status else None, _reset_time(message))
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


def _settings() -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return tomllib.loads((users_folder("CODEX_HOME", ".codex") / "config.toml").read_text("utf-8"))
    return {}


def _providers() -> list[dict[str, Any]]:
    """Those that the user has added."""
    return list(_settings().get("model_providers", {}).values())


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

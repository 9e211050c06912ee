"""Claude Code."""

from __future__ import annotations

import json
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from inbox._clones.clone import Clone
from inbox._crew.presets.base import Event, Preset, Request, Tokens, Trouble, called, problem, returned, said
from inbox._exec.sandbox import Reach
from inbox._git.command import try_git

_LIMITS = ("rate_limit", "billing_error")
# On Linux the sandbox puts a device at each of these names that is free, and `git add -A` fails on a device.
_MASKED = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ripgreprc", ".vscode", ".zprofile", ".zshrc", ".claude/agents", ".claude/commands", ".claude/hooks"),
    *(".claude/request.json", ".claude/loop.md", ".claude/output-styles", ".claude/routines"),
    *(".claude/scheduled_tasks.json", ".claude/settings.json", ".claude/settings.local.json"),
    *(".claude/skills", ".claude/workflows"),
)


class Claude(Preset):
    name = "claude"
    reports_cost = True

    def __init__(self, session: str | None = None) -> None:
        super().__init__(session)
        self._resets_at: float | None = None
        self._api_error: str | None = None
        self._counted: set[str] = set()

    def command(self, request: Request) -> list[str]:
        sandbox: dict[str, Any] = {
            "enabled": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {"allowWrite": list(request.writable)},
            "network": {"allowLocalBinding": True},
        }
        words = ["claude", "--print", "--output-format", "stream-json", "--verbose"]
        words += request.unless_given("--permission-mode", "acceptEdits")
        words += request.unless_given("--allowedTools", "Bash,mcp__inbox", aliases=["--allowed-tools"])
        words += request.unless_given("--settings", json.dumps({"sandbox": sandbox}))
        if request.budget_usd is not None:
            words += request.unless_given("--max-budget-usd", f"{max(request.budget_usd, 1e-6):.6f}")
        if self._resumed:
            words += ["--resume", self._resumed]
        return [*words, *request.extra]

    @contextmanager
    def reach(self, clone: Clone | None) -> Iterator[Reach]:
        yield Reach(env=self._excluding(os.environ))

    def _excluding(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Has git ignore the sandbox's devices, as well as what the user's own excludes file names."""
        if _missing_for_sandbox() or sys.platform != "linux":
            return {}
        own = try_git(".", "config", "--path", "core.excludesFile").out or os.path.join(
            inherited.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore"
        )
        # Deleted along with this object. A real folder of such a name stays visible.
        self._excludes = tempfile.NamedTemporaryFile(prefix="inbox-excludes-", buffering=0)  # noqa: SIM115
        self._excludes.write("".join(f"/{name}\n!/{name}/\n" for name in _MASKED).encode())
        with suppress(OSError):
            self._excludes.write(Path(own).read_bytes())
        at = int(inherited.get("GIT_CONFIG_COUNT") or 0)
        return {
            "GIT_CONFIG_COUNT": str(at + 1),
            f"GIT_CONFIG_KEY_{at}": "core.excludesFile",
            f"GIT_CONFIG_VALUE_{at}": self._excludes.name,
        }

    @classmethod
    def warnings(cls) -> list[str]:
        missing = " and ".join(_missing_for_sandbox())
        return [f"Claude Code runs commands with no sandbox until you install {missing}"] if missing else []

    @classmethod
    def tidy(cls, worktree: str) -> None:
        # The sandbox puts empty read-only files at names such as .bashrc. git never makes such a file.
        for path in (*Path(worktree).glob(".*"), *Path(worktree).glob(".claude/*")):
            with suppress(OSError):
                found = path.lstat()
                if (found.st_mode, found.st_size) == (stat.S_IFREG | 0o444, 0):
                    path.unlink()

    def _read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "system", "subtype": "init"}:
                self._session_id = event["session_id"]
            case {"type": "system", "subtype": "api_retry"}:
                yield problem(f"trying the API again after: {event['error']}")
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected"} as info}:
                self._resets_at = info.get("resetsAt")
            case {"type": "assistant", "error": str(error)}:
                self._api_error = error  # the result repeats its text
            case {"type": "assistant", "message": message}:
                yield from self._read_reply(message)
            case {"type": "user", "message": {"content": list(parts)}}:
                yield from (returned(_text(each.get("content"))) for each in parts)
            case {"type": "result"}:
                yield from self._read_result(event)

    def _read_reply(self, message: Event) -> Iterator[str]:
        self._api_error = None
        # Each part of a reply is an event of its own, with the usage of the whole reply.
        if (usage := message.get("usage")) and message["id"] not in self._counted:
            self._counted.add(message["id"])
            cached = usage.get("cache_read_input_tokens") or 0
            fresh = usage["input_tokens"] + (usage.get("cache_creation_input_tokens") or 0)
            self._add(Tokens(fresh + cached, cached, usage["output_tokens"]))
        for part in message["content"]:
            if part["type"] == "text":
                yield said(part["text"])
            elif part["type"] == "tool_use":
                yield called(part["name"], part["input"])

    def _read_result(self, event: Event) -> Iterator[str]:
        if event["is_error"]:  # its subtype can still be "success"
            message = event.get("result") or "; ".join(event.get("errors", [])) or event["subtype"]
            self.over_budget = event["subtype"] == "error_max_budget_usd"
            if event.get("api_error_status") == 429 or self._api_error in _LIMITS:
                self.trouble = Trouble(message, self._resets_at)
            yield self._fail(message)
        else:
            self.text, self.failure = event["result"], None
        totals = Tokens()
        for each in event.get("modelUsage", {}).values():
            cached = each["cacheReadInputTokens"]
            fresh = each["inputTokens"] + each["cacheCreationInputTokens"]
            totals = totals.plus(Tokens(fresh + cached, cached, each["outputTokens"]))
        self._set_totals(totals, event.get("total_cost_usd"))


def _missing_for_sandbox() -> list[str]:
    needed = {"bwrap": "bubblewrap", "socat": "socat"} if sys.platform == "linux" else {}
    return [package for program, package in needed.items() if not shutil.which(program)]


def _text(content: Any) -> str:
    return "\n".join(each.get("text", "") for each in content) if isinstance(content, list) else content or ""

"""Claude Code."""

from __future__ import annotations

import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from inbox._clones.clone import Clone
from inbox._crew.presets.base import Event, Preset, Request, Tokens, called, problem, returned, said
from inbox._crew.presets.home import Home, users_folder
from inbox._crew.presets.trouble import Cause
from inbox._exec.environment import inherited
from inbox._exec.process import Finished
from inbox._exec.sandbox import Reach

_CAUSES = {
    "server_error": Cause.AWAY,
    "rate_limit": Cause.LIMIT,
    "billing_error": Cause.CAP,
    "authentication_failed": Cause.LOGIN,
}
_SETTINGS = (
    *("settings.json", "*.md", "*.sh", "*.py", "rules", "agents", "commands", "skills", "hooks", "scripts"),
    *("output-styles", "plugins"),
)
_VARIABLES = (
    *("ANTHROPIC_*", "CLAUDE_CODE_*", "DISABLE_*", "MAX_*_TOKENS", "MCP_*TIMEOUT", "API_TIMEOUT_MS"),
    *("BASH_*_TIMEOUT_MS", "BASH_MAX_OUTPUT_LENGTH"),
)
# A cloud's variables are its provider's only where it is told to use that cloud.
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_*",),
    "CLAUDE_CODE_USE_VERTEX": ("GOOGLE_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_*"),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_*",),
}
# Its sandbox has sockets there, whose paths must be short. If one is not, it runs no command, and exits 0.
_MOST_TMPDIR = 64
# On Linux the sandbox puts a device at each of these names that is free, and `git add -A` fails on a device.
_MASKED = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ripgreprc", ".vscode", ".zprofile", ".zshrc", ".claude/agents", ".claude/commands", ".claude/hooks"),
    *(".claude/launch.json", ".claude/loop.md", ".claude/output-styles", ".claude/routines"),
    *(".claude/scheduled_tasks.json", ".claude/settings.json", ".claude/settings.local.json"),
    *(".claude/skills", ".claude/workflows"),
)


class Claude(Preset):
    name = "claude"
    reports_cost = True
    how_to_log_in = "run `claude auth login`, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"
    login_question = ("auth", "status")
    login_flags = sandbox_flags = ("--settings",)
    unconfined = """--settings '{"sandbox": {"enabled": false}}'"""

    def __init__(self, session: str | None = None) -> None:
        super().__init__(session)
        self._resets_at: float | None = None
        self._api_error: str | None = None
        self._counted: set[str] = set()

    def command(self, request: Request) -> list[str]:
        sandbox: dict[str, Any] = {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {"allowWrite": list(request.writable)},
            "network": {"allowLocalBinding": True, "allowedDomains": ["*"] * request.is_confined},
        }
        if not request.uses_own_sandbox:
            sandbox = {"enabled": False}
        words = ["claude", "--print", "--output-format", "stream-json", "--verbose"]
        words += request.unless_given("--permission-mode", "acceptEdits")
        words += request.unless_given("--allowedTools", "Bash,mcp__inbox", aliases=["--allowed-tools"])
        words += request.unless_given("--settings", json.dumps({"sandbox": sandbox}))
        if request.budget_usd is not None:
            words += request.unless_given("--max-budget-usd", f"{max(request.budget_usd, 1e-6):.6f}")
        if self._resumed:
            words += ["--resume", self._resumed]
        return [*words, *request.extra]

    def _equip(self, folder: Path, clone: Clone | None) -> dict[str, str]:
        env = {}
        if not (clone and clone.sandbox.confines) and len(os.getenv("TMPDIR", "")) > _MOST_TMPDIR:
            env["TMPDIR"] = "/tmp"
        if clone is None:
            return env
        # Has git ignore the sandbox's devices, but not a real folder of such a name. A clone has the user's
        # own list in its `info/exclude`.
        (folder / "excludes").write_text("".join(f"/{name}\n!/{name}/\n" for name in _MASKED))
        at = 0 if clone.sandbox.confines else int(inherited().get("GIT_CONFIG_COUNT") or 0)
        return env | {
            "GIT_CONFIG_COUNT": str(at + 1),
            f"GIT_CONFIG_KEY_{at}": "core.excludesFile",
            f"GIT_CONFIG_VALUE_{at}": str(folder / "excludes"),
        }

    def _variables(self) -> tuple[str, ...]:
        return (*_VARIABLES, *(each for name in _CLOUDS if os.environ.get(name) for each in _CLOUDS[name]))

    def _move_in(self, home: Home) -> Reach:
        users = users_folder("CLAUDE_CONFIG_DIR", ".claude")
        home.lend(users, ".claude", _SETTINGS)
        home.lend(
            users_folder("CLAUDE_CONFIG_DIR", ""), "", [".claude.json"], partial(_of_this_project, home)
        )
        home.lend_login(users, ".claude", ".credentials.json")
        return Reach(env={"DISABLE_AUTOUPDATER": "1", "CLAUDE_CODE_TMPDIR": ""})

    def is_logged_out(self, answer: Finished) -> bool:
        return answer.code == 1 and not os.environ.get("ANTHROPIC_API_KEY")

    @classmethod
    def sandbox_trial(cls, program: str) -> list[str] | None:
        """It starts its sandbox only for a model's command, so this does what it would do."""
        if sys.platform != "linux":
            return None
        apart = ["--unshare-net", "--unshare-pid", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        is_short = f"[ ${{#TMPDIR}} -le {_MOST_TMPDIR} ] || ! echo TMPDIR is too long for its sockets"
        return ["bwrap", *apart, "sh", "-c", f"socat -V && {{ {is_short}; }}"]

    @classmethod
    def tidy(cls, clone: Path) -> None:
        # The sandbox puts empty read-only files at names such as .bashrc. git never makes such a file.
        for folder in (clone, clone / ".claude"):
            for path in () if folder.is_symlink() else folder.glob(".*" if folder == clone else "*"):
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
            if (status := event.get("api_error_status")) or self._api_error:
                self._judge(message, status, self._resets_at, _CAUSES.get(self._api_error or ""))
            yield self._fail(message)
        else:
            self.text, self.failure = event["result"], None
        totals = Tokens()
        for each in event.get("modelUsage", {}).values():
            cached = each["cacheReadInputTokens"]
            fresh = each["inputTokens"] + each["cacheCreationInputTokens"]
            totals = totals.plus(Tokens(fresh + cached, cached, each["outputTokens"]))
        self._set_totals(totals, event.get("total_cost_usd"))


def _of_this_project(home: Home, text: str) -> str:
    """`.claude.json` has the MCP servers and the account, but also what the user typed in other projects."""
    match json.loads(text):
        case {"projects": dict(projects)} as settings:
            own = {name: each for name, each in projects.get(home.checkout, {}).items() if name != "history"}
            return json.dumps({**settings, "projects": {home.project: own}})
    return text


def _text(content: Any) -> str:
    return "\n".join(each.get("text", "") for each in content) if isinstance(content, list) else content or ""

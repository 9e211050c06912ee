"""OpenCode."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inbox._clones.clone import Clone
from inbox._crew.presets.base import Event, Preset, Request, Tokens, called, problem, returned, said
from inbox._crew.presets.home import Home, users_folder
from inbox._crew.presets.trouble import Cause, cause_of
from inbox._exec.sandbox import Reach
from inbox._exec.sandbox.paths import read

# At a limit it prints no event and waits to try again, so its own log is the only sign.
# `small=true` marks a side request, such as for a title.
_API_ERROR = re.compile(r'message="stream error" .*session\.id=(\S+) small=false .*error\.error="(.*)"')
_SUBAGENT = "inbox-subagent "
_CONTENT = "OPENCODE_CONFIG_CONTENT"
_NAMED_VARIABLE = re.compile(r"\{env:(\w+)\}")
# It takes any provider whose key it finds. Keys that open more than a model, as a cloud's do, need a grant.
_PROVIDERS = (
    *("ANTHROPIC", "OPENAI", "GEMINI", "GOOGLE_GENERATIVE_AI", "OPENROUTER", "XAI", "MISTRAL", "GROQ"),
    *("DEEPSEEK", "CEREBRAS", "TOGETHER", "FIREWORKS", "MOONSHOT", "ZHIPU", "MINIMAX", "AI_GATEWAY"),
)


class OpenCode(Preset):
    name = "opencode"
    reports_cost = True
    # It cannot be asked about its login, since it has models that need none.
    how_to_log_in = "run `opencode auth login`, or set the provider's API key"

    def command(self, request: Request) -> list[str]:
        words = ["opencode", "run", "--format", "json", "--print-logs"]
        words += request.unless_given("--log-level", "ERROR")
        words += request.unless_given("--auto", aliases=["--no-auto"])
        if self._resumed:
            words += ["--session", self._resumed]
        return [*words, *request.extra]

    def _equip(self, folder: Path, clone: Clone | None) -> dict[str, str]:
        plugin = Path(shutil.copy(Path(__file__).with_suffix(".js"), folder))
        with suppress(ValueError, TypeError, AttributeError):
            given = json.loads(os.environ.get(_CONTENT) or "{}")
            return {_CONTENT: json.dumps({**given, "plugin": [*given.get("plugin", ()), plugin.as_uri()]})}
        return {}

    def _variables(self) -> tuple[str, ...]:
        files = (*_users_settings().glob("*.json*"), Path(os.environ.get("OPENCODE_CONFIG", "")))
        texts = [os.environ.get(_CONTENT, ""), *map(read, files)]
        keys = (f"{each}_{what}" for each in _PROVIDERS for what in ("API_KEY", "BASE_URL"))
        return ("OPENCODE_*", *keys, *_NAMED_VARIABLE.findall("\n".join(texts)))

    def _move_in(self, home: Home) -> Reach:
        home.lend(_users_settings(), ".config/opencode", ["*"])
        home.lend(users_folder("XDG_CACHE_HOME", ".cache"), ".cache", ["opencode/models.json"])
        # The model that the user chose last.
        home.lend(users_folder("XDG_STATE_HOME", ".local/state"), ".local/state", ["opencode/model.json"])
        data = users_folder("XDG_DATA_HOME", ".local/share")
        home.lend_login(data / "opencode", ".local/share/opencode", "auth.json")
        named = filter(None, map(os.environ.get, ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR")))
        return Reach(read=tuple(map(Path, named)), env={"OPENCODE_DISABLE_AUTOUPDATE": "1"})

    def _read(self, event: Event) -> Iterator[str]:
        self._session_id = event["sessionID"]
        match event:
            case {"type": "text", "part": {"text": text}}:
                self.text = text
                yield said(text)
            case {"type": "tool_use", "part": {"tool": tool, "state": state}}:
                yield called(tool, state["input"])
                yield returned(state.get("output") or state.get("error", ""))
            case {"type": "step_finish", "part": part}:
                if part["reason"] == "stop":  # it got past any earlier error by itself
                    self.trouble = self.failure = None
                self._count(part)
            case {"type": "error", "error": error}:
                details = error.get("data", {})
                message = details.get("message") or error["name"]
                is_login = error["name"] == "ProviderAuthError"
                self._judge(message, details.get("statusCode"), cause=Cause.LOGIN if is_login else None)
                yield self._fail(message)

    def _count(self, step: Event) -> None:
        tokens, cache = step["tokens"], step["tokens"]["cache"]
        sent = tokens["input"] + cache["read"] + cache["write"]
        self._add(Tokens(sent, cache["read"], tokens["output"] + tokens["reasoning"]), step["cost"])

    def _read_stderr(self, text: str) -> Iterator[str]:
        if text.startswith(_SUBAGENT):
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                self._count(json.loads(text.removeprefix(_SUBAGENT)))
        elif found := _API_ERROR.search(text[:10_000]):
            self._session_id = self._session_id or found[1]
            # An overloaded provider is worth its own tries, which take about a minute.
            if cause_of(found[2]) is not Cause.AWAY:
                self._judge(found[2])
            yield problem(found[2])
        else:
            yield from super()._read_stderr(text)


def _users_settings() -> Path:
    return users_folder("XDG_CONFIG_HOME", ".config") / "opencode"

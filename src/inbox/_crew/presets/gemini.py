"""Gemini CLI."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from inbox._clones.clone import Clone
from inbox._crew.presets.base import Event, Preset, Request, Tokens, called, problem, returned, said
from inbox._crew.presets.home import Home, users_folder
from inbox._crew.presets.trouble import Cause
from inbox._exec.process import Finished
from inbox._exec.sandbox import Reach

# It exits with the HTTP status, of which one byte is kept.
_STATUSES = {each % 256: each for each in (401, 402, 403, 429, 500, 502, 503, 504)}
_NO_LOGIN = 41
_SETTINGS = (
    *("settings.json", ".env", "*.md", "google_accounts.json", "gemini-credentials.json"),
    *("trustedFolders.json", "commands", "agents", "skills", "hooks", "policies", "extensions"),
)
_RESET = re.compile(r"reset after (?=\d)(?:(\d+)h)?(?:(\d+)m(?!s))?(?:(\d+)s)?")
# A hook has kept it from stopping, so another final answer follows.
_SENT_BACK = "Agent execution blocked"
_NOISE = ("    at ", "YOLO mode is enabled", "Warning: 256-color", "Warning: True color")


class Gemini(Preset):
    name = "gemini"
    how_to_log_in = "start `gemini` and sign in, or set GEMINI_API_KEY"
    # With no prompt, it looks at its login and then stops.
    login_question = ("--skip-trust",)

    def command(self, request: Request) -> list[str]:
        words = ["gemini", "--skip-trust", "--output-format", "stream-json"]
        words += request.unless_given("--approval-mode", "yolo", aliases=["--yolo", "-y"])
        if self._resumed:
            words += ["--resume", self._resumed]
        return [*words, *request.extra]

    def _equip(self, folder: Path, clone: Clone | None) -> dict[str, str]:
        # --skip-trust alone comes too late for the project's settings, with its hooks and MCP servers.
        return {"GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def _variables(self) -> tuple[str, ...]:
        return (
            *("GEMINI_API_*", "GEMINI_MODEL", "GEMINI_DEFAULT_AUTH_TYPE", "GEMINI_TELEMETRY_*"),
            *("GOOGLE_API_KEY", "GOOGLE_CLOUD_*", "GOOGLE_GENAI_*", "GOOGLE_*_BASE_URL", "CODE_ASSIST_*"),
            "GOOGLE_APPLICATION_CREDENTIALS",
        )

    def _move_in(self, home: Home) -> Reach:
        users = users_folder("GEMINI_CLI_HOME", "") / ".gemini"
        home.lend(users, ".gemini", _SETTINGS)
        home.lend_login(users, ".gemini", "oauth_creds.json")
        account = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
        # Its own sandbox is a container, which cannot start in ours.
        return Reach(read=(Path(account),) if account else (), env={"GEMINI_SANDBOX": "false"})

    def is_logged_out(self, answer: Finished) -> bool:
        return answer.code == _NO_LOGIN

    def _read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "init"}:
                self._session_id = event["session_id"]
            case {"type": "message", "role": "assistant"}:
                self.text += event["content"]  # it comes in pieces
            case {"type": "tool_use"}:
                yield said(self.text)
                self.text = ""
                yield called(event["tool_name"], event["parameters"])
            case {"type": "tool_result"}:
                yield returned(event.get("output") or event.get("error", {}).get("message", ""))
            case {"type": "error"}:
                if event["message"].startswith(_SENT_BACK):
                    yield said(self.text)
                    self.text = ""
                yield problem(event["message"])
            case {"type": "result"}:
                yield said(self.text)
                if event["status"] != "success":
                    yield self._fail(event.get("error", {}).get("message", "Gemini CLI reported an error"))
                # Its output_tokens leave the reasoning out.
                sent, cached, total = map(event["stats"].get, ("input_tokens", "cached", "total_tokens"))
                self._add(Tokens(sent, cached, total - sent))

    def _read_stderr(self, text: str) -> Iterator[str]:
        if not text.startswith(_NOISE):
            yield from super()._read_stderr(text)

    def _exited(self, code: int) -> None:
        if code == _NO_LOGIN:
            self._judge(self.failure or "It is not logged in", cause=Cause.LOGIN)
        elif self.failure or code in _STATUSES:
            message = self.failure or f"Its provider answered {_STATUSES[code]}"
            self._judge(message, _STATUSES.get(code), _reset_time(message))


def _reset_time(message: str) -> float | None:
    if not (found := _RESET.search(message)):
        return None
    hours, minutes, seconds = map(int, found.groups("0"))
    return time.time() + 3600 * hours + 60 * minutes + seconds

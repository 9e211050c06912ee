"""Runs the real Codex CLI and Claude Code headless, in a scratch project, against a scripted model.

    def script(first):
        seen = yield Shell("echo hello")
        assert "hello" in seen.output
        yield Say("done")

    Codex(project).run(script)

The script runs while the harness waits for its model, so it can also act as another agent between two
steps, with `project.run(...)`.
"""

import contextlib
import json
import os
import pty
import shutil
import signal
import subprocess
import tempfile
import termios
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from . import install
from .dialects import CodeModeResponses, Dialect, Json, Messages, Responses
from .model_server import ModelServer
from .project import Project
from .scripts import Player, Script, Seen

DUMMY_KEY = "not-a-real-key"
# For Claude Code, only a subscription's limit comes with the time of its reset.
SUBSCRIBED = {
    "ANTHROPIC_API_KEY": "",
    "CLAUDE_CODE_OAUTH_TOKEN": "not-a-real-token",
    "ANTHROPIC_MODEL": "opus",
}
needs_sandbox = pytest.mark.skipif(
    not (shutil.which("bwrap") and shutil.which("socat")),
    reason="Claude Code's sandbox needs bwrap and socat",
)


@dataclass(frozen=True)
class Run:
    seen: list[Seen]
    stdout: str
    stderr: str

    @property
    def events(self) -> list[Json]:
        """The harness's own account of the run."""
        return [json.loads(line) for line in self.stdout.splitlines()]


@contextlib.contextmanager
def process_group(command: list[str], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Start a process in a group of its own, so that its hooks and servers end with it."""
    with subprocess.Popen(command, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            _kill_group(process)


def _kill_group(process: subprocess.Popen[str]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives EPERM for a dead group
        os.killpg(process.pid, signal.SIGKILL)


class Rig(ABC):
    name: str
    program: str
    dialect: type[Dialect]

    def __init__(self, project: Project) -> None:
        self.project = project

    @abstractmethod
    def _launch(self, url: str, prompt: str) -> tuple[list[str], dict[str, str]]:
        """Return the command and the extra environment for a run against the model at `url`."""

    def set_up(self, *flags: str, way: str = "committed") -> None:
        """Run `inbox setup` as a user would, up to approving the hooks, and name the worktree."""
        project = self.project
        project.inbox("setup", self.name, *flags, cwd=project.worktree if way == "in the worktree" else None)
        if way == "committed":
            project.commit()
        project.inbox("name", "worker-a", cwd=project.worktree)
        if isinstance(self, Codex):
            self.approve_hooks()

    def run(
        self,
        script: Script,
        prompt: str = "Do your work.",
        *,
        cwd: Path | None = None,
        env: dict[str, str] | None = None,
        timeout: float = 120,
    ) -> Run:
        """Run the harness to its end, by default in the linked worktree.

        Raises what the script raised. Also fails on a time-out, on a non-zero exit, and if the harness and
        a generator script do not end together.
        """
        player = Player(script)
        over = threading.Event()
        with (
            ModelServer(self.dialect(player), on_failure=over.set) as server,
            # Files, because a pipe would stay open for as long as any grandchild lives.
            tempfile.TemporaryFile("w+", errors="replace") as stdout,
            tempfile.TemporaryFile("w+", errors="replace") as stderr,
        ):
            command, extra = self._launch(server.url, prompt)
            with process_group(
                command,
                cwd=cwd or self.project.worktree,
                env=self.project.env | extra | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            ) as process:
                threading.Thread(target=lambda: (process.wait(), over.set()), daemon=True).start()
                in_time = over.wait(timeout)
            stdout.seek(0)
            stderr.seek(0)
            run = Run(player.seen, stdout.read(), stderr.read())
        try:
            if server.failure:
                raise server.failure
            assert in_time, f"the harness was still running after {timeout} s"
            assert process.returncode == 0, f"the harness exited with {process.returncode}"
            player.assert_finished()
        except BaseException as error:
            error.add_note(f"harness stdout:\n{run.stdout[-4000:]}\nharness stderr:\n{run.stderr[-4000:]}")
            raise
        return run

    @contextlib.contextmanager
    def model(self, script: Script, may_stop_early: bool = False) -> Iterator[dict[str, str]]:
        """Serve the script, and yield the environment in which the harness is on PATH and talks to it."""
        player = Player(script)
        with ModelServer(self.dialect(player), on_failure=lambda: None) as server:
            self.server = server
            path = os.pathsep.join([str(Path(self.program).parent), self.project.env["PATH"]])
            try:
                yield self.project.env | self._launch(server.url, "")[1] | {"PATH": path}
            finally:
                if server.failure:
                    raise server.failure
        if not may_stop_early:
            player.assert_finished()

    def until(self, condition: Callable[[], Any], what: str) -> Any:
        """Waits for a condition, unless the script fails first. Agents start slowly."""
        deadline = time.monotonic() + 150
        while not (value := condition()):
            assert not self.server.failure and time.monotonic() < deadline, f"gave up waiting for {what}"
            time.sleep(0.2)
        return value

    def exit_code(self, process: subprocess.Popen[str]) -> int:
        self.until(lambda: process.poll() is not None, "its end")
        return process.returncode

    def _terminal_command(self, prompt: str) -> list[str]:
        raise NotImplementedError

    @contextlib.contextmanager
    def interactive(self, script: Script) -> Iterator[None]:
        """The harness on a terminal, in the worktree, for as long as the block lasts."""
        screen = bytearray()
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 120))

        def drain() -> None:
            with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
                while chunk := terminal.read(65536):
                    screen.extend(chunk)

        threading.Thread(target=drain, daemon=True).start()
        with ModelServer(self.dialect(Player(script)), on_failure=lambda: None) as server:
            env = self.project.env | self._launch(server.url, "")[1] | {"TERM": "xterm"}
            command = self._terminal_command("Do your work.")
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
            with process_group(command, cwd=self.project.worktree, env=env, **streams):
                os.close(theirs)
                try:
                    yield
                except BaseException as error:
                    error.add_note(f"screen:\n{screen[-3000:].decode(errors='replace')}")
                    raise server.failure or error from None


CODEX_CONFIG = """\
{model}
model_provider = "scripted"
approval_policy = "never"
check_for_update_on_startup = false
web_search = "disabled"
# Wait for MCP servers: a script, unlike a model, makes its first call before a Python server is up.
mcp_optional_startup_grace_ms = 30000
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
apps = false
plugins = false
daemon_auto_start = false
daemon_updates = false
unbounded_connection_retries = false

# The scratch project lies under /tmp, all of which the sandbox would otherwise let commands write.
[sandbox_workspace_write]
exclude_slash_tmp = true

[projects.{main}]
trust_level = "trusted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
request_max_retries = 0
stream_max_retries = 0
"""


class Codex(Rig):
    """`codex exec` under its `workspace-write` sandbox, with the main checkout trusted.

    With `code_mode`, Codex keeps its default model, which reaches tools through JavaScript. Without it, the
    model has a name that Codex does not know, and gets plain function tools.
    """

    name = "codex"

    def __init__(self, project: Project, code_mode: bool = False) -> None:
        super().__init__(project)
        self.dialect = CodeModeResponses if code_mode else Responses
        self.program = str(install.install(install.CODEX, "codex"))
        self.config = project.home / ".codex" / "config.toml"
        self.config.parent.mkdir(exist_ok=True)
        self._url = "http://127.0.0.1:0"  # the port is known only once a run starts
        model = "" if code_mode else 'model = "scripted"'
        main = json.dumps(str(project.main))
        self.config.write_text(CODEX_CONFIG.format(model=model, main=main, url=self._url))

    def _launch(self, url: str, prompt: str) -> tuple[list[str], dict[str, str]]:
        # Edited in place, since Codex keeps hook approvals in the same file.
        self.config.write_text(self.config.read_text().replace(f'"{self._url}/', f'"{url}/'))
        self._url = url
        command = [self.program, "exec", "--json", "--sandbox", "workspace-write", "--", prompt]
        return command, {"SCRIPTED_API_KEY": DUMMY_KEY, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}

    def approve_hooks(self, cwd: Path | None = None) -> list[Json]:
        """Approve the hooks that Codex finds from `cwd` (default: the worktree), and return them.

        These are the app-server calls behind `/hooks`, so Codex computes the hashes itself, and a later
        edit voids the approval as it would for a user.
        """
        cwd = cwd or self.project.worktree
        with process_group(
            [self.program, "app-server"],
            cwd=cwd,
            env=self.project.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            watchdog = threading.Timer(60, _kill_group, [process])
            watchdog.start()
            try:
                _rpc(process, "initialize", {"clientInfo": {"name": "rig", "version": "0"}})
                print(json.dumps({"method": "initialized"}), file=process.stdin, flush=True)
                (found,) = _rpc(process, "hooks/list", {"cwds": [str(cwd)]})["data"]
                assert found["hooks"], f"Codex found no hooks: {found}"
                state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in found["hooks"]}
                edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state}
                _rpc(process, "config/batchWrite", {"edits": [edit]})
            finally:
                watchdog.cancel()
        return found["hooks"]


def _rpc(process: subprocess.Popen[str], method: str, params: Json) -> Json:
    print(json.dumps({"id": method, "method": method, "params": params}), file=process.stdin, flush=True)
    for line in process.stdout or ():
        message = json.loads(line)
        if message.get("id") == method:
            assert "result" in message, f"{method} failed: {message}"
            return message["result"]
    raise AssertionError(f"codex app-server ended without answering {method}")


class ClaudeCode(Rig):
    """`claude -p`, which loads the project's hooks and `.mcp.json` without asking."""

    name = "claude"
    dialect = Messages

    def __init__(self, project: Project, allowed_tools: str = "Bash,mcp__inbox") -> None:
        super().__init__(project)
        self.program = str(install.install(install.CLAUDE_CODE, "claude"))
        self.allowed_tools = allowed_tools

    def _launch(self, url: str, prompt: str) -> tuple[list[str], dict[str, str]]:
        command = [self.program, "--print", "--output-format=stream-json", "--verbose"]
        command += ["--include-hook-events", f"--allowedTools={self.allowed_tools}", "--", prompt]
        return command, {
            "ANTHROPIC_BASE_URL": url,
            "HTTPS_PROXY": url,  # refuses, so that nothing leaves the machine
            "NO_PROXY": "127.0.0.1",
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def _terminal_command(self, prompt: str) -> list[str]:
        trusted = {"hasTrustDialogAccepted": True}
        first_run = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [DUMMY_KEY]},
            "projects": {str(self.project.main): trusted, str(self.project.worktree): trusted},
        }
        (self.project.home / ".claude.json").write_text(json.dumps(first_run))
        # As in --print. On a terminal the default is auto mode, which needs a real model.
        return [
            self.program,
            "--permission-mode=default",
            f"--allowedTools={self.allowed_tools}",
            "--",
            prompt,
        ]

    def finished_stops(self) -> int:
        transcripts = self.project.home.glob(".claude/projects/*/*.jsonl")
        return sum(each.read_bytes().count(b'"subtype":"stop_hook_summary"') for each in transcripts)

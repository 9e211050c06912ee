"""Gemini CLI and OpenCode, which have no sandbox of their own."""

import json

from . import install
from .dialects import GenerateContent, OpenCodeMessages
from .project import Project
from .rigs import DUMMY_KEY, ClaudeCode, Codex, Rig

# Dollars for a million tokens, from which OpenCode works out the cost.
MODEL = {"cost": {"input": 10, "output": 100, "cache_read": 1}}


class GeminiCli(Rig):
    name = "gemini"
    dialect = GenerateContent

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.program = str(install.install(install.GEMINI_CLI, "gemini"))
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
            "tools": {"useRipgrep": False},
            "model": {"name": GenerateContent.model},
        }
        (project.home / ".gemini").mkdir()
        (project.home / ".gemini/settings.json").write_text(json.dumps(settings))

    def _launch(self, url: str, prompt: str) -> tuple[list[str], dict[str, str]]:
        command = [self.program, "--yolo", "--model", GenerateContent.model, "--prompt", prompt]
        return command, {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": DUMMY_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "HTTPS_PROXY": url,  # refuses, so that nothing leaves the machine
            "NO_PROXY": "127.0.0.1",
        }


class OpenCode(Rig):
    name = "opencode"
    dialect = OpenCodeMessages

    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self.program = str(install.install(install.OPENCODE, "opencode"))
        # At its start it tries to install the types for plugins, which ours do not need.
        (project.home / ".config/opencode").mkdir(parents=True)
        (project.home / ".config/opencode/.npmrc").write_text("offline=true\n")

    def _launch(self, url: str, prompt: str) -> tuple[list[str], dict[str, str]]:
        provider = {"options": {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY}, "models": {"scripted": MODEL}}
        config = {
            "provider": {"anthropic": provider},
            "enabled_providers": ["anthropic"],
            "model": "anthropic/scripted",
            "small_model": "anthropic/scripted",
            "share": "disabled",
            "snapshot": False,
        }
        switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return [self.program, "run", prompt], {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            **{f"OPENCODE_DISABLE_{switch}": "1" for switch in switches},
            "npm_config_offline": "true",
            "npm_config_registry": url,
            "HTTPS_PROXY": url,  # refuses, so that nothing leaves the machine
            "NO_PROXY": "127.0.0.1",
        }

    def _terminal_command(self, prompt: str) -> list[str]:
        return [self.program, "--prompt", prompt]


RIGS = {each.name: each for each in (ClaudeCode, Codex, GeminiCli, OpenCode)}

"""What differs between the harnesses: where their files are, and what goes into them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from inbox._api.checkouts import Checkouts
from inbox._harness.documents import Document, Keys
from inbox._harness.json_document import JsonDocument
from inbox._harness.site import Site, is_url
from inbox._harness.toml_document import TomlDocument

_HOOK_SECONDS = 20
# As long as a lease stays paused.
_WAKE_SECONDS = 24 * 3600
_CALL_SECONDS = 600
# Codex passes an MCP server only the variables that its entry names.
_INBOX_VARIABLES = (
    *("INBOX_AGENT", "INBOX_DB", "INBOX_POOL", "INBOX_THREAD", "INBOX_LEASE_TOKEN"),
    *("INBOX_TOKEN", "INBOX_CA_FILE", "INBOX_ALLOW_HTTP"),
)
_LIBPQ_VARIABLES = (
    *("PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE"),
    *("PGSSLMODE", "PGSSLCERT", "PGSSLKEY", "PGSSLROOTCERT"),
)
# Gemini CLI keeps variables with these words from an MCP server, unless its entry names them.
_SECRET_WORDS = ("TOKEN", "PASSWORD", "KEY", "CERT")


def _variables(site: Site) -> list[str]:
    return [*_INBOX_VARIABLES, *(_LIBPQ_VARIABLES if is_url(site.db) else [])]


@dataclass(frozen=True)
class Place:
    """A settings file, and the keys that lead to our entry in it."""

    path: Path
    keys: Keys = ()
    parse: Callable[[str], Document] = JsonDocument
    # The harness ignores the file if it starts with a byte-order mark.
    bars_bom: bool = False
    # Needed only by worktrees that do not have the first hook file yet.
    is_for_worktrees: bool = False


class Harness:
    name: str
    title: str
    # Files or folders by which a project shows that it uses this harness.
    signs: tuple[str, ...]
    skills = ".agents/skills"
    plugin: str | None = None
    events: tuple[str, ...] = ()
    hook_settings: ClassVar[dict[str, Any]] = {"timeout": _HOOK_SECONDS}
    # For a hook that waits in the background after a stop, where the harness has such a thing.
    wake_settings: ClassVar[dict[str, Any] | None] = None
    approval: str
    mcp_approval: str | None = None
    # Its sandbox would mount a granted folder read-only, even one that it could write without the grant.
    grant_is_read_only = False

    def hook_files(self, checkouts: Checkouts) -> list[Place]:
        """Returns the files that hold hooks. The first is the one that the harness reads in this checkout."""
        return []

    def server_place(self, root: Path) -> Place:
        raise NotImplementedError

    def server(self, site: Site) -> dict[str, Any]:
        """Returns the settings entry that starts `inbox mcp`."""
        program, *arguments = site.command("mcp")
        return {"command": program, "args": arguments}

    def grant_place(self, root: Path) -> Place | None:
        return None

    def needs_grant(self, folder: Path, checkouts: Checkouts) -> bool:
        return True


class Claude(Harness):
    name, title = "claude", "Claude Code"
    signs = (".claude", "CLAUDE.md", ".mcp.json")
    skills = ".claude/skills"
    # A command that exits 10 counts as a failure, after which PostToolUse does not fire.
    events = ("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop")
    wake_settings: ClassVar = {"timeout": _WAKE_SECONDS, "asyncRewake": True}
    approval = "Trust this folder when Claude Code asks, and allow the inbox commands that it asks about."
    mcp_approval = "Approve the inbox MCP server when Claude Code asks, or in /mcp."

    def hook_files(self, checkouts: Checkouts) -> list[Place]:
        # The main checkout's local settings reach every worktree uncommitted. Identical hooks run once.
        main = checkouts.main
        local = [Place(main / ".claude/settings.local.json", is_for_worktrees=True)] if main else []
        return [Place(checkouts.here / ".claude/settings.json"), *local]

    def server_place(self, root: Path) -> Place:
        return Place(root / ".mcp.json", ("mcpServers", "inbox"))

    def server(self, site: Site) -> dict[str, Any]:
        return {"type": "stdio", **super().server(site)}

    def grant_place(self, root: Path) -> Place:
        return Place(root / ".claude/settings.json", ("sandbox", "filesystem", "allowWrite"))

    def needs_grant(self, folder: Path, checkouts: Checkouts) -> bool:
        return not folder.is_relative_to(checkouts.git_dir or checkouts.here)


class Codex(Harness):
    name, title = "codex", "Codex"
    signs = (".codex",)
    events = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")
    approval = (
        "Start codex, trust the project, and approve the hooks in /hooks. "
        "Until then it ignores these files, and codex exec does not say so. "
        "Run codex exec with --sandbox workspace-write."
    )
    _server_settings: ClassVar = {
        "default_tools_approval_mode": "approve",
        # Otherwise the first turn begins without the tools of a server that takes a second to start.
        "required": True,
        "startup_timeout_sec": 30,
        "tool_timeout_sec": _CALL_SECONDS,
    }

    def hook_files(self, checkouts: Checkouts) -> list[Place]:
        # A worktree runs the main checkout's hooks, provided that it has a .codex folder of its own.
        return [Place((checkouts.main or checkouts.here) / ".codex/hooks.json", bars_bom=True)]

    def server_place(self, root: Path) -> Place:
        return Place(root / ".codex/config.toml", ("mcp_servers", "inbox"), TomlDocument)

    def server(self, site: Site) -> dict[str, Any]:
        return {**super().server(site), "env_vars": _variables(site), **self._server_settings}

    def grant_place(self, root: Path) -> Place:
        return Place(root / ".codex/config.toml", ("sandbox_workspace_write", "writable_roots"), TomlDocument)


class Gemini(Harness):
    name, title = "gemini", "Gemini CLI"
    signs = (".gemini", "GEMINI.md")
    events = ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent")
    hook_settings: ClassVar = {"name": "inbox", "timeout": _HOOK_SECONDS * 1000}
    approval = "Trust this folder when Gemini CLI asks, and allow the inbox commands that it asks about."
    mcp_approval = "Allow the inbox tools when Gemini CLI asks."
    # On Linux its sandbox is a container.
    grant_is_read_only = sys.platform == "linux"

    def _settings(self, root: Path, *keys: str) -> Place:
        return Place(root / ".gemini/settings.json", keys, partial(JsonDocument, comments=True))

    def hook_files(self, checkouts: Checkouts) -> list[Place]:
        return [self._settings(checkouts.here)]

    def server_place(self, root: Path) -> Place:
        return self._settings(root, "mcpServers", "inbox")

    def server(self, site: Site) -> dict[str, Any]:
        secret = [name for name in _variables(site) if any(word in name for word in _SECRET_WORDS)]
        return {**super().server(site), "env": {name: f"${name}" for name in secret}}

    def grant_place(self, root: Path) -> Place:
        return self._settings(root, "tools", "sandboxAllowedPaths")


class OpenCode(Harness):
    name, title = "opencode", "OpenCode"
    signs = (".opencode", "opencode.json", "opencode.jsonc")
    plugin = ".opencode/plugins/inbox.js"
    approval = "Restart OpenCode if it is running: it loads plugins at its start."

    def server_place(self, root: Path) -> Place:
        name = "opencode.jsonc" if (root / "opencode.jsonc").exists() else "opencode.json"
        return Place(
            root / name, ("mcp", "inbox"), partial(JsonDocument, comments=True, trailing_commas=True)
        )

    def server(self, site: Site) -> dict[str, Any]:
        return {"type": "local", "command": site.command("mcp"), "timeout": _CALL_SECONDS * 1000}


HARNESSES = {harness.name: harness for harness in (Claude(), Codex(), Gemini(), OpenCode())}

"""Proposes the settings that a run lacks from what it finds, as a new text for `inbox.toml`."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inbox._commands.runner import AGENT_NAMES
from inbox._crew.settings import Settings
from inbox._errors import InvalidInput
from inbox._git.command import try_git
from inbox._git.files import checkout_root
from inbox._input.config import DEFAULT_POOL, FILE_NAME, Config, Worker

_MOST_BYTES = 1 << 20
_PYTHON = ("pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini", "conftest.py")
_BY_MANIFEST = {"Cargo.toml": "cargo test", "go.mod": "go test ./..."}
_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}


@dataclass(frozen=True)
class Proposal:
    """`text` is the whole file at `path`, and `config` what it means."""

    path: Path
    text: str
    config: Config

    def save(self) -> None:
        try:
            self.path.write_bytes(self.text.encode())
        except OSError as error:
            hint = "Make it writable, or pass --with, --land and --check."
            raise InvalidInput(f"cannot write {self.path} ({error.strerror})", hint) from None


def propose(
    config: Config, settings: Settings, flags: Mapping[str, Any], needs_agent: bool, is_goal: bool
) -> Proposal | None:
    """None if nothing is missing, or no agent is found. In git, a goal's work has to land."""
    import tomlkit

    root = checkout_root(os.path.abspath(settings.folder))
    top = Path(root or os.path.abspath(settings.folder))
    agent = next(filter(shutil.which, AGENT_NAMES), None) if needs_agent else None
    if needs_agent and not agent:
        return None
    is_settled = settings.check or flags.get("no_check")
    check = None if is_settled else usual_check(top)
    can_land = root and (check or is_settled)
    branch = try_git(top, "branch", "--show-current").out if can_land and not settings.branch else None
    if is_goal and root and not can_land:
        hint = "Pass --check COMMAND, or --no-check to land changes untested."
        raise InvalidInput(
            "the goal's work will land, and no command for the project's tests was found", hint
        )
    if is_goal and root and not (branch or settings.branch):
        raise InvalidInput("no branch is checked out for the goal's work to land on", "Pass --land BRANCH.")
    found = {name: value for name, value in {"check": check, "branch": branch}.items() if value}
    if not (found or agent):
        return None
    path, pools = top / FILE_NAME, dict(config.pools)
    data = path.read_bytes() if path.exists() else b""
    document = tomlkit.parse(data.decode(json.detect_encoding(data)))
    document.update(found)
    if agent:
        pools[DEFAULT_POOL] = replace(pools.get(DEFAULT_POOL, Worker()), preset=agent)
        listed = document.setdefault("pools", tomlkit.table(is_super_table=True))
        name = next((each for each in listed if each.lower() == DEFAULT_POOL), DEFAULT_POOL)
        listed.setdefault(name, {})
        listed[name]["agent"] = agent
    new = replace(config, check=check or config.check, branch=branch or config.branch, pools=pools)
    return Proposal(path, tomlkit.dumps(document), new)


def usual_check(top: Path) -> str | None:
    """How the project at `top` runs its tests. Make is the last resort."""

    def text(name: str) -> str:
        with suppress(OSError):
            if (top / name).is_file():
                with open(top / name, errors="replace") as file:
                    return file.read(_MOST_BYTES)
        return ""

    def has(*patterns: str) -> bool:
        return any(next(top.glob(each), None) for each in patterns)

    found = [command for name, command in _BY_MANIFEST.items() if has(name)]
    if has("test_*.py", "test*/**/test_*.py", "test*/**/*_test.py") or "pytest" in "".join(
        map(text, _PYTHON)
    ):
        found.append("uv run pytest -q" if has("uv.lock") else "pytest -q")
    # What `npm init` writes only fails.
    if re.search(r'"test"\s*:\s*"(?!echo \\"Error: no test)', text("package.json")):
        found.append(f"{next((tool for name, tool in _BY_LOCK_FILE.items() if has(name)), 'npm')} test")
    targets = re.findall(r"(?m)^(test|check)[ \t]*:(?!=)", text("Makefile") or text("makefile"))
    return " && ".join(found) or (f"make {max(targets)}" if targets else None)

"""Installs the pinned harnesses from npm into a scratch folder that later runs reuse."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

CODEX = "@openai/codex@0.177.3"
CLAUDE_CODE = "@anthropic-ai/claude-code@2.1.358"
GEMINI_CLI = "@google/gemini-cli@0.72.0"
OPENCODE = "opencode-ai@1.19.5"


def cache_dir() -> Path:
    if override := os.environ.get("INBOX_HARNESS_CACHE"):
        return Path(override).resolve()
    cache = Path(tempfile.gettempdir()) / f"inbox-harnesses-{os.getuid()}"
    cache.mkdir(mode=0o755, exist_ok=True)
    # Programs are run from here, and anyone can create a folder of this name first.
    if cache.lstat().st_uid != os.getuid():
        raise RuntimeError(f"{cache} belongs to another user; set INBOX_HARNESS_CACHE")
    return cache


def install(package: str, program: str) -> Path:
    """Return the path of `program`, installing `package` first if it is not in the cache."""
    prefix = cache_dir() / package.rpartition("/")[2].replace("@", "-")
    complete, path = prefix / "complete", prefix / "node_modules" / ".bin" / program
    if complete.exists():  # another user may run it
        return path
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test workers share the cache
        if not complete.exists():
            if not shutil.which("npm"):
                raise RuntimeError(f"npm is needed to install {package}")
            shutil.rmtree(prefix / "node_modules", ignore_errors=True)
            # npm keeps the caller's environment, which says how to reach the registry.
            command = ["npm", "install", "--prefix", str(prefix), "--no-audit", "--no-fund", package]
            subprocess.run(command, check=True, timeout=600)
            complete.touch()
    return path

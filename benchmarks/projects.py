"""Git repositories for `inbox run` and `inbox work` to work in."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

_SETTINGS = "[user]\nname = Benchmark\nemail = benchmark@example.invalid\n[gc]\nauto = 0\n"


def run_in(folder: Path, *words: str | Path) -> str:
    environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.run(
        words, cwd=folder, env=environment, check=True, capture_output=True, text=True
    ).stdout


def repository(folder: Path, files: Mapping[str, str]) -> Path:
    """One commit on main, with these files."""
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    run_in(folder, "git", "init", "-q", "-b", "main")
    with open(folder / ".git/config", "a") as config:
        config.write(_SETTINGS)
    for words in (("add", "."), ("commit", "-qm", "Start"), ("gc", "-q")):
        run_in(folder, "git", *words)
    return folder

import os
import sys
from pathlib import Path

import pytest

from support import InProcess, new_repository


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees the user's own settings, nor a coding agent that may be running the tests."""
    for name in ("home", "tmp"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith(("CLAUDE", "CODEX"))]:
        monkeypatch.delenv(name)
    return tmp_path / "home"


@pytest.fixture
def repo(tmp_path):
    return new_repository(tmp_path.resolve() / "repo")


@pytest.fixture
def here(repo):
    """Runs inbox in the repository, with the repository's own database."""
    return InProcess(None, repo)

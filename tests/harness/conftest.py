import io
import os
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

from inbox._cli.main import main
from support import Answer, Cli, new_repository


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


class InProcess(Cli):
    """Runs the command without the cost of a process."""

    def __call__(self, *words, json=True, env=None, cwd=None):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            chdir(cwd or self.folder),
            patch.dict(os.environ, env or {}),
            redirect_stdout(out),
            redirect_stderr(err),
        ):
            code = main([*map(str, words), *["--json"] * json])
        return Answer(code, out.buffer.getvalue(), err.buffer.getvalue())


@pytest.fixture
def here(repo):
    """Runs inbox in the repository, with the repository's own database."""
    return InProcess(None, repo)

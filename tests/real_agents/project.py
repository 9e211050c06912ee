"""A scratch repository with a linked worktree, and the bare environment in which everything runs."""

import os
import subprocess
import sys
from pathlib import Path


class Project:
    def __init__(self, root: Path, tmp: Path) -> None:
        self.root = root.resolve()
        self.main = self.root / "main"
        self.worktree = self.root / "worktree"
        self.home = self.root / "home"
        self.tmp = tmp
        self.env = {
            # The interpreter's folder comes first so that its console scripts are the ones found.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        for folder in (self.main, self.home):
            folder.mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self._git("init", "--initial-branch=main")
        self._git("commit", "--allow-empty", "--message=Start")
        self._git("worktree", "add", "-b", "work", str(self.worktree))

    def run(
        self, *command: str, cwd: Path | None = None, env: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Run a command outside any harness, by default in the main checkout, whatever its exit code."""
        return subprocess.run(
            command,
            cwd=cwd or self.main,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=150,
            check=False,
        )

    def inbox(self, *words: str, cwd: Path | None = None) -> None:
        result = self.run("inbox", *words, cwd=cwd)
        assert result.returncode == 0, result.stderr

    def write(self, name: str, text: str) -> Path:
        """Write a file in the main checkout."""
        path = self.main / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def commit(self) -> None:
        """Commit all that is in the main checkout and bring the worktree up to date with it."""
        self._git("add", "--all")
        self._git("commit", "--allow-empty", "--message=Configure")
        self._git("-C", str(self.worktree), "merge", "--ff-only", "main")

    def _git(self, *arguments: str) -> None:
        result = self.run("git", *arguments)
        assert result.returncode == 0, result.stderr

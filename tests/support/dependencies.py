"""Tiny projects, environments and packages, and a way to run a check on a change to them."""

import io
import os
import subprocess
import sys
import zipfile

from inbox._clones.clones import Clones
from inbox._clones.dependencies import Dependencies
from inbox._exec.process import run
from inbox._exec.sandbox import Reach, Role, open_sandbox
from inbox._git.repository import Repository

RIGHT = "def total(a, b): return b + a\n"
BROKEN = "def total(a, b): return a - b\n"
TILL = {
    "src/till/__init__.py": "def total(a, b): return a + b\n",
    "check.py": "import till; assert till.total(1, 2) == 3\n",
    "pyproject.toml": '[project]\nname = "till"\nversion = "1"\n',
    ".gitignore": ".venv\nnode_modules\n",
}


def write(root, files):
    for name, text in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        if text[:2] == "#!":
            path.chmod(0o755)


def venv(folder, files=()):
    """`files` go among its packages."""
    subprocess.run([sys._base_executable, "-m", "venv", "--without-pip", folder], check=True)
    write(next(folder.glob("lib/*/site-packages")), dict(files))
    return folder


def wheel(name, code):
    info, data = f"{name}-1.dist-info", io.BytesIO()
    files = {
        f"{name}.py": code,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
        archive.writestr(f"{info}/RECORD", "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"]))
    return {f"wheels/{name}-1-py3-none-any.whl": data.getvalue()}


def snapshot(folder):
    """Python may cache what it imports, where no sandbox stops that."""
    files = (each for each in folder.rglob("*") if each.is_file() and not each.is_symlink())
    return {each: each.read_bytes() for each in files if each.suffix != ".pyc"}


class Project:
    def __init__(self, root, monkeypatch, is_confined):
        self.root, self._monkeypatch, self._is_confined = root, monkeypatch, is_confined
        self.ran = []
        root.mkdir()
        self.git("init", "-qb", "main")

    def git(self, *words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
        return subprocess.check_output(["git", "-C", self.root, *identity, *words], text=True).strip()

    def commit(self, files):
        write(self.root, files)
        self.git("add", "-A")
        self.git("commit", "-qm", "Change", "--allow-empty")
        return self.git("rev-parse", "HEAD")

    def change(self, files):
        """A commit on top of the checkout, which stays as it is."""
        commit = self.commit(files)
        self.git("reset", "-q", "--hard", "HEAD^")
        return commit

    def on_path(self, folder):
        self._monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def open(self, command, prepare=None):
        repository = Repository(self.root)
        self.command, self.prepare = command, prepare
        self.sandbox = open_sandbox(repository.root, Reach(), (), self._is_confined)
        self.clones = Clones(repository, self.sandbox)
        self.dependencies = Dependencies(repository, self.sandbox, self.clones.home, bool(prepare), [command])

    def execute(self, launch, what):
        self.ran.append(what)
        return run(launch, timeout_seconds=60)

    def check(self, commit="HEAD", command=None):
        with self.clones.scratch(commit) as clone:
            if failure := self.dependencies.provide(clone, self.execute):
                return failure
            if self.prepare:
                assert (finished := run(clone.launch(self.prepare, Role.PREPARE))).ok, finished.output
            return run(clone.launch(command or self.command, Role.CHECK))

    def assert_judges(self, path="src/till/__init__.py", right=RIGHT, broken=BROKEN):
        """The verdict follows the commit, even though the checkout says the opposite."""
        good, bad = self.change({path: right}), self.change({path: broken})
        assert "AssertionError" in self.check(bad).output
        write(self.root, {path: broken})
        assert (finished := self.check(good)).ok, finished.output

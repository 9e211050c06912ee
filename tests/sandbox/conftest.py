"""A scratch user: a home with made-up secrets, a checkout, a database and two clones."""

import os
import sys

import pytest

from inbox._exec.process import run
from inbox._exec.sandbox import Place, Reach, Role, open_sandbox


class Scene:
    def __init__(self, top, monkeypatch, kind):
        self.top, self.kind, self._monkeypatch = top, kind, monkeypatch
        self.home, self.checkout = top / "home", top / "home/shop"
        self.state = self.home / "state"
        self.db = self.write("home/data/inbox.db", "made-up-mail")
        self.write("home/.ssh/key", "made-up-key")
        self.write("home/shop/code.txt", "the user's")
        self.write("home/shop/.git/config", "made-up-remote")
        self.write("home/state/one/clone/code.txt", "the task's")
        self.write("home/state/two/clone/code.txt", "another thread's")
        self.place = Place(self.state / "one/clone", self.state / "one/admin")
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("PATH", "/usr/bin:/bin")
        for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT"):
            monkeypatch.delenv(name, raising=False)
        if kind == "Landlock":
            self.on_path(self.script("broken/bwrap", "echo 'no namespaces' >&2; exit 1").parent)

    def write(self, name, text=""):
        path = self.top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def script(self, name, body):
        path = self.write(name, f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    def on_path(self, folder):
        self._monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def open(self, **grants):
        self.sandbox = open_sandbox(self.checkout, Reach(**grants), (self.db,), self.kind != "none")
        self.sandbox.hide(self.state)
        assert self.sandbox.name == self.kind, self.sandbox.gaps
        return self

    def launch(self, command, role=Role.CHECK, **reach):
        if not hasattr(self, "sandbox"):
            self.open()
        return self.sandbox.launch(command, role, self.place, Reach(**reach))

    def run(self, command, role=Role.CHECK, **reach):
        return run(self.launch(command, role, **reach), timeout_seconds=60)

    def out(self, command, role=Role.CHECK, **reach):
        finished = self.run(command, role, **reach)
        assert finished.ok, finished.output
        return finished.output.strip()


def _scene(kinds):
    @pytest.fixture(params=kinds)
    def scene(request, tmp_path, monkeypatch):
        if sys.platform != "linux":
            pytest.skip("these back ends are Linux's")
        return Scene(tmp_path, monkeypatch, request.param)

    return scene


scene = _scene(["bubblewrap", "Landlock"])
any_scene = _scene(["bubblewrap", "Landlock", "none"])
mounted = _scene(["bubblewrap"])

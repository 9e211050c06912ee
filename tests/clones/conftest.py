"""A user's repository, and attempts in its clones: with no sandbox, and under bubblewrap."""

import threading

import pytest

from inbox._clones.clones import Clones, Closed, Start
from inbox._exec.process import run
from inbox._exec.sandbox import Reach, Role, open_sandbox
from inbox._git.repository import Repository
from support import git
from support.templates import copy_repository


class Desk:
    thread = "thr_0123456789"
    branch = f"inbox/{thread}"
    lines = "".join(f"line {number}\n" for number in range(20))

    def __init__(self, root):
        self.root, self.is_confined, self.options, self.grants = root, False, {}, Reach()

    @property
    def clones(self):
        repository = Repository(self.root)
        sandbox = open_sandbox(repository.root, self.grants, (), self.is_confined)
        return Clones(repository, sandbox, **self.options)

    def hold(self, land="main", **start):
        return self.clones.for_work(self.thread, Start(land, **start), threading.Event())

    def sh(self, clone, script, role=Role.AGENT):
        finished = run(clone.launch(["sh", "-ec", script], role))
        assert finished.ok, finished.output
        return finished.output.strip()

    def attempt(self, script, prepare=None, **start):
        with self.hold(**start) as self.clone:
            if prepare:
                with self.clone.setting_up():
                    self.sh(self.clone, prepare, Role.PREPARE)
                    self.clone.is_prepared = True
            self.said = self.sh(self.clone, script)
            return self.clone.bring_home("Work")

    def changed(self, work):
        return git(self.root, "diff", "--no-renames", "--name-status", work.base, work.commit).split()

    def show(self, work, path):
        return git(self.root, "show", f"{work.commit}:{path}")

    def sweep(self, landed=None):
        return self.clones.sweep(lambda asked: dict.fromkeys(asked, Closed(landed)))


@pytest.fixture
def desk(tmp_path, monkeypatch):
    (settings := tmp_path / "gitconfig").write_text(
        '[protocol "file"]\nallow = always\n[maintenance]\nauto = false\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    files = {"till": Desk.lines, "sign": "shut\n", ".gitignore": "build/\n*.log\n"}
    return Desk(copy_repository(tmp_path / "shop", files))


@pytest.fixture(params=[False, True], ids=["unconfined", "confined"])
def each_desk(desk, request):
    desk.is_confined = request.param
    return desk

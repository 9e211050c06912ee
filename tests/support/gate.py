"""A repository whose changes are made on objects alone, and the gate that they are offered to."""

import os
import subprocess
from contextlib import contextmanager

from inbox._clones.clones import Clones
from inbox._exec.process import run
from inbox._exec.sandbox import Reach, open_sandbox
from inbox._gate.earlier_tests import EarlierTests
from inbox._gate.gate import Gate, Offer
from inbox._git.repository import Repository
from support import git
from support.templates import copy_repository


class Link(str):
    """Where a link leads."""


class Gitlink(str):
    """A submodule's commit."""


class Project:
    """`base` is the tip of main. In `files`, None removes a file, and a text with a shebang is executable."""

    def __init__(self, folder):
        self.folder, self.root = folder, copy_repository(folder / "shop")
        self.base = git(self.root, "rev-parse", "HEAD")
        self.clones_made = 0

    def start(self, files):
        self.base = self.change(files)
        git(self.root, "reset", "-q", "--hard", self.base)

    def change(self, files, on=None):
        script = "commit refs/changes/last\ncommitter T <t@example.invalid> 1700000000 +0000\ndata 4\nWork\n"
        script = f"{script}from {on or self.base}\n".encode()
        for path, text in files.items():
            name = path.encode(errors="surrogateescape")
            if text is None:
                script += b"D %s\n" % name
            elif isinstance(text, Gitlink):
                script += b"M 160000 %s %s\n" % (text.encode(), name)
            else:
                mode = b"120000" if isinstance(text, Link) else b"755" if text.startswith("#!") else b"644"
                script += b"M %s inline %s\ndata %d\n%s\n" % (mode, name, len(text.encode()), text.encode())
        subprocess.run(["git", "fast-import", "--quiet", "--force"], cwd=self.root, input=script, check=True)
        return git(self.root, "rev-parse", "refs/changes/last")

    def write(self, path, text):
        """An untracked file in the user's checkout."""
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755 if text.startswith("#!") else 0o644)

    def hook(self, name, script):
        self.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")

    def show(self, commit, path):
        return git(self.root, "show", f"{commit}:{path}")

    def paths(self, commit):
        return git(self.root, "diff", "--name-only", "--no-renames", self.base, commit).split("\n")

    def message(self, commit):
        return git(self.root, "log", "-1", "--format=%B", commit)

    def earlier_tests(self, patterns=None):
        return EarlierTests(Repository(self.root), patterns)

    def examine(
        self, work, subject="Add the till", account="Built it.", own=None, hooks=True, plan=None, **options
    ):
        commit = self.change(work) if isinstance(work, dict) else work
        gate, *means = self._gate(**options)
        return gate.examine(Offer(self.base, commit, subject, account, own, planned=plan), *means, hooks)

    def rehearse(self, *subjects, **options):
        gate, *means = self._gate(**options)
        gate.rehearse(self.base, subjects, *means)

    def _gate(self, check=None, copy=(), prepare=None, sandboxed=False, inside=""):
        repository = Repository(self.root / inside)
        clones = Clones(repository, open_sandbox(self.root, Reach(), (), sandboxed), copy=copy)

        @contextmanager
        def set_up(commit):
            self.clones_made += 1
            with clones.scratch(commit, "main") as clone:
                if prepare:
                    subprocess.run(prepare, shell=True, cwd=clone.place.root, check=True)
                yield clone

        return (
            Gate(repository, clones, check, None, prepare),
            set_up,
            lambda launch, _: run(launch, timeout_seconds=120),
        )


def new_project(tmp_path, monkeypatch):
    """One whose user has a scratch home, and no settings but a name."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "PRE_COMMIT", "HUSKY"))]:
        monkeypatch.delenv(name)
    for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    project = Project(tmp_path)
    with open(project.root / ".git/config", "a") as settings:
        settings.write("[user]\nname = Tester\nemail = tester@example.invalid\n")
    return project

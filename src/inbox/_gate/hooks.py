"""The repository's hooks for commits and pushes, as the user's checkout and a task's base have them."""

from __future__ import annotations

import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from inbox._clones.files import mode_of
from inbox._exec.sandbox import Reach, toolchains
from inbox._exec.sandbox.home import hook_cache
from inbox._gate.manifests import parts
from inbox._gate.objects import Objects
from inbox._gate.protected import HOOKS, why_named
from inbox._gate.scripts import commands_in
from inbox._git.command import git
from inbox._git.repository import Repository

NAMES = ("pre-commit", "prepare-commit-msg", "commit-msg", "pre-push")
PRE_COMMIT, PREPARE_MESSAGE, CHECK_MESSAGE, PRE_PUSH = NAMES
# What `git lfs install` writes. It judges nothing, and inbox uploads those files itself.
_ONLY_LFS = re.compile(r"#!/bin/sh\ncommand -v git-lfs .*\ngit lfs pre-push \"\$@\"\n*")
# Where a clone has the hooks that are not among the repository's files.
_IN_GIT_FOLDER = ".git/hooks"
_MOST_SCRIPT_BYTES = 1 << 20
_PRE_COMMIT_PYTHON = re.compile(r"^INSTALL_PYTHON='?(/.*?)'?$", re.MULTILINE)


class Hooks:
    def __init__(self, repository: Repository, objects: Objects, base: str, pushes: bool) -> None:
        self._objects, self._root, self._tracked = objects, repository.root, objects.files(base)
        named = git(repository.root, "rev-parse", "--git-path", "hooks")
        self._source = source = Path(os.path.realpath(repository.root / named))
        is_among_files = source.is_relative_to(self._root) and not source.is_relative_to(repository.common)
        # Husky has a stub for every hook in an ignored folder, and the user's scripts in the one above it.
        is_husky = source.name == "_" and (source / "h").is_file()
        elsewhere = f"{_IN_GIT_FOLDER}/_" if is_husky else _IN_GIT_FOLDER
        # Both are from the top of a clone: where git looks for hooks, and where their scripts are.
        self.folder = source.relative_to(self._root).as_posix() if is_among_files else elsewhere
        self.home = (posixpath.dirname(self.folder) or ".") if is_husky else self.folder
        self._home_on_disk = source.parent if is_husky else source
        # The setting may name a link to the folder.
        self.protected = {self.home, posixpath.normpath(named)}
        self.names = [each for each in NAMES if self._is_runnable(each) and self._text(self.home, each)]
        if PRE_PUSH in self.names and (not pushes or _ONLY_LFS.fullmatch(self._text(self.home, PRE_PUSH))):
            self.names.remove(PRE_PUSH)

    def untracked(self) -> Iterator[tuple[str, Path]]:
        """The user's own files that the hooks need, each with its path in a clone."""
        home = self._on_disk(self.home)
        settings = (each for each in self._root.iterdir() if why_named(each.name) == HOOKS)
        inner = (home / each for each in NAMES) if home == self._root else home.rglob("*")
        for top, folder, files in ((self._root, "", settings), (home, self.home, inner)):
            for file in files:
                path = posixpath.normpath(posixpath.join(folder, file.relative_to(top).as_posix()))
                if (
                    path not in self._tracked
                    and file.suffix != ".sample"
                    and (file.is_file() or self.link(file))
                ):
                    yield path, file

    def link(self, file: Path) -> str | None:
        """The base's script to which a hook is a link, if it is one."""
        target = Path(os.path.realpath(file))
        if not file.is_symlink() or not target.is_relative_to(self._root):
            return None
        path = target.relative_to(self._root).as_posix()
        return path if path in self._tracked else None

    def commands(self) -> list[str]:
        """What the hooks run, as far as their text and their managers' settings show."""
        commands = []
        for name in self.names:
            path = posixpath.join(self.home, name)
            if script := path if path in self._tracked else self.link(self._on_disk(self.home) / name):
                commands.append(shlex.quote(f"./{script}"))
            commands.append(self._text(self.home, name))
        for name in (".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml") if commands else ():
            commands += re.findall(
                r"""^[\s-]*(?:entry|run):\s*["']?(.*?)["']?\s*$""", self._text("", name), re.M
            )
        if commands:
            settings = parts("package.json", self._text("", "package.json"), ["lint-staged"])
            commands += commands_in(settings.get(("lint-staged",)))
        return commands

    def reach(self, clone: Path) -> Reach:
        """The Pythons that pre-commit and its hooks run on. The sandbox itself lends its cache."""
        found = (_PRE_COMMIT_PYTHON.search(self._text(self.home, each)) for each in self.names)
        pythons = {Path(each[1]) for each in found if each}
        if not pythons and not self._text("", ".pre-commit-config.yaml"):
            return Reach()
        store = Path(os.path.realpath(hook_cache(os.environ)))
        # A clone with a pre-commit of its own keeps the environment that has the change's dependencies.
        pythons -= {
            each
            for each in pythons
            if each.is_relative_to(self._root)
            and mode_of(clone, each.with_name("pre-commit").relative_to(self._root).as_posix())
        }
        pythons.update(store.glob("repo*/py_env-*/bin/python"))
        needed = {path for each in pythons for path in toolchains.of_program(each) if path.exists()}
        return Reach(read=tuple(sorted(each for each in needed if not each.is_relative_to(store))))

    def _on_disk(self, folder: str) -> Path:
        return self._home_on_disk if folder == self.home else self._root / folder

    def _is_runnable(self, name: str) -> bool:
        if entry := self._tracked.get(posixpath.normpath(f"{self.folder}/{name}")):
            return entry.mode != "100644"
        return bool(self.link(self._source / name)) or os.access(self._source / name, os.X_OK)

    def _text(self, folder: str, name: str) -> str:
        file = self._on_disk(folder) / name
        path = posixpath.normpath(posixpath.join(folder, name))
        if tracked := path if path in self._tracked else self.link(file):
            return self._objects.text(self._tracked[tracked])
        try:
            with open(file, "rb") as opened:
                return os.fsdecode(opened.read(_MOST_SCRIPT_BYTES))
        except OSError:
            return ""

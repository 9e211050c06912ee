"""Finds every way by which a program in a clone could arrive at the user's checkout."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from inbox._clones.dependencies.manifests import PYTHON, Manifests
from inbox._clones.dependencies.paths import moved, names
from inbox._clones.dependencies.python import Environment
from inbox._errors import InvalidInput
from inbox._exec.environment import inherited
from inbox._exec.sandbox import Sandbox
from inbox._exec.sandbox.paths import read, real
from inbox._git.repository import Repository

_SEARCH_PATHS = ("PYTHONPATH", "MYPYPATH", "NODE_PATH")
_NOT_MOVED = ("PATH", "HOME", "PWD", "OLDPWD", "TMPDIR")


class Checkout:
    """The user's checkout and environments, as they were at the start. Raises `InvalidInput`."""

    def __init__(
        self, repository: Repository, sandbox: Sandbox, commands: Sequence[str], is_users: bool = True
    ) -> None:
        """Unless the commands are the user's, nothing that they name is ever run."""
        self.root, self._sandbox, self._is_users = real(repository.root), sandbox, is_users
        self.subfolder = repository.subfolder.rstrip("/")
        self.manifests = Manifests(self.root, None)
        self.manifests.find([*PYTHON, "package.json"])  # now, before anything lands there
        self.words = {word for each in commands for word in re.findall(r"[^\s'\"=;&|()<>:]+", each)}
        self.path = [each for each in os.environ.get("PATH", "").split(os.pathsep) if each]
        # By the entry of PATH that leads to each.
        self.on_path: dict[str, Environment] = {}
        # By their paths in the checkout.
        self.venvs: dict[str, Environment] = {}
        # Programs on PATH that are links into the checkout, or into an environment that leads there.
        self.links: dict[str, Path] = {}
        self.linked: set[Environment] = set()
        if not sandbox.can_mount and (named := next((e for e in commands if names(e, self.root)), None)):
            raise InvalidInput(
                f"`{named}` names your checkout, so it would run your files in place of a task's",
                f"Write the paths in it relative to {self.root}, and use `copy` for untracked files.",
            )
        if any(each.endswith(".py") for each in self.manifests.files):
            self._find_environments()
        self._find_links()

    def _find_environments(self) -> None:
        for entry in filter(os.path.isabs, dict.fromkeys(self.path)):
            python = shutil.which("python", path=entry) or shutil.which("python3", path=entry)
            if python and (found := Environment.of(Path(python), self.root)):
                # One object for each, as it remembers what it has read.
                self.on_path[entry] = next((e for e in self.on_path.values() if e == found), found)
        folders = {"", self.subfolder, *self.manifests.folders(PYTHON)}
        places = [self.root / folder / name for folder in folders for name in (".venv", "venv", "env")]
        places += (active := [each.venv for each in self.on_path.values() if each.venv])
        places += [Path(os.path.normpath(each)) for each in self._named_prefixes()]
        for place in places:
            if not (found := Environment.at(place, self._is_users)):
                continue
            if place.is_relative_to(self.root):
                self.venvs[place.relative_to(self.root).as_posix()] = found
            elif found.venv not in active or any(names(each, place) for each in self.words):
                self.refuse_copy(found, can_move=self._sandbox.can_mount)
        for each in self.on_path.values():
            if each.venv not in [found.venv for found in self.venvs.values()]:
                self.refuse_copy(each, can_move=sys.platform != "win32")

    def _named_prefixes(self) -> Iterator[Path]:
        """The environments whose programs the commands name by path, or reach by a script's #! line."""
        for word in self.words:
            for folder in ("", self.subfolder):
                program = self.root / folder / os.path.expanduser(os.path.expandvars(word))
                if "/" in word and "$VIRTUAL_ENV" not in word.replace("{", ""):
                    yield program.parent.parent
            found = shutil.which(str(program) if "/" in word else word)
            line = re.match(r"#! ?(/\S+)", read(Path(found), 300)) if found else None
            if found and line and real(Path(line[1]).parent) != real(found).parent:
                if names(line[1], self.root) and not self._sandbox.can_mount:
                    hint = f"Start it with `python {found}`, or make its first line `#!/usr/bin/env python`."
                    raise InvalidInput(f"{found} is run by {line[1]}, in your checkout", hint)
                yield Path(line[1]).parent.parent

    def _find_links(self) -> None:
        seen: set[str] = set()
        for folder in dict.fromkeys(map(real, self.path)):
            entries = list(os.scandir(folder)) if os.access(folder, os.R_OK) and folder.is_dir() else []
            for entry in entries if not folder.is_relative_to(self.root) else ():
                # A link to a name beside it, as most of the system's are, leads nowhere new.
                if entry.name not in seen and entry.is_symlink() and "/" in os.readlink(entry):
                    target = real(entry.path)
                    found = Environment.at(target.parent.parent)
                    if found and entry.name in self.words:
                        self.refuse_copy(found)
                    if found and found.leads_to(self.root):
                        self.linked.add(found)
                    if target.is_relative_to(self.root) or found in self.linked:
                        self.links[entry.name] = target
            seen.update(each.name for each in entries)

    def environment(self, folder: str) -> Environment | None:
        """The environment in which the user works on a project."""
        here = [each for path, each in self.venvs.items() if os.path.dirname(path) == folder]
        active = [each for each in self.on_path.values() if each in here]
        return next(iter([*active, *here, *self.on_path.values()]), None)

    def refuse_copy(self, environment: Environment, can_move: bool = True, folder: str | None = None) -> None:
        """With a `folder`, that project depends on the environment, so a release of it counts as a copy."""
        python = environment.venv / "bin/python" if environment.venv else environment.python
        projects = set() if folder is None else {self.manifests.python_name(folder)}
        if name := environment.copy_of(self.root, projects):
            raise InvalidInput(
                f"{python} has its own copy of {name}, which a check would test in place of a task's code",
                f"Install it editable, with `{python} -m pip install -e .` in its folder, or uninstall it.",
            )
        if not can_move and environment.leads_to(self.root):
            raise InvalidInput(
                f"{python} imports from your checkout, which a check would test in place of a task's code",
                "Activate that environment and name its programs without a path, or install bubblewrap.",
            )

    def variables(self, moves: Mapping[Path, Path]) -> dict[str, str]:
        """Those that programs get anyway and that name the checkout's code, with their paths moved."""
        found, passed = {}, ("*",) if self._sandbox.name == "none" else self._sandbox.grants.keep
        for name, value in inherited().items():
            if name in _NOT_MOVED or not names(value, self.root):
                continue
            # A file that git does not track, such as a key, is in no clone.
            is_private = (
                os.path.isfile(value) and os.path.relpath(value, self.root) not in self.manifests.files
            )
            if name in _SEARCH_PATHS or (not is_private and any(fnmatchcase(name, each) for each in passed)):
                found[name] = moved(value, moves)
        return found

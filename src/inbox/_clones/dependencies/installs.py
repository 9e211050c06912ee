"""Keeps one install for each state of the manifests. Clones only ever read or copy it."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

from inbox._clones.dependencies.managers import Kind, Order, cargo_settings, variables
from inbox._clones.dependencies.paths import write
from inbox._exec.process import Finished, Launch
from inbox._exec.sandbox import Place, Reach, Role, Sandbox
from inbox._exec.sandbox.paths import read
from inbox._git.linked import delete_folder, lock_on

# Runs a program under the caller's lease, limits and log. The text says what it is, such as `npm ci`.
Execute = Callable[[Launch, str], Finished]

KEEP_SECONDS = 7 * 24 * 3600
# Of one project's installs, besides those that a clone has.
KEEP_COUNT = 3
# Only folders with such a name are dropped, since the user may keep others here. Its start names the project.
_NAME_LENGTH, _PROJECT_LENGTH = 20, 6
_CACHES = ("UV_CACHE_DIR", "PIP_CACHE_DIR", "POETRY_CACHE_DIR", "npm_config_cache", "YARN_CACHE_FOLDER")
_WAIT = "import fcntl, sys; fcntl.flock(open(sys.argv[1], 'a'), fcntl.LOCK_EX)"


class InstallFailed(Exception):
    def __init__(self, finished: Finished) -> None:
        self.finished = finished


def must(finished: Finished) -> None:
    if not finished.ok:
        raise InstallFailed(finished)


class Installs:
    """An install's folder holds `tree`, with the manifests, and `store`.

    It counts once it has `used`, which lists the clones that were given it.
    """

    def __init__(self, sandbox: Sandbox, folder: Path) -> None:
        self._sandbox, self._folder = sandbox, folder

    def get(self, order: Order, clone: Place, reach: Callable[[Place], Reach], execute: Execute) -> Path:
        """`reach` readies the place of a new install, and says what more it needs."""
        project = _digest(order.kind, order.folder)[:_PROJECT_LENGTH]
        state = self._folder / (project + _digest(order, self._sandbox.name))[:_NAME_LENGTH]
        self._folder.mkdir(parents=True, exist_ok=True)
        while True:
            with _locked(state) as is_held:
                if is_held:
                    if not (state / "used").exists():
                        self._make_room(project)
                        self._install(state, order, reach, execute)
                    write(state / "used", "\0".join({*_clones_of(state), str(clone.admin)}))
                    return state
            # A program waits, so that the caller's lease, time limit and wish to stop all apply.
            wait = Launch([sys.executable, "-ISc", _WAIT, f"{state}.lock"])
            must(execute(wait, "wait for the same install in another clone"))

    def _install(self, state: Path, order: Order, reach: Callable[[Place], Reach], execute: Execute) -> None:
        place, store = Place(state / "tree", state / "admin"), state / "store"
        self._remove(state)
        for folder in (place.root, place.admin, store, state / "home"):
            folder.mkdir(parents=True)
        for path, text in {**dict.fromkeys(order.blanks, ""), **order.files}.items():
            write(place.root / path, text)
        if order.kind is Kind.CARGO:
            write(store / "config.toml", cargo_settings())
        # A package's scripts could spoil a shared cache for other states, so each install has its own.
        env = {each: str(state / "home" / each.lower()) for each in _CACHES} | variables(order.kind, store)
        more = reach(place) | Reach(write=(store, state / "home"), env=env)
        finished = execute(self._sandbox.launch(order.command, Role.PREPARE, place, more), order.command)
        delete_folder(state / "home")
        must(replace(finished, output=f"$ {order.command}\n{finished.output}"))

    def _make_room(self, project: str) -> None:
        states = sorted(self._folder.glob("[0-9a-f]" * _NAME_LENGTH), key=_used_at, reverse=True)
        surplus = [each for each in states if each.name.startswith(project)][KEEP_COUNT - 1 :]
        for state in states:
            with _locked(state) as is_held, suppress(OSError):
                is_old = _used_at(state) < time.time() - KEEP_SECONDS
                if is_held and (is_old or (state in surplus and not _clones_of(state))):
                    self._remove(state)
                    os.unlink(f"{state}.lock")

    def _remove(self, state: Path) -> None:
        (state / "used").unlink(missing_ok=True)
        self._sandbox.end_orphans(Place(state / "tree", state / "admin"))
        delete_folder(state)


def _digest(*about: object) -> str:
    return hashlib.sha256(ascii(about).encode()).hexdigest()


def _used_at(state: Path) -> float:
    """Without locks, only its age tells an install that is under way from one that broke off."""
    for each in (state / "used", state) if sys.platform == "win32" else (state / "used",):
        with suppress(OSError):
            return each.stat().st_mtime
    return 0


def _clones_of(state: Path) -> list[str]:
    return list(filter(os.path.isdir, read(state / "used").split("\0")))


def _locked(state: Path) -> AbstractContextManager[bool]:
    (file := Path(f"{state}.lock")).touch(0o600)
    return lock_on(file)

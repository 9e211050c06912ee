"""Keeps one install for each state of the manifests. Clones only ever read or copy it."""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from inbox._clones.dependencies.managers import Kind, Order, cargo_settings, variables
from inbox._clones.dependencies.paths import write
from inbox._exec.process import Finished, Launch
from inbox._exec.sandbox import Place, Reach, Role, Sandbox

# Runs a program under the caller's lease, limits and log. The text says what it is, such as `npm ci`.
Execute = Callable[[Launch, str], Finished]

KEEP_SECONDS = 7 * 24 * 3600
_WAIT = "import fcntl, sys; fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX)"


class InstallFailed(Exception):
    def __init__(self, finished: Finished) -> None:
        self.finished = finished


def must(finished: Finished) -> None:
    if not finished.ok:
        raise InstallFailed(finished)


class Installs:
    """An install's folder holds `tree`, with the manifests, and `store`. It counts once it has `used`."""

    def __init__(self, sandbox: Sandbox, folder: Path) -> None:
        self._sandbox, self._folder = sandbox, folder

    def get(self, order: Order, reach: Callable[[Place], Reach], execute: Execute) -> Path:
        """`reach` readies the place of a new install, and says what more it needs."""
        about = f"{order!r} {self._sandbox.name}".encode(errors="backslashreplace")
        state = self._folder / hashlib.sha256(about).hexdigest()[:20]
        self._folder.mkdir(parents=True, exist_ok=True)
        while True:
            with _locked(state) as is_held:
                if is_held:
                    if not (state / "used").exists():
                        self._drop_old()
                        self._install(state, order, reach, execute)
                    (state / "used").touch()
                    return state
            # A program waits, so that the caller's lease, time limit and wish to stop all apply.
            wait = Launch([sys.executable, "-ISc", _WAIT, f"{state}.lock"])
            must(execute(wait, "wait for the same install in another clone"))

    def _install(self, state: Path, order: Order, reach: Callable[[Place], Reach], execute: Execute) -> None:
        place, store = Place(state / "tree", state / "admin"), state / "store"
        if state.exists():
            self._sandbox.end_orphans(place)
            shutil.rmtree(state)
        for folder in (place.root, place.admin, store, state / "home"):
            folder.mkdir(parents=True)
        for path, text in {**dict.fromkeys(order.blanks, ""), **order.files}.items():
            write(place.root / path, text)
        if order.kind is Kind.CARGO:
            write(store / "config.toml", cargo_settings())
        # A package's scripts could spoil a shared cache for other states, so each install has its own.
        caches = (
            "UV_CACHE_DIR",
            "PIP_CACHE_DIR",
            "POETRY_CACHE_DIR",
            "npm_config_cache",
            "YARN_CACHE_FOLDER",
        )
        env = {each: str(state / "home" / each.lower()) for each in caches} | variables(order.kind, store)
        more = reach(place) | Reach(write=(store, state / "home"), env=env)
        finished = execute(self._sandbox.launch(order.command, Role.PREPARE, place, more), order.command)
        shutil.rmtree(state / "home", ignore_errors=True)
        must(replace(finished, output=f"$ {order.command}\n{finished.output}"))

    def _drop_old(self) -> None:
        for state in filter(Path.is_dir, self._folder.iterdir()):
            with _locked(state) as is_held, suppress(OSError):
                used = state / "used"
                if (
                    is_held
                    and (used if used.exists() else state).stat().st_mtime < time.time() - KEEP_SECONDS
                ):
                    used.unlink(missing_ok=True)
                    shutil.rmtree(state)


@contextmanager
def _locked(state: Path) -> Iterator[bool]:
    descriptor, is_held = os.open(f"{state}.lock", os.O_CREAT | os.O_RDWR, 0o600), True
    try:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                is_held = False
        yield is_held
    finally:
        os.close(descriptor)

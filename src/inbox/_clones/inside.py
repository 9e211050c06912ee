"""Runs git in a clone where a program has been: always confined, and with one start for each job.

`ours` is a git folder of inbox's own over the clone's files, so nothing that an agent has set counts.
`theirs` is the clone's own, which is only asked what the agent meant. Every answer is a file.
"""

from __future__ import annotations

import io
import os
import shlex
import shutil
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from inbox._clones import files
from inbox._clones.clone import Clone
from inbox._clones.making import NO_SETTINGS
from inbox._exec.process import Process
from inbox._exec.sandbox import Reach, Role
from inbox._git.command import GitFailed, fields

_SECONDS = 1800
_READY = b"inbox-is-ready"
_START = r"""
set -e
own=$1 out=$1/out
ours() { git --git-dir="$own" --work-tree=. "$@"; }
theirs() { git --git-dir=.git --work-tree=. -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }
ask() { name=$1; shift; theirs "$@" >"$out/$name" 2>/dev/null </dev/null || :; }
rm -rf "$out" "$own/index.lock"
mkdir "$out"
"""


def words(each: Iterable[str]) -> str:
    return " ".join(map(shlex.quote, each))


class Inside:
    def __init__(self, clone: Clone) -> None:
        self._clone, self._admin = clone, clone.place.admin

    def make(self) -> None:
        """Take a copy of a new clone's git folder, before any program runs there."""
        unwanted = shutil.ignore_patterns("HEAD", "packed-refs")
        shutil.copytree(self._clone.place.root / ".git", self._admin / "git", ignore=unwanted)
        # With no commit, `git status` lists every tracked file too.
        (self._admin / "git/HEAD").write_text("ref: refs/heads/none\n")

    def run(self, script: str, then: Callable[[], str] = lambda: "") -> None:
        """Run a script, and then the one that `then` makes of its answers."""
        own = self._admin / "git"
        place = self._clone.place
        # Of what the clone's programs get, only the objects: no lent files, and no folder in front of PATH.
        objects = tuple(
            each for each in place.reach.mounts if Path(each.target).is_relative_to(self._admin.parent)
        )
        env = {**NO_SETTINGS, "GIT_OPTIONAL_LOCKS": "1", "GIT_CONFIG_COUNT": "0"}
        reach = Reach(place.reach.read, (own,), objects, env, is_own_git=True)
        command = ["sh", "-c", f'{_START}{script}\necho {_READY.decode()}\neval "$(cat)"', "sh", str(own)]
        launch = self._clone.sandbox.launch(command, Role.CHECK, replace(place, reach=reach))
        paused, exited, heard = threading.Event(), threading.Event(), bytearray()

        def on_output(_: str, chunk: bytes) -> None:
            heard[:] = heard[-len(_READY) :] + chunk
            if _READY in heard:
                paused.set()

        def on_exit() -> None:
            exited.set()
            paused.set()

        process = Process(launch, only_the_end=True, on_exit=on_exit, on_output=on_output)
        try:
            if paused.wait(_SECONDS):
                process.feed(io.BytesIO(b"" if exited.is_set() else os.fsencode(then())))
                exited.wait(_SECONDS)
        finally:
            process.finish()
        if process.code:
            raise GitFailed(f"git failed in it ({process.cause}): {process.stdout.end(2000).strip()}")

    def answer(self, name: str) -> str:
        return files.text_of(self._admin, f"git/out/{name}")

    def listed(self, name: str) -> list[str]:
        return fields(self.answer(name))

    def copy_index(self, own: Path) -> None:
        with files.opened(self._admin, "git/index") as index:
            (own / "index").write_bytes(index.read())
            # By its time, git knows which files may have changed within the same second.
            written = os.fstat(index.fileno()).st_mtime_ns
        os.utime(own / "index", ns=(written, written))

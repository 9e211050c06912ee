"""The demo's scratch folder and its processes. None of them outlives it."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from inbox._api.inbox import Inbox
from inbox._demo.leader import LEADER
from inbox._errors import InboxError, InternalError, InvalidInput, StorageError, WorkFailed
from inbox._exec.watchdog import WATCHDOG, ProcessTree, start_apart

Process = subprocess.Popen[bytes]

# The user's hooks and signing keys have no part in a scratch repository.
OWN_GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Stage:
    def __init__(self, cleanup: ExitStack) -> None:
        try:
            scratch = tempfile.TemporaryDirectory(prefix="inbox-demo-", ignore_cleanup_errors=True)
        except OSError as error:
            raise StorageError(
                f"the demo cannot make its scratch folder: {error}",
                "Set TMPDIR to a folder that you may write to.",
            ) from None
        self.folder = Path(cleanup.enter_context(scratch))
        self.inbox = cleanup.enter_context(Inbox(self.folder / "inbox.db"))
        self.inbox.init()
        # For the repository, in which the board must run to show diffs.
        self.shop = self.folder / "shop"
        self.shop.mkdir()
        self._processes: dict[str, Process] = {}
        cleanup.callback(self._clear)

    def start(self, name: str, *words: str, folder: Path | None = None) -> Process:
        """Runs the module that is the first of `words`."""
        env = {key: value for key, value in os.environ.items() if not key.startswith(("INBOX_", "GIT_"))}
        path = os.pathsep.join([os.path.dirname(sys.executable), env.get("PATH", os.defpath)])
        with open(self.folder / f"{name}.log", "wb") as log:
            process = self._processes[name] = start_apart(
                [sys.executable, "-P", "-m", *words],
                str(folder or self.folder),
                {**env, **OWN_GIT_SETTINGS, "PATH": path},
                subprocess.PIPE,
                log.fileno(),
            )
        WATCHDOG.allow(process.pid, float("inf"))
        return process

    def start_board(self, port: int, opens: bool) -> str:
        """Returns its address."""
        words = ["--db", self.inbox.db, "--agent", LEADER, "board", "--port", str(port)]
        board = self.start("board", "inbox", *words, *([] if opens else ["--no-open"]), folder=self.shop)
        assert board.stdout is not None
        if address := board.stdout.readline().decode().strip():
            return address
        raise self._fault("board", board.wait())

    def kill(self, name: str) -> int:
        """Returns its process id."""
        with self._processes.pop(name) as process:
            if process.poll() is None:
                ProcessTree(process.pid).kill()
        WATCHDOG.forget(process.pid)
        return process.pid

    def check(self) -> None:
        """Raises if a process has failed, since the rest would wait for it."""
        for name, process in self._processes.items():
            if code := process.poll():
                raise self._fault(name, code)

    def _fault(self, name: str, code: int) -> InboxError:
        said = (self.folder / f"{name}.log").read_text(errors="replace").strip()
        message, _, hint = said.partition("\nhint: ")
        cause = message.rpartition("error (")[2].partition("): ")[2]
        if code == InvalidInput.exit_code and hint:
            return InvalidInput(cause, hint)
        if code == WorkFailed.exit_code and hint:
            return WorkFailed(cause, "Run the demo again.")
        return InternalError(
            f"the demo's {name} ended with exit {code}: {said[-1000:] or 'it said nothing'}",
            "Run the demo again. If it ends like this once more, report it as a bug in inbox.",
        )

    def _clear(self) -> None:
        for name in list(self._processes):
            self.kill(name)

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
from inbox._errors import InboxError, InternalError, InvalidInput, StorageError
from inbox._workspace.watchdog import Process, Warden, signal_group, start_apart


class Stage:
    def __init__(self, cleanup: ExitStack) -> None:
        try:
            scratch = tempfile.TemporaryDirectory(prefix="inbox-demo-", ignore_cleanup_errors=True)
        except OSError as error:
            raise StorageError(
                f"the demo cannot make its scratch folder: {error}",
                "Set TMPDIR to a folder that you may write to.",
            ) from None
        self._folder = Path(cleanup.enter_context(scratch))
        self.inbox = cleanup.enter_context(Inbox(self._folder / "inbox.db"))
        self.inbox.init()
        self._warden = Warden()
        self._processes: dict[str, Process] = {}
        cleanup.callback(self._clear)

    def _start(self, name: str, *words: str) -> Process:
        env = {key: value for key, value in os.environ.items() if not key.startswith("INBOX_")}
        with open(self._folder / f"{name}.log", "wb") as log:
            process = self._processes[name] = start_apart(
                [sys.executable, "-P", "-m", *words], str(self._folder), env, subprocess.PIPE, log.fileno()
            )
        self._warden.allow(process.pid, float("inf"))
        return process

    def start_member(self, name: str, folder: str, pause: float, who_answers: str) -> int:
        """Returns its process id."""
        return self._start(name, "inbox._demo", self.inbox.db, name, folder, str(pause), who_answers).pid

    def start_board(self, port: int, opens: bool) -> str:
        """Returns its address."""
        words = ["--db", self.inbox.db, "--agent", LEADER, "board", "--port", str(port)]
        board = self._start("board", "inbox", *words, *([] if opens else ["--no-open"]))
        assert board.stdout is not None
        if address := board.stdout.readline().decode().strip():
            return address
        raise self._fault("board", board.wait())

    def kill(self, name: str) -> int:
        """Returns its process id."""
        with self._processes.pop(name) as process:
            if process.poll() is None:
                signal_group(process.pid, force=True)
        self._warden.withdraw(process.pid)
        return process.pid

    def check(self) -> None:
        """Raises if a process has failed, since the rest would wait for it."""
        for name, process in self._processes.items():
            if code := process.poll():
                raise self._fault(name, code)

    def _fault(self, name: str, code: int) -> InboxError:
        said = (self._folder / f"{name}.log").read_text(errors="replace").strip()
        message, _, hint = said.partition("\nhint: ")
        if code == InvalidInput.exit_code and hint:
            return InvalidInput(message.partition("): ")[2], hint)
        return InternalError(
            f"the demo's {name} ended with exit {code}: {said[-1000:] or 'it said nothing'}",
            "Run the demo again. If it ends like this once more, report it as a bug in inbox.",
        )

    def _clear(self) -> None:
        for name in list(self._processes):
            self.kill(name)
        self._warden.close()

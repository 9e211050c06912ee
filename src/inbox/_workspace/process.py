"""One run of the command, with everything that it starts."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import IO

from inbox._workspace.output import Capture, censored
from inbox._workspace.watchdog import Warden, group_exists, signal_group, start_apart

# Between SIGTERM and SIGKILL.
GRACE_SECONDS = 3.0
# How long what the command left behind, such as a `tee`, may go on writing.
_DRAIN_SECONDS = 0.5
_POLL_SECONDS = 0.02
# Unlike the default, it needs no file descriptor, so running out of them cannot cost any output.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Run:
    def __init__(
        self,
        words: list[str],
        folder: str | None,
        env: dict[str, str],
        warden: Warden,
        db_name: str,
        on_exit: Callable[[], None],
    ) -> None:
        """Raises `OSError` if the command cannot be started."""
        self._target, self._db_name = os.fsencode(env["INBOX_DB"]), os.fsencode(db_name)
        self.stdout, self.stderr = Capture("stdout"), Capture("stderr")
        self._warden, self._on_exit = warden, on_exit
        self._process = start_apart(words, folder, env, subprocess.PIPE, subprocess.PIPE)
        self._over = False
        self._lock = threading.Lock()
        self._readers = [
            _in_background(self._read, self._process.stdout, self.stdout),
            _in_background(self._read, self._process.stderr, self.stderr),
        ]
        _in_background(self._reap)

    @property
    def code(self) -> int | None:
        return self._process.returncode

    @property
    def cause(self) -> str:
        """How it ended, in words."""
        assert self.code is not None
        if self.code >= 0:
            return f"Exit {self.code}"
        return f"Killed by {next((each.name for each in signal.Signals if each == -self.code), 'a signal')}"

    def has_exited(self) -> bool:
        """Asks the kernel, since after a freeze the thread that reaps it may not have had its turn yet."""
        if self.code is None and not hasattr(os, "waitid"):  # Windows, and macOS before Python 3.13
            return self._process.poll() is not None
        if self.code is None:
            try:
                if os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
                    return False
            except ChildProcessError:
                pass  # reaped just now
            self._process.wait()
        return True

    def allow(self, seconds: float) -> None:
        """Unless this is called again within `seconds`, the command is killed."""
        with self._lock:
            if not self._over:
                self._warden.allow(self._process.pid, seconds)

    def feed(self, brief: bytes) -> None:
        _in_background(self._write, self._process.stdin, brief)

    def finish(self, hurry: threading.Event) -> None:
        """End the command if it still runs, and whatever it left running. Then its output is complete."""
        if self.code is not None:
            self._join_readers(_DRAIN_SECONDS)
        group, deadline = self._process.pid, time.monotonic() + GRACE_SECONDS
        if self.code is None or group_exists(group):
            signal_group(group, force=False)
            while group_exists(group) and time.monotonic() < deadline and not hurry.wait(_POLL_SECONDS):
                if self.code is not None and not any(reader.is_alive() for reader in self._readers):
                    # What remains is probably dead already, and only waits for init to reap it.
                    deadline = min(deadline, time.monotonic() + _DRAIN_SECONDS)
            signal_group(group, force=True)
        self._process.wait()
        with self._lock:
            self._over = True
            self._warden.withdraw(group)
        self._join_readers(_DRAIN_SECONDS if sys.platform == "win32" else 60)

    def discard(self) -> None:
        self.stdout.discard()
        self.stderr.discard()

    def _join_readers(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for reader in self._readers:
            reader.join(max(deadline - time.monotonic(), 0))

    def _reap(self) -> None:
        self._process.wait()
        self._on_exit()

    def _write(self, pipe: IO[bytes], brief: bytes) -> None:
        with pipe:
            rest = memoryview(brief)
            try:
                while rest:
                    rest = rest[pipe.write(rest) :]
            except OSError:
                pass  # it does not want the brief

    def _read(self, pipe: IO[bytes], capture: Capture) -> None:
        # A command that prints its environment must not publish the database's password.
        for chunk in censored(self._chunks(pipe), self._target, self._db_name):
            capture.add(chunk)

    def _chunks(self, pipe: IO[bytes]) -> Iterator[bytes]:
        with pipe, _Selector() as selector:
            if sys.platform != "win32":
                selector.register(pipe, selectors.EVENT_READ)
            while True:
                # A process that left the group may hold the pipe for ever, so the end is one last read.
                is_last = self._over
                if sys.platform == "win32" or selector.select(0 if is_last else 0.2):
                    if not (chunk := os.read(pipe.fileno(), 1 << 20)):
                        return
                    yield chunk
                if is_last:
                    return


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread

"""A small process that ends the runner's commands when the runner cannot: it was killed, frozen or cut off.

The runner writes `GROUP SECONDS` to keep a process group alive for so long, and `GROUP` alone to withdraw it.
This file also runs as a script, so it imports nothing of inbox.
"""

from __future__ import annotations

import os
import queue
import signal
import subprocess
import sys
import threading
import time

_GRACE_SECONDS = 1.0


def signal_group(group: int, force: bool) -> None:
    try:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(group)], capture_output=True, check=False)
        else:
            os.killpg(group, signal.SIGKILL if force else signal.SIGTERM)
    except OSError:
        pass  # it is gone already


def group_exists(group: int) -> bool:
    if sys.platform == "win32":
        return False  # there, the first signal is final
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


def start_apart(
    words: list[str], cwd: str | None, env: dict[str, str] | None, stdout: int, stderr: int
) -> Process:
    """Start a process that leads its own group, out of reach of the terminal's Ctrl-C."""
    return subprocess.Popen(
        words,
        bufsize=0,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


Process = subprocess.Popen[bytes]


class Warden:
    """The runner's end of the pipe. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process = self._start()

    def _start(self) -> Process:
        return start_apart(
            [sys.executable, "-I", "-S", __file__], None, None, subprocess.DEVNULL, subprocess.DEVNULL
        )

    def allow(self, group: int, seconds: float) -> None:
        self._tell(f"{group} {seconds}\n")

    def withdraw(self, group: int) -> None:
        self._tell(f"{group}\n")

    def _tell(self, line: str) -> None:
        with self._lock:
            try:
                if self._process.poll() is not None:
                    self._process = self._start()  # each command is named again at its next renewal
                assert self._process.stdin is not None
                self._process.stdin.write(line.encode())
            except (OSError, ValueError):
                pass  # the lease's token still fences the command off

    def close(self) -> None:
        with self._lock:
            self._process.communicate()


def _watch() -> None:
    lines: queue.SimpleQueue[list[bytes]] = queue.SimpleQueue()

    def listen() -> None:
        for line in sys.stdin.buffer:
            lines.put(line.split())
        lines.put([])

    threading.Thread(target=listen, daemon=True).start()
    deadlines: dict[int, float] = {}
    while True:
        soonest = min(deadlines.values(), default=float("inf"))
        try:
            words = lines.get(timeout=min(max(soonest - time.monotonic(), 0), 3600))
        except queue.Empty:
            for group in [group for group, deadline in deadlines.items() if deadline <= time.monotonic()]:
                # By force: a command that caught the signal and exited 0 would pass for finished.
                signal_group(group, force=True)
                del deadlines[group]
            continue
        if not words:
            break
        if words[1:]:
            deadlines[int(words[0])] = time.monotonic() + float(words[1])
        else:
            deadlines.pop(int(words[0]), None)
    for group in deadlines:
        signal_group(group, force=False)
    if deadlines:
        time.sleep(min(max(min(deadlines.values()) - time.monotonic(), 0), _GRACE_SECONDS))
    for group in deadlines:
        signal_group(group, force=True)


if __name__ == "__main__":
    _watch()

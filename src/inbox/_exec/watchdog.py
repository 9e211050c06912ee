"""Ends a command with everything that it started, even when its runner is killed, frozen or cut off.

The watchdog is a small process. It reads `PID SECONDS` to let a command live so long, and `PID` alone to
forget the command. This file is also its script, so it imports nothing of inbox.
"""

from __future__ import annotations

import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

_GRACE_SECONDS = 1.0
# A process may fork between being listed and being killed.
_KILL_ROUNDS = 5


def _living_processes() -> Iterator[tuple[int, int, int]]:
    """Yields the id, the parent and the session of each process that is no zombie."""
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
                state, parent, _, session = file.read(1024).rpartition(b")")[2].split()[:4]
                if state != b"Z":
                    yield int(name), int(parent), int(session)
    elif sys.platform != "win32":
        listed = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, check=False)
        for pid, parent, state in map(bytes.split, listed.stdout.splitlines()):
            with suppress(OSError):
                if not state.startswith(b"Z"):
                    yield int(pid), int(parent), os.getsid(int(pid))


class ProcessTree:
    """The session that a command leads, and the sessions that its descendants lead.

    A daemon has left both its session and its parent, and so is no part of the tree.
    """

    def __init__(self, leader: int) -> None:
        self._leader, self._sessions = leader, {leader}

    def members(self) -> set[int]:
        try:
            processes = list(_living_processes())
        except OSError:
            return set()  # the leader's own group is signalled all the same
        while True:
            members = {pid for pid, _, session in processes if session in self._sessions}
            found = {session for _, parent, session in processes if parent in members}
            if found <= self._sessions:
                return members
            self._sessions |= found

    def terminate(self) -> None:
        self._signal(signal.SIGTERM)

    def kill(self) -> None:
        for _ in range(_KILL_ROUNDS):
            if not self._signal(getattr(signal, "SIGKILL", signal.SIGTERM)):
                return

    def _signal(self, number: int) -> bool:
        """Returns whether any member was left to signal."""
        if sys.platform == "win32":
            words = ["taskkill", "/T", "/F", "/PID", str(self._leader)]
            with suppress(OSError):
                subprocess.run(words, capture_output=True, check=False)
            return False
        members, groups = self.members(), {self._leader}
        for pid in members:
            with suppress(OSError):
                groups.add(os.getpgid(pid))
        for group in groups:
            with suppress(OSError):
                os.killpg(group, number)
        return bool(members)


def start_apart(
    command: list[str] | str, cwd: str | None, env: dict[str, str] | None, stdout: int, stderr: int
) -> subprocess.Popen[bytes]:
    """Start a process in a session of its own, out of reach of Ctrl-C. A string goes through the shell."""
    return subprocess.Popen(
        command,
        shell=isinstance(command, str),
        bufsize=0,
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


class Watchdog:
    """Starts the watchdog process on first use, and talks to it. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def allow(self, pid: int, seconds: float) -> None:
        self._tell(f"{pid} {seconds}\n")

    def forget(self, pid: int) -> None:
        self._tell(f"{pid}\n")

    def _tell(self, line: str) -> None:
        # If this fails, the lease's token still fences the command off.
        with self._lock, suppress(OSError, ValueError):
            if self._process is None or self._process.poll() is not None:
                # After a restart, each command is named again at its next renewal.
                words = [sys.executable, "-I", "-S", __file__]
                self._process = start_apart(words, None, None, subprocess.DEVNULL, subprocess.DEVNULL)
            assert self._process.stdin is not None
            self._process.stdin.write(line.encode())


# One serves the whole process, and ends with it.
WATCHDOG = Watchdog()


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
            for pid in [pid for pid, deadline in deadlines.items() if deadline <= time.monotonic()]:
                # By force: a command that caught the signal and exited 0 would pass for finished.
                ProcessTree(pid).kill()
                del deadlines[pid]
            continue
        if not words:
            break
        if words[1:]:
            deadlines[int(words[0])] = time.monotonic() + float(words[1])
        else:
            deadlines.pop(int(words[0]), None)
    trees = [ProcessTree(pid) for pid in deadlines]
    for tree in trees:
        tree.terminate()
    if trees:
        time.sleep(min(max(min(deadlines.values()) - time.monotonic(), 0), _GRACE_SECONDS))
    for tree in trees:
        tree.kill()


if __name__ == "__main__":
    _watch()

"""Finds the process that holds the write lock of a SQLite inbox."""

from __future__ import annotations

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from inbox._store.errors import LockHolder

# Prints who has locked byte 120 of the -shm file, which is SQLite's write lock. It needs a process of its
# own, since closing that file here would drop this process's locks on it.
_ASK_THE_KERNEL = """
import fcntl, struct, sys
if sys.platform == "linux":
    layout, lock, pid_at = "hhqqi", (fcntl.F_WRLCK, 0, 120, 1, 0), 4
else:
    layout, lock, pid_at = "qqihh", (120, 1, 0, fcntl.F_WRLCK, 0), 2
with open(sys.argv[1], "rb") as file:
    answer = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, *lock) + bytes(16))
print(struct.unpack_from(layout, answer)[pid_at])
"""


def lock_holder(path: str) -> LockHolder | None:
    """Returns None if the lock is free by now, or if a sandbox hides its holder."""
    path = os.path.realpath(path)
    # SQLite's own lock comes first: the head of inbox's queue may itself be waiting for another program.
    told = _output(sys.executable, "-ISc", _ASK_THE_KERNEL, path + "-shm")
    pid = (int(told) if told.isdigit() else 0) or _head_of_queue(path + "-lock")
    if pid <= 0:
        return None
    state, program = _state_and_program(pid)
    who = f"process {pid} ({program})" if program else f"process {pid}"
    if state.startswith(("T", "t")):
        remedy = (
            f"Resume it (kill -CONT {pid}), or end it (kill -KILL {pid}), which undoes only its own write."
        )
        return LockHolder(pid, f"{who}, which is stopped", remedy)
    return LockHolder(pid, who, f"Let it finish, or end it (kill {pid}), which undoes only its own write.")


def _head_of_queue(lock_path: str) -> int:
    with suppress(OSError, ValueError):
        locks = Path("/proc/locks").read_text(encoding="ascii")
        found = os.stat(lock_path)
        file = f"{os.major(found.st_dev):02x}:{os.minor(found.st_dev):02x}:{found.st_ino}"
        for fields in map(str.split, locks.splitlines()):
            if fields[1:2] == ["FLOCK"] and fields[5:6] == [file]:
                return int(fields[4])
    return 0


def _state_and_program(pid: int) -> tuple[str, str]:
    try:
        name, _, rest = Path(f"/proc/{pid}/stat").read_text("utf-8", "replace").rpartition(") ")
    except OSError:
        state, _, program = _output("ps", "-o", "stat=", "-o", "comm=", "-p", str(pid)).partition(" ")
        return state, os.path.basename(program.strip())
    return rest[:1], name.partition("(")[2]


def _output(*words: str) -> str:
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=5, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace").strip()

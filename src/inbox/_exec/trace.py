"""What a launch leaves on disk, so that its program can be ended and cleared away even by another process."""

from __future__ import annotations

import json
import os
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inbox._errors import InvalidState
from inbox._exec.folders import opened
from inbox._exec.watchdog import ProcessTree
from inbox._git.linked import delete_folder

# Every process of a launch inherits it, so daemons are found too.
MARK = "INBOX_LAUNCH"
_DEATH_SECONDS = 10


class Trace:
    """`records` is a folder that no confined program can reach."""

    def __init__(self, records: Path, name: str | None = None) -> None:
        self.name = name or os.urandom(6).hex()
        self._record = records / f"{self.name}.jsonl"
        # Where a wrapper writes the program's true exit code.
        self.status = records / f"{self.name}.status"
        self.ends_daemons = False
        if name is None:
            records.mkdir(parents=True, exist_ok=True)
            self._record.touch()

    def add_folder(self, folder: Path) -> None:
        self._note("folder", str(folder))

    def add_mount_point(self, root: Path, parts: tuple[str, ...]) -> None:
        self._note("point", str(root), *parts)

    def started(self, pid: int) -> None:
        with suppress(OSError):  # the mark still finds it
            self._note("process", str(pid), _birth(pid))

    def code(self, seen: int) -> int:
        """The program's exit code. A wrapper reports a signal as 128 + N, and itself dies of SIGTERM."""
        with suppress(OSError, ValueError), self.status.open("rb") as file:
            told = int(file.read(8))
            if seen == -signal.SIGTERM or (told < 0 and seen == 128 - told):
                return told
        return seen

    def clear(self) -> None:
        """Call it once the program has ended."""
        if self.ends_daemons:
            _kill([self])
        for root, *parts in reversed(self._notes("point")):
            with suppress(OSError), opened(Path(root), parts[:-1]) as folder:
                found = os.stat(parts[-1], dir_fd=folder, follow_symlinks=False)
                if stat.S_ISDIR(found.st_mode):
                    os.rmdir(parts[-1], dir_fd=folder)
                elif found.st_size == 0:
                    os.unlink(parts[-1], dir_fd=folder)
        for (path,) in self._notes("folder"):
            delete_folder(Path(path))
        for each in (self.status, self._record):
            with suppress(OSError):
                each.unlink()

    def sessions(self, marked: set[int]) -> set[int]:
        """Ids are used again, so a session counts only if its leader's birth or a member's mark fits."""
        return {
            int(pid)
            for pid, birth in self._notes("process")
            if int(pid) in marked or (birth and birth == _birth(int(pid)))
        }

    def _note(self, *words: str) -> None:
        with self._record.open("a") as file:
            file.write(json.dumps(words) + "\n")

    def _notes(self, kind: str) -> list[list[str]]:
        notes = []
        with suppress(OSError, ValueError), self._record.open() as file:
            for line in file:
                notes.append(json.loads(line))
        return [words[1:] for words in notes if words[0] == kind]


def end_all(records: Path) -> None:
    """Kill the programs of all launches that were never cleared, wait for their death, and clear them."""
    traces = [Trace(records, each.stem) for each in records.glob("*.jsonl")]
    if traces and (living := _kill(traces)):
        raise InvalidState(
            f"Process {min(living)}, which an earlier runner started, cannot be ended.",
            "End it, then try again.",
        )
    for each in traces:
        each.clear()


def _kill(traces: list[Trace]) -> set[int]:
    """Returns the processes that would not die."""
    deadline = time.monotonic() + _DEATH_SECONDS
    trees: dict[int, ProcessTree] = {}
    while True:
        marked = dict(_marked([f"{MARK}={each.name}".encode() for each in traces]))
        leaders = {pid for pid, session in marked.items() if pid == session}
        leaders.update(*(each.sessions(set(marked.values())) for each in traces))
        trees = {leader: ProcessTree(leader) for leader in leaders} | trees
        living = set(marked).union(*(tree.members() for tree in trees.values()))
        if not living or time.monotonic() > deadline:
            return living
        for pid in living:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _ps(*words: str) -> bytes:
    env = {"LC_ALL": "C", "TZ": "UTC"}
    return subprocess.run(["/bin/ps", *words], capture_output=True, check=False, env=env).stdout


def _birth(pid: int) -> str:
    """Tells a process from any other that has had its id. Empty if there is none."""
    with suppress(OSError):
        if sys.platform == "linux":
            ticks = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19]
            return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {int(ticks)}"
        return _ps("-o", "lstart=", "-p", str(pid)).decode().strip()
    return ""


def _environments() -> Iterator[tuple[int, bytes]]:
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                yield int(name), Path(f"/proc/{name}/environ").read_bytes()
    elif sys.platform == "darwin":
        for line in _ps("-AEww", "-o", "pid=,command=").splitlines():
            with suppress(ValueError, IndexError):
                yield int(line.split()[0]), line


def _marked(marks: list[bytes]) -> Iterator[tuple[int, int]]:
    """Each process that bears one of the marks, with its session."""
    for pid, environment in _environments():
        with suppress(OSError):
            if any(mark in environment for mark in marks):
                yield pid, os.getsid(pid)

"""The lock that inbox's SQLite writers queue on.

SQLite's own busy handler sleeps and retries, which starves some writers for seconds; the kernel hands an
`flock` on fairly. Holding it through the commit also keeps checkpoints from overlapping writes, which is
what triggers the WAL-reset bug of SQLite before 3.51.3.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

if sys.platform != "win32":
    import fcntl

# The next in the queue needs a moment to wake, in which the last holder could take the lock again.
_TURN_SECONDS = 0.0005


class WriteLock:
    """One connection's handle on the lock file. Without `flock`, SQLite's own locking serves alone.

    `flock` has no time limit, so a thread waits in it. That thread outlives a wait that was given up, and
    serves the next one.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._fd: int | None = None
        self._had_to_queue = False
        self._released_at = 0.0
        self._is_held = False
        self._guard = _thread.allocate_lock()
        self._is_queued = self._is_wanted = False
        self._failure: OSError | None = None
        self._granted = _thread.allocate_lock()
        self._granted.acquire()

    def acquire(self, seconds: float) -> bool:
        if sys.platform == "win32" or self._is_held:
            return True
        if self._fd is None:
            self._fd = _open(self._path)
        if self._had_to_queue and (rest := self._released_at + _TURN_SECONDS - time.monotonic()) > 0:
            time.sleep(rest)
        try:
            self._had_to_queue = not self._take_or_queue(self._fd)
            self._is_held = not self._had_to_queue or self._granted.acquire(timeout=max(seconds, 0))
        finally:
            if not self._is_held:
                self._give_up(self._fd)
        if self._failure is not None:
            failure, self._failure, self._is_held = self._failure, None, False
            raise failure
        return self._is_held

    def _take_or_queue(self, fd: int) -> bool:
        assert sys.platform != "win32"
        with self._guard:
            if not self._is_queued:
                try:
                    fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return True
                except BlockingIOError:
                    _thread.start_new_thread(self._wait, (os.dup(fd),))
            self._is_queued = self._is_wanted = True
        return False

    def _wait(self, copy: int) -> None:
        assert sys.platform != "win32"
        try:
            fcntl.flock(copy, fcntl.LOCK_EX)
        except OSError as error:
            self._failure = error
        with self._guard:
            self._is_queued = False
            if self._is_wanted:
                self._granted.release()
            elif self._failure is None:
                # Closing is not enough: a forked child may have a copy of the descriptor.
                fcntl.flock(copy, fcntl.LOCK_UN)
            os.close(copy)

    def _give_up(self, fd: int) -> None:
        assert sys.platform != "win32"
        with self._guard:
            self._is_wanted = False
            # The lock may have been granted just now.
            self._granted.acquire(blocking=False)
            fcntl.flock(fd, fcntl.LOCK_UN)

    def release(self) -> None:
        if sys.platform != "win32" and self._is_held and self._fd is not None:
            self._is_held = False
            fcntl.flock(self._fd, fcntl.LOCK_UN)
            self._released_at = time.monotonic()

    def close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)


def _open(path: str) -> int:
    try:
        # NFS grants an exclusive lock only to a descriptor that is open for writing.
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except PermissionError:
        # Another user's file, in an inbox that a group shares.
        return os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)

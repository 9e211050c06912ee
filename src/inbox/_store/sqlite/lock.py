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
    """One connection's handle on the lock file. Without `flock`, SQLite's own locking serves alone."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._fd: int | None = None
        self._had_to_queue = False
        self._released_at = 0.0

    def acquire(self, seconds: float) -> bool:
        if sys.platform == "win32":
            return True
        if self._fd is None:
            self._fd = os.open(self._path, os.O_RDONLY | os.O_CREAT, 0o666)
        if self._had_to_queue and (rest := self._released_at + _TURN_SECONDS - time.monotonic()) > 0:
            time.sleep(rest)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._had_to_queue = True
            return self._queue(self._fd, seconds)
        self._had_to_queue = False
        return True

    def _queue(self, fd: int, seconds: float) -> bool:
        """`flock` has no time limit, so a thread waits in it, on a copy of the descriptor."""
        assert sys.platform != "win32"
        granted = _thread.allocate_lock()
        granted.acquire()
        failures: list[OSError] = []

        def wait(copy: int) -> None:
            try:
                fcntl.flock(copy, fcntl.LOCK_EX)
            except OSError as error:
                failures.append(error)
            os.close(copy)
            granted.release()

        _thread.start_new_thread(wait, (os.dup(fd),))
        held = False
        try:
            held = granted.acquire(timeout=max(seconds, 0))
        finally:
            if not held:
                # The copy is now the last descriptor, so a late grant ends as the thread closes it.
                self.close()
        if failures:
            raise failures[0]
        return held

    def release(self) -> None:
        if sys.platform != "win32" and self._fd is not None:
            fcntl.flock(self._fd, fcntl.LOCK_UN)
            self._released_at = time.monotonic()

    def close(self) -> None:
        fd, self._fd = self._fd, None
        if fd is not None:
            os.close(fd)

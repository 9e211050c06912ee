"""Waking on one machine: each waiter has a named pipe, and writers write to it.

A pipe's name has the code of its database, and then those of its topics. Pipes work across sandboxes that
forbid sockets and hide process ids.
"""

from __future__ import annotations

import _thread
import os
import stat
import sys

from inbox._store import Subscription, topic_code
from inbox._store.sqlite import known_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

_SWEPT_PER_SUBSCRIPTION = 4
_SHARED = "/tmp"


def folder_of(db: str) -> str:
    """The pipes lie beside the database, but never in `.git`, where Claude Code renames them and warns."""
    db = known_path(db)
    if sys.platform == "win32" or ".git/" not in db:
        return db + "-wake"
    # Not TMPDIR, which differs between a sandbox and the writers outside it.
    return f"{_SHARED}/inbox-wake-{os.getuid()}"


def pipes(db: str) -> list[str]:
    """The paths of the pipes of the database's waiters."""
    folder, code = folder_of(db), topic_code(db) + "."
    return [os.path.join(folder, name) for name in _names(folder) if name.startswith(code)]


def notify(db: str, topics: Collection[str]) -> None:
    """Wakes the topics' waiters. Never fails: the change is already committed, and waiters poll as well."""
    if names := _names(folder := folder_of(db)):
        own, codes = topic_code(db) + ".", {topic_code(topic) for topic in topics}
        for name in names:
            if name.startswith(own) and not codes.isdisjoint(name.split(".")):
                _write_or_remove(f"{folder}/{name}", b"\n")


def subscribe(db: str, topics: Collection[str]) -> Subscription:
    if sys.platform != "win32":
        try:
            return _Pipe(db, topics)
        except (OSError, ImportError):  # ImportError: some macOS builds have no poll()
            pass
    return _Polling()


def _is_trusted(folder: str) -> bool:
    """Anyone can take the shared folder's name first."""
    if sys.platform == "win32" or folder.endswith("-wake"):
        return True
    found = os.lstat(folder)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder) if _is_trusted(folder) else []
    except OSError:
        return []


def _write_or_remove(path: str, data: bytes) -> None:
    """Write to a waiter's pipe, or remove it if the waiter is dead."""
    if sys.platform == "win32":
        return
    try:
        try:
            fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        except OSError as error:
            from errno import ENXIO

            if error.errno == ENXIO:
                os.unlink(path)
            return
        try:
            if data and stat.S_ISFIFO(os.fstat(fd).st_mode):
                os.write(fd, data)
        finally:
            os.close(fd)
    except OSError:
        pass


class _Pipe(Subscription):
    def __init__(self, db: str, topics: Collection[str]) -> None:
        assert sys.platform != "win32"
        from select import POLLIN, poll

        folder = folder_of(db)
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o777 if folder.endswith("-wake") else 0o700, exist_ok=True)
        if not _is_trusted(folder):
            raise PermissionError(folder)
        self._sweep(folder)
        unique = os.urandom(6).hex()
        self._path = os.path.join(folder, ".".join([*map(topic_code, (db, *topics)), "w" + unique]))
        # A pipe without a reader counts as dead, so it gets its name only once it has one.
        draft = os.path.join(folder, "new-" + unique)
        self._fds: list[int] = []
        os.mkfifo(draft)
        try:
            # Holding the writing end too keeps the pipe from signalling end-of-file after each write.
            for access in (os.O_RDONLY, os.O_WRONLY):
                self._fds.append(os.open(draft, access | os.O_NONBLOCK))
            os.rename(draft, self._path)
        except BaseException:
            self._path = draft
            self.close()
            raise
        self._poll = poll()
        self._poll.register(self._fds[0], POLLIN)

    @staticmethod
    def _sweep(folder: str) -> None:
        """Checks a few pipes at random, since no write may ever come for a dead waiter's topics."""
        names = [name for name in _names(folder) if not name.startswith("new-")]
        start = int.from_bytes(os.urandom(2)) % (len(names) or 1)
        for name in (names[start:] + names[:start])[:_SWEPT_PER_SUBSCRIPTION]:
            _write_or_remove(os.path.join(folder, name), b"")

    def sleep(self, seconds: float) -> None:
        if self._poll.poll(seconds * 1000):
            try:
                os.read(self._fds[0], 65536)
            except BlockingIOError:
                pass

    def interrupt(self) -> None:
        try:
            os.write(self._fds[1], b"\n")
        except BlockingIOError:
            pass

    def close(self) -> None:
        try:
            os.unlink(self._path)
        except OSError:
            pass
        while self._fds:
            os.close(self._fds.pop())


class _Polling(Subscription):
    """Where there are no pipes: sleeps that start short and grow to a quarter of a second."""

    def __init__(self) -> None:
        self._pause = 0.005
        self._interrupted = _thread.allocate_lock()
        self._interrupted.acquire()

    def sleep(self, seconds: float) -> None:
        self._interrupted.acquire(timeout=min(seconds, self._pause))
        self._pause = min(self._pause * 1.5, 0.25)

    def interrupt(self) -> None:
        if self._interrupted.locked():
            self._interrupted.release()

    def close(self) -> None:
        pass

"""The folder through which a runner and its command talk. Sandboxes block sockets, but not files and pipes.

A call is the file `ID.call` and its answer `ID.answer`: a line of JSON, and then any artifacts' bytes. Each
side has a bell, which wakes it and shows that it is still there. The command can put anything in the folder,
so nothing here follows a link or opens what could block.
"""

from __future__ import annotations

import errno
import os
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import BinaryIO

CALL, ANSWER, BELL = ".call", ".answer", ".bell"
RUNNER_BELL = "runner"

_MOST_LISTED = 10_000
# Between two looks, for a side that is woken and for one that is not.
_PIPE_SECONDS = 0.1
_POLL_SECONDS = 0.01
# Where there are no named pipes, a bell is a file that grows for as long as its owner is there.
_BEAT_SECONDS = 1.0
SILENCE_SECONDS = 15.0

if sys.platform == "win32":
    _FLAGS = os.O_BINARY
else:
    _FLAGS = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class Folder:
    """Raises `OSError`. It stays the same folder, even if something else takes its path."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._fd = os.open(path, os.O_RDONLY) if os.open in os.supports_dir_fd else None

    def _at(self, name: str) -> str:
        return os.path.join(self.path, name) if self._fd is None else name

    def files(self) -> list[str]:
        with os.scandir(self.path if self._fd is None else self._fd) as entries:
            listed = zip(range(_MOST_LISTED), entries, strict=False)
            return [entry.name for _, entry in listed if entry.is_file(follow_symlinks=False)]

    def open(self, name: str, access: int) -> tuple[int, os.stat_result]:
        """Opens a file or a pipe. One with a second name may be someone else's, and is refused."""
        found = os.lstat(self._at(name), dir_fd=self._fd)
        if found.st_nlink == 1 and (stat.S_ISREG(found.st_mode) or stat.S_ISFIFO(found.st_mode)):
            fd = os.open(self._at(name), access | _FLAGS, dir_fd=self._fd)
            if os.path.samestat(found, opened := os.fstat(fd)):
                return fd, opened
            os.close(fd)
        raise OSError(errno.EINVAL, "not a plain file", name)

    def reader(self, name: str) -> BinaryIO:
        fd, found = self.open(name, os.O_RDONLY)
        if stat.S_ISREG(found.st_mode):
            return open(fd, "rb")
        os.close(fd)
        raise OSError(errno.EINVAL, "not a plain file", name)

    def create(self, name: str) -> int:
        return os.open(self._at(name), os.O_WRONLY | os.O_CREAT | os.O_EXCL | _FLAGS, 0o600, dir_fd=self._fd)

    def put(self, name: str, pieces: Iterable[bytes]) -> None:
        """The file appears whole or not at all."""
        draft = os.urandom(8).hex()
        try:
            with open(self.create(draft), "wb") as file:
                file.writelines(pieces)
            self.rename(draft, name)
        except BaseException:
            self.remove(draft)
            raise

    def rename(self, name: str, new: str) -> None:
        os.replace(self._at(name), self._at(new), src_dir_fd=self._fd, dst_dir_fd=self._fd)

    def remove(self, name: str) -> bool:
        try:
            os.unlink(self._at(name), dir_fd=self._fd)
        except OSError:
            return False
        return True

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)


class Bell:
    """This side's own bell."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self._poll, self._beaten_at, self._is_open = None, time.monotonic(), True
        if sys.platform != "win32":
            try:
                from select import POLLIN, poll

                os.mkfifo(os.path.join(folder.path, name), 0o600)
                self._poll = poll()
            except (OSError, ImportError):  # ImportError: some macOS builds have no poll()
                pass
            else:
                # Holding the writing end too keeps the pipe from signalling end-of-file after each ring.
                self._fd = folder.open(name, os.O_RDWR)[0]
                self._poll.register(self._fd, POLLIN)
                return
        self._fd = folder.create(name)

    def sleep(self) -> None:
        """Returns once it is rung, or after a moment."""
        try:
            if not (self._is_open and self._poll):
                time.sleep(_POLL_SECONDS)
                if self._is_open and time.monotonic() - self._beaten_at >= _BEAT_SECONDS:
                    self._beaten_at = time.monotonic()
                    os.write(self._fd, b".")
            elif self._poll.poll(_PIPE_SECONDS * 1000):
                os.read(self._fd, 65536)
        except OSError:
            pass  # someone else emptied the pipe, or the disk is full

    def close(self) -> None:
        """The other side now finds this one gone."""
        if self._is_open:
            self._is_open = False
            os.close(self._fd)
            self._folder.remove(self._name)


class Peer:
    """The other side's bell."""

    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self._size, self._silence, self._looked_at = -1, 0.0, time.monotonic()

    def is_there(self, ring: bool = False) -> bool:
        try:
            fd, found = self._folder.open(self._name, os.O_WRONLY)  # a pipe without a reader refuses
        except OSError:
            return False
        try:
            if not stat.S_ISFIFO(found.st_mode):
                return self._still_beats(found.st_size)
            if ring:
                os.write(fd, b"\n")
        except OSError:
            pass  # it has been rung enough
        finally:
            os.close(fd)
        return True

    def _still_beats(self, size: int) -> bool:
        before, self._looked_at = self._looked_at, time.monotonic()
        # A long gap between two looks means that the machine slept, and the other side with it.
        gap = min(self._looked_at - before, _BEAT_SECONDS)
        self._silence, self._size = self._silence + gap if size == self._size else 0.0, size
        return self._silence < SILENCE_SECONDS

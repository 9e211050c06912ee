"""Where an export goes: a file that appears whole or not at all, or a stream."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Self

from inbox._core.context import Context
from inbox._errors import InvalidInput, StorageError, quoted
from inbox._input.files import checked_path

SQLITE_MAGIC = b"SQLite format 3\0"


class Output:
    """A stream, which cannot take back what it has been given."""

    path: str | None = None

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._begun = False

    def start(self) -> None:
        """Called again if the snapshot had to be taken again."""
        if self._begun:
            raise StorageError(
                "the connection was lost during the export, so what it wrote is cut off",
                "Run it again. With --output FILE it starts over by itself.",
            )

    def write(self, data: bytes) -> None:
        self._begun = True
        self._write(data)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        pass


@contextmanager
def _writing(path: str) -> Iterator[None]:
    # Caught here, or the store would take it for a fault of its own.
    try:
        yield
    except OSError as error:
        raise InvalidInput(
            f"cannot write --output {quoted(path)}: {error.strerror}",
            "Name a file in a folder that exists, that you can write to and that has room.",
        ) from None


class _Device(Output):
    """A named pipe or a device, which must be written to rather than replaced."""

    path: str

    def __init__(self, path: str) -> None:
        self.path = path
        with _writing(path):
            self._file = open(path, "wb")  # noqa: SIM115 - closed on exit
        super().__init__(self._file.write)

    def write(self, data: bytes) -> None:
        with _writing(self.path):
            super().write(data)
            self._file.flush()

    def __exit__(self, failure: object, *_: object) -> None:
        with suppress(OSError):
            self._file.close()


class _File(Output):
    path: str

    def __init__(self, path: str) -> None:
        self.path = path
        self._real_path = os.path.realpath(path)
        self._draft: IO[bytes] | None = None
        self._draft_path = ""

    def start(self) -> None:
        self._discard()
        with _writing(self.path):
            # Readable by its owner alone, since it holds every message and the lease tokens.
            descriptor, self._draft_path = tempfile.mkstemp(
                ".partial", ".inbox-export-", os.path.dirname(self._real_path)
            )
            self._draft = open(descriptor, "wb")  # noqa: SIM115 - closed on exit

    def write(self, data: bytes) -> None:
        assert self._draft is not None
        with _writing(self.path):
            self._draft.write(data)

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                with _writing(self.path):
                    self._publish()
        finally:
            self._discard()

    def _publish(self) -> None:
        assert self._draft is not None
        self._draft.flush()
        os.fsync(self._draft.fileno())
        self._draft.close()
        with suppress(OSError):
            os.chmod(self._draft_path, stat.S_IMODE(os.stat(self._real_path).st_mode))
        os.replace(self._draft_path, self._real_path)
        self._draft = None
        with suppress(OSError):  # not every system can sync a folder
            folder = os.open(os.path.dirname(self._real_path), os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _discard(self) -> None:
        if self._draft is not None:
            with suppress(OSError):
                self._draft.close()
            with suppress(OSError):
                os.unlink(self._draft_path)
            self._draft = None


def file_output(context: Context, name: str) -> Output:
    if not name.strip() or name.endswith(("/", os.sep)):
        raise InvalidInput(f"--output {quoted(name)} names no file", "For example: --output backup.jsonl")
    path = os.path.abspath(checked_path(context.caller, name, "output"))
    if not os.path.exists(path):
        return _File(path)
    if not os.path.isfile(path):
        return _Device(path)
    # Opened for writing too, since replacing a file would pass over its being read-only.
    with _writing(path), open(path, "r+b") as existing:
        if existing.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC:
            raise InvalidInput(
                f"--output {quoted(name)} is a SQLite database, which the export would overwrite",
                "Name another file, such as backup.jsonl, and load that with: inbox import FILE",
            )
    return _File(path)


def stream_output(context: Context, write: Callable[[bytes], object], descriptor: int | None) -> Output:
    if descriptor is not None and context.store.owns_file(os.fstat(descriptor)):
        raise InvalidInput("stdout is the inbox's own database", "Send the export to another file.")
    return Output(write)

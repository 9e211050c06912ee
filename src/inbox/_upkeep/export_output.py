"""Where an export goes: a file that appears whole or not at all, or a stream."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

from inbox._errors import InvalidInput, StorageError, quoted
from inbox._input.caller import Caller
from inbox._input.files import checked_path, write_atomically
from inbox._store import Store
from inbox._wording import command, option

_SQLITE_MAGIC = b"SQLite format 3\0"
Write = Callable[[bytes], object]


class Output(NamedTuple):
    path: str | None
    # Entered again if the snapshot has to be taken again.
    open: Callable[[], AbstractContextManager[Write]]


def file_output(caller: Caller, name: str) -> Output:
    given = f"{option('output')} {quoted(name)}"
    if not name.strip() or name.endswith(("/", os.sep)):
        raise InvalidInput(f"{given} names no file", f"For example: {option('output', 'backup.jsonl')}")
    path = os.path.abspath(checked_path(caller, name, "output"))

    @contextmanager
    def opened() -> Iterator[Write]:
        try:
            if _is_sqlite(path):
                raise InvalidInput(
                    f"{given} is a SQLite database, which the export would overwrite",
                    "Name another file, such as backup.jsonl.",
                )
            # Readable by its owner alone, since it holds every message and the lease tokens.
            with write_atomically(path, 0o600) as file:
                yield file.write
        except OSError as error:
            # Caught here, or the store would take it for a fault of its own.
            raise InvalidInput(
                f"cannot write {given}: {error.strerror}",
                "Name a file in a folder that exists, that you can write to and that has room.",
            ) from None

    is_device = os.path.exists(path) and not os.path.isfile(path)
    return Output(path, _once(opened) if is_device else opened)


def _is_sqlite(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC


def stream_output(store: Store | None, write: Write, descriptor: int | None) -> Output:
    if store and descriptor is not None and store.owns_file(os.fstat(descriptor)):
        raise InvalidInput("stdout is the inbox's own database", "Send the export to another file.")
    return Output(None, _once(lambda: nullcontext(write)))


def _once(opened: Callable[[], AbstractContextManager[Write]]) -> Callable[[], AbstractContextManager[Write]]:
    """Refuses to start over, since a stream cannot take back what it has been given."""
    was_opened = False

    def once() -> AbstractContextManager[Write]:
        nonlocal was_opened
        if was_opened:
            raise StorageError(
                "the connection was lost during the export, so what it wrote is cut off",
                f"Run it again. Into a file, it starts over by itself: {command('export', output='FILE')}",
            )
        was_opened = True
        return opened()

    return once

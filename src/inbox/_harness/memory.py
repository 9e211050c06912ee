"""What one run of the hook passes on to the next, as small JSON files in the user's temporary folder."""

from __future__ import annotations

import json
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO, Self

_LARGE_PRIME = 2**127 - 1


def digest(*parts: object) -> str:
    """Returns a short name for the parts, safe in a file name. Importing hashlib would cost too much."""
    return format(int.from_bytes(ascii(parts).encode()) % _LARGE_PRIME, "x")


class Memory:
    """One file, locked for the length of a `with` block. If the block succeeds, `values` is saved."""

    def __init__(self, *identity: object) -> None:
        self._name = digest(*identity)
        self._file: BinaryIO | None = None
        self._saved = b"{}"
        self.values: dict[str, Any] = {}

    @property
    def is_kept(self) -> bool:
        """False if there is nowhere to keep it."""
        return self._file is not None

    def __enter__(self) -> Self:
        try:
            self._file = open(os.open(os.path.join(_folder(), self._name), os.O_RDWR | os.O_CREAT), "r+b", 0)
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(self._file, fcntl.LOCK_EX)
            self._saved = self._file.read() or self._saved
            self.values = dict(json.loads(self._saved))
        except (OSError, ValueError, TypeError):
            pass  # start with nothing
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._file is None:
            return
        with self._file as file:
            if not failure and (data := json.dumps(self.values).encode()) != self._saved:
                try:
                    file.seek(0)
                    file.write(data)
                    file.truncate()
                except OSError:
                    pass  # at worst something is shown twice


def _folder() -> str:
    # Not `tempfile`, whose import would cost more than the rest of the hook.
    temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
    user = 0 if sys.platform == "win32" else os.getuid()
    folder = os.path.join(temporary, f"inbox-hooks-{user}")
    os.makedirs(folder, 0o700, exist_ok=True)
    # Anyone can make a folder of this name first.
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != user:
        raise PermissionError(folder)
    return folder

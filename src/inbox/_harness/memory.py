"""A few numbers that the hooks of one session pass on to each other, in the user's temporary folder."""

from __future__ import annotations

import os
import stat
import sys
import zlib


class Memory:
    def __init__(self, *identity: str) -> None:
        # Not `tempfile`, whose import would cost more than the rest of the hook.
        temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
        self._user = 0 if sys.platform == "win32" else os.getuid()
        self._folder = os.path.join(temporary, f"inbox-hooks-{self._user}")
        self._stem = os.path.join(self._folder, f"{zlib.crc32(ascii(identity).encode()):08x}")

    def _is_ours(self) -> bool:
        """Anyone can make a folder of this name first."""
        found = os.lstat(self._folder)
        return stat.S_ISDIR(found.st_mode) and found.st_uid == self._user

    def recall(self, topic: str, count: int) -> list[int]:
        """Zeros if nothing was kept."""
        try:
            if self._is_ours():
                with open(f"{self._stem}.{topic}", "rb") as file:
                    numbers = [int(word) for word in file.read().split()]
                if len(numbers) == count:
                    return numbers
        except (OSError, ValueError):
            pass
        return [0] * count

    def keep(self, topic: str, *numbers: int) -> bool:
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            if not self._is_ours():
                return False
            with open(f"{self._stem}.{topic}", "wb") as file:
                file.write(" ".join(map(str, numbers)).encode())
        except OSError:
            return False
        return True

    def dismiss_waiter(self) -> None:
        try:
            if self._is_ours():
                os.remove(f"{self._stem}.waiter")
        except OSError:
            pass

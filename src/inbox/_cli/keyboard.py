"""Reads lines from the terminal without blocking, so that a prompt can be taken back."""

from __future__ import annotations

import os
import sys
import time

_MOST_LINE_BYTES = 1 << 16

if sys.platform == "win32":
    import msvcrt

    def is_ours() -> bool:
        return sys.stdin is not None and sys.stdin.isatty()

    def is_in_background() -> bool:
        return False

    def has_line(seconds: float = 0) -> bool:
        if not msvcrt.kbhit():
            time.sleep(seconds)
        return bool(msvcrt.kbhit())

    def read_line() -> str:
        return input()

    def discard() -> None:
        while msvcrt.kbhit():
            msvcrt.getwch()

else:
    import select
    import termios

    def is_ours() -> bool:
        """False in the background too, where touching the terminal would stop the whole process."""
        try:
            return os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return False

    def is_in_background() -> bool:
        try:
            return os.tcgetpgrp(1) != os.getpgrp()
        except OSError:
            return False

    def has_line(seconds: float = 0) -> bool:
        if not is_ours():
            time.sleep(seconds)
            return False
        return bool(select.select([0], [], [], seconds)[0]) and is_ours()

    def read_line() -> str:
        """Raises `EOFError` for Ctrl-D."""
        if not (typed := os.read(0, _MOST_LINE_BYTES)):
            raise EOFError
        return typed.decode(sys.stdin.encoding, "replace")

    def discard() -> None:
        if is_ours():
            termios.tcflush(0, termios.TCIFLUSH)

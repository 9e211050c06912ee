"""Lets stdin be read twice, for a command that finds that it needs a name and runs again with one."""

from __future__ import annotations

import io
from typing import Any


class _Rereading(io.RawIOBase):
    def __init__(self, source: Any, kept: bytearray) -> None:
        self._source, self._kept, self._position = source, kept, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._position == len(self._kept):
            self._kept += self._source.read1(len(buffer))
        piece = self._kept[self._position : self._position + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


def reread(source: Any, kept: bytearray) -> io.BufferedReader:
    """Gives what is `kept`, and then adds to that.

    It takes no more than is asked for: a pipe may be endless.
    """
    return io.BufferedReader(_Rereading(source, kept))

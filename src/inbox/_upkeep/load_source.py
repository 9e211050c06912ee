"""Reads an export as records, however an editor or a shell has saved it since."""

from __future__ import annotations

import io
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from inbox._core.context import Context
from inbox._errors import InvalidInput, quoted
from inbox._input.files import checked_path
from inbox._wording import command

# The largest message, with every character escaped, takes about 30 MiB.
_LONGEST_LINE = 48 << 20
# Enough for the header, however it was saved.
_HEAD_BYTES = 64 << 10
EXPORT_AGAIN = f"Copy or export it again: {command('export', output='FILE')}."
_NOT_AN_EXPORT = (
    "An export is text with one JSON object on each line. Unpack a compressed one (gunzip -c FILE | inbox "
    "import -), compact a reformatted one (jq -c . FILE), and save an edited one as UTF-8. Of a database, "
    f"make one with: {command('export', db='FILE', output='backup.jsonl')}"
)


def cut_off(message: str) -> InvalidInput:
    return InvalidInput(f"the export is cut off: {message}", EXPORT_AGAIN)


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        seen = set[str]()
        for name, _ in pairs:
            if name in seen:
                raise ValueError(f"the field {quoted(name)} is given twice")
            seen.add(name)
    return fields


_decode = json.JSONDecoder(object_pairs_hook=_distinct).decode


class Source:
    """An export that can be read again from the start, as a transaction that is run again needs."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        file.seek(0)
        self._text = io.TextIOWrapper(file, json.detect_encoding(file.read(4)))
        self.line = 0

    @property
    def position(self) -> int:
        return self._file.tell()

    def records(self) -> Iterator[dict[str, Any]]:
        self._text.seek(0)
        self.line = 0
        while text := self._next_line():
            if not text.isspace():
                yield self._record(text)

    def _next_line(self) -> str:
        try:
            text = self._text.readline(_LONGEST_LINE)
        except UnicodeError:
            encoding = self._text.encoding.removesuffix("-sig").upper()
            where = f" after line {self.line}" if self.line else ""
            raise InvalidInput(f"it is not valid {encoding}{where}", _NOT_AN_EXPORT) from None
        except OSError as error:
            raise InvalidInput(f"cannot read it: {error.strerror}", EXPORT_AGAIN) from None
        self.line += bool(text)
        if len(text) >= _LONGEST_LINE:
            raise InvalidInput(f"line {self.line} is longer than any record can be", EXPORT_AGAIN)
        return text

    def _record(self, text: str) -> dict[str, Any]:
        try:
            record = _decode(text)
        except json.JSONDecodeError as error:
            if self.line > 1 and not text.endswith("\n"):
                raise cut_off(f"it ends within line {self.line}") from None
            where = f"line {self.line} is not JSON ({error.msg}: column {error.pos + 1})"
            raise InvalidInput(where, _NOT_AN_EXPORT) from None
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"line {self.line} cannot be read: {error}", "Correct that line.") from None
        if not isinstance(record, dict):
            raise InvalidInput(f"line {self.line} is not a JSON object", _NOT_AN_EXPORT)
        return record

    def close(self) -> None:
        self._text.detach()


@contextmanager
def opened(
    context: Context, file: str | IO[bytes], check_header: Callable[[dict[str, Any] | None], object]
) -> Iterator[Source]:
    with ExitStack() as stack:
        try:
            stream = (
                stack.enter_context(open(checked_path(context.caller, file, "the file"), "rb"))
                if isinstance(file, str)
                else file
            )
        except OSError as error:
            raise InvalidInput(f"cannot read it: {error.strerror}", "Check the path.") from None
        try:
            is_at_hand = stream.seekable() and not stream.tell()
            head = stream.read(_HEAD_BYTES)
            # Before the rest is read, which may never end.
            check_header(next(Source(io.BytesIO(head)).records(), None))
            if not is_at_hand:
                # Set aside first, so that the write lock never waits on a slow pipe.
                spool = stack.enter_context(tempfile.TemporaryFile())
                spool.write(head)
                shutil.copyfileobj(stream, spool)
                stream = spool
            source = Source(stream)
        except OSError as error:
            raise InvalidInput(
                f"cannot read it into a temporary file: {error.strerror}",
                "Import a regular file instead, or point TMPDIR at a folder with room.",
            ) from None
        stack.callback(source.close)
        yield source

"""Reads an export as records, however an editor or a shell has saved it since."""

from __future__ import annotations

import codecs
import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from inbox._core.context import Context
from inbox._errors import InvalidInput, quoted
from inbox._input.files import checked_path
from inbox._upkeep.export_output import SQLITE_MAGIC

# The largest message, with every character escaped, takes about 30 MiB.
_LONGEST_LINE = 48 << 20
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKED = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
# Without a mark, the zero bytes around the opening brace tell.
_UNMARKED = (
    (b"{\0\0\0", "utf-32-le"),
    (b"\0\0\0{", "utf-32-be"),
    (b"{\0", "utf-16-le"),
    (b"\0{", "utf-16-be"),
)
_OTHER_FILES = (
    (SQLITE_MAGIC, "a SQLite database", "Export it first: inbox --db FILE export --output backup.jsonl"),
    (b"\x1f\x8b", "compressed", "Unpack it on the way in: gunzip -c FILE | inbox import -"),
    (b"\x28\xb5\x2f\xfd", "compressed", "Unpack it on the way in: zstd -dc FILE | inbox import -"),
    (b"PK\x03\x04", "a zip archive", "Unpack it, and import the file inside."),
)
EXPORT_AGAIN = "Copy or export it again: inbox export --output FILE."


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
    """Can be read again from the start, as a transaction that is run again needs."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        file.seek(0)
        head = file.read(16)
        for magic, what, hint in _OTHER_FILES:
            if head.startswith(magic):
                raise InvalidInput(f"it is {what}, not an export", hint)
        encoding = next(
            (name for start, name in (*_MARKED, *_UNMARKED) if head.startswith(start)), "utf-8-sig"
        )
        self._text = io.TextIOWrapper(file, encoding)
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
            raise InvalidInput(
                f"it is not valid {self._text.encoding.removesuffix('-sig').upper()} after line {self.line}",
                "If you edited it, save it as UTF-8. " + EXPORT_AGAIN,
            ) from None
        except OSError as error:
            raise InvalidInput(f"cannot read it: {error.strerror}", EXPORT_AGAIN) from None
        self.line += bool(text)
        if len(text) >= _LONGEST_LINE:
            raise InvalidInput(f"line {self.line} is longer than any record can be", EXPORT_AGAIN)
        return text

    def _record(self, text: str) -> dict[str, Any]:
        hint = "An export has one JSON object on each line. If it was reformatted, try: jq -c . FILE."
        try:
            record = _decode(text)
        except json.JSONDecodeError as error:
            if self.line > 1 and not text.endswith("\n"):
                raise cut_off(f"it ends within line {self.line}") from None
            where = f"line {self.line} is not JSON ({error.msg}: column {error.pos + 1})"
            raise InvalidInput(where, hint) from None
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"line {self.line} cannot be read: {error}", "Correct that line.") from None
        if not isinstance(record, dict):
            raise InvalidInput(f"line {self.line} is not a JSON object", hint)
        return record

    def close(self) -> None:
        self._text.detach()


@contextmanager
def opened(context: Context, file: str | IO[bytes]) -> Iterator[Source]:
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
            if not stream.seekable() or stream.tell():
                # Set aside first, so that the write lock never waits on a slow pipe.
                spool = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, spool)
                spool.seek(0)
                stream = spool
            source = Source(stream)
        except OSError as error:
            raise InvalidInput(
                f"cannot read it into a temporary file: {error.strerror}",
                "Import a regular file instead, or point TMPDIR at a folder with room.",
            ) from None
        stack.callback(source.close)
        yield source

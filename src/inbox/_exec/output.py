"""A command's output, kept in bounded memory and disk, and the message that is made of it."""

from __future__ import annotations

import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, filterfalse
from typing import IO, Any

from inbox._model import MAX_ARTIFACT_BYTES
from inbox._text.screen import as_shown

# Output up to this size is the result's body, whole. Beyond it, the body is an excerpt.
_WHOLE_BYTES = 256 << 10
EXCERPT_BYTES = 4 << 10
_TAIL_BYTES = 1 << 20
# The artifact is the head, a line that says what was left out, and the tail.
_HEAD_BYTES = MAX_ARTIFACT_BYTES - _TAIL_BYTES
# Node ends a failure with its stack and its version, and npm with notices. Those say nothing.
_NOISE = re.compile(r"$|at .*:\d+:\d+\)?( \{)?$|Node\.js v[\d.]+$|npm (notice|error A complete log)|[]}]$")
# A test runner may follow this with its times, or with a table of coverage.
_COUNTS_FAILURES = re.compile(r"^(\d+ failing|# fail +[1-9]\d*|Tests:? +\d+ failed.*)$")
_LAST_LINES = 200


class Capture:
    """One stream. Its end stays in memory; what comes before goes to a file, up to an artifact's limit.

    If the disk has no room for that file, it is kept in memory too.
    """

    def __init__(self, name: str, only_the_end: bool = False) -> None:
        self.name, self.size = name, 0
        self._start = b""
        self._tail = bytearray()
        self._file: IO[bytes] | None = None
        self._path: str | None = None
        self._written = 0
        self._room = 0 if only_the_end else _HEAD_BYTES
        self._is_saved = False

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self._start += chunk[: EXCERPT_BYTES - len(self._start)]
        self._tail += chunk
        if (excess := len(self._tail) - _TAIL_BYTES) > 0:
            self._write(self._tail[: min(excess, self._room - self._written)])
            del self._tail[:excess]

    def _write(self, data: bytes | bytearray) -> None:
        while data:
            try:
                if self._file is None:
                    descriptor, self._path = tempfile.mkstemp(prefix=f"inbox-{self.name}-")
                    self._file = os.fdopen(descriptor, "r+b", buffering=0)
                taken = self._file.write(data)
                self._written += taken
                data = data[taken:]
            except OSError:
                self._move_to_memory()

    def _move_to_memory(self) -> None:
        memory = io.BytesIO()
        if self._file is not None:
            self._file.seek(0)
            memory.write(self._file.read())
        self.discard()
        self._file, self._path = memory, None

    def saved(self) -> str | IO[bytes] | None:
        """A file with the output, once that has ended: its path if it is on disk. None if it is empty."""
        if not self._is_saved:
            self._is_saved, gap = True, b""
            if self.size > self._written + len(self._tail):
                gap = b"\n[inbox: output left out here; there were %d bytes in all]\n" % self.size
            self._write(gap + self._tail[len(gap) :])
        return self._path or self._file

    def keep(self) -> str | None:
        """The path of a file with the output that outlives `discard`, if the disk has room for one."""
        self.saved()
        path, self._path = self._path, None
        return path

    def discard(self) -> None:
        if self._file is not None:
            self._file.close()
        if self._path is not None:
            with suppress(OSError):
                os.unlink(self._path)

    def whole(self) -> str | None:
        """All of it, if it is text and fits a body."""
        if self.size > _WHOLE_BYTES or b"\0" in self._tail:
            return None
        try:
            return self._tail.decode()
        except UnicodeDecodeError:
            return None

    def end(self, most_bytes: int = EXCERPT_BYTES) -> str:
        return readable(self._tail[-most_bytes:])

    def excerpt(self) -> str:
        if self.size <= 2 * EXCERPT_BYTES:
            return readable(self._tail)
        return f"{readable(self._start)}\n[...]\n{self.end()}"


def censored(chunks: Iterator[bytes], secret: bytes, instead: bytes) -> Iterator[bytes]:
    """The stream with `secret` replaced, even where it spans two chunks."""
    if secret in instead:
        yield from chunks
        return
    held = b""
    for chunk in chunks:
        held = (held + chunk).replace(secret, instead)
        # Only what could be the start of the secret waits for the next chunk.
        starts = range(max(len(held) - len(secret) + 1, 0), len(held) + 1)
        cut = next(at for at in starts if secret.startswith(held[at:]))
        yield held[:cut]
        held = held[cut:]
    yield held


def readable(data: bytes | bytearray) -> str:
    return data.decode(errors="replace").replace("\0", "\ufffd")


def storable(text: str) -> str:
    """The text without what a database refuses."""
    return readable(text.encode(errors="replace"))


def with_last_line(cause: str, output: str) -> str:
    lines = [each.strip() for each in reversed(as_shown(output).splitlines())]
    telling = chain(filter(_COUNTS_FAILURES.search, lines[:_LAST_LINES]), filterfalse(_NOISE.match, lines))
    last_line = next(telling, "")[:200]
    return f"{cause}: {last_line}" if last_line else cause


def _attached(*captures: Capture) -> dict[str, Any]:
    files = {each.name: file for each in captures if (file := each.saved())}
    return {"artifact": list(files.values()), "artifact_kind": list(files)} if files else {}


def rewound(content: dict[str, Any]) -> dict[str, Any]:
    """The content, ready to be read once more."""
    for file in content.get("artifact", ()):
        if not isinstance(file, str):
            file.seek(0)
    return content


def result_content(stdout: Capture) -> dict[str, Any]:
    if (text := stdout.whole()) is not None:
        # Otherwise the summary would be the first frame of a progress bar, in escapes.
        start = text[:EXCERPT_BYTES]
        first_line = shown.strip().partition("\n")[0][:200] if (shown := as_shown(start)) != start else ""
        return {"body": text, **({"summary": first_line} if first_line else {})}
    content = _attached(stdout)
    if stdout.size > MAX_ARTIFACT_BYTES:
        rest = f"the artifact has its start and its end, {MAX_ARTIFACT_BYTES >> 20} MiB in all"
    else:
        rest = "the exact output is in the artifact"
    excerpt = stdout.excerpt()
    note = f"[{stdout.size} bytes of output; {rest}]"
    is_binary = excerpt.count("\ufffd") * 10 > len(excerpt)
    return {**content, "body": note if is_binary else f"{excerpt}\n{note}"}


def silence_content(stderr: Capture) -> dict[str, Any]:
    """The result of a command that printed only on stderr, which may say why it did nothing."""
    summary = with_last_line("No output, but on stderr", stderr.end())
    return {"summary": summary, **_attached(stderr)}


def failure_content(cause: str, stdout: Capture, stderr: Capture, attach: bool = True) -> dict[str, Any]:
    # Some programs explain their failure on stdout.
    shown, other = (stderr, stdout) if stderr.size else (stdout, stderr)
    body = shown.end()
    kept = [other] if body == shown.whole() else [shown, other]
    content = _attached(*kept) if attach else {}
    return {**content, "summary": with_last_line(cause, body), "body": body}

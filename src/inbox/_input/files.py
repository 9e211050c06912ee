"""Reads the files that callers name, within limits, and never the database's own."""

from __future__ import annotations

import codecs
import errno
import os
import stat
from contextlib import contextmanager, suppress

from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._model import MAX_ARTIFACT_BYTES, MAX_ARTIFACTS
from inbox._wording import option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import IO, Any

    from inbox._input.caller import Caller
    from inbox._input.content import File

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_LARGEST_IN_MEMORY = _PIECE = 1 << 20


class Attachment:
    """An artifact on its way in. Large ones wait on disk, so that only one is in memory at a time."""

    def __init__(self, kind: str, path: str, content: bytes | None) -> None:
        self.kind, self.path = kind, path
        self.size: int | None = None
        self.sha256: str | None = None
        self._content = content or b""
        self._spool: IO[bytes] | None = None
        if content is not None:
            import hashlib

            self.size, self.sha256 = len(content), hashlib.sha256(content).hexdigest()
        if len(self._content) > _LARGEST_IN_MEMORY:
            self._move_to_disk()

    def _move_to_disk(self) -> None:
        import tempfile

        try:
            spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - lives as long as the attachment
            if spool.write(self._content) == self.size:
                self._spool, self._content = spool, b""
            else:
                spool.close()
        except OSError:
            pass  # no scratch space: memory will do

    def content(self) -> bytes:
        if self._spool is None:
            return self._content
        self._spool.seek(0)
        return self._spool.read()

    def __del__(self) -> None:
        if self._spool is not None:
            self._spool.close()


def display_name(file: File) -> str:
    return os.fspath(file) if isinstance(file, str | os.PathLike) else "-"


def checked_path(caller: Caller, file: str | os.PathLike[str], flag: str) -> str:
    """The path to open, if the caller may use it."""
    given = os.fspath(file)
    try:
        is_path = b"\0" not in os.fsencode(given)
    except UnicodeError:
        is_path = False
    if not is_path:
        raise InvalidInput(
            f"{values.named(flag)} {quoted(given)} cannot be a path here", "Name a file, in a UTF-8 locale."
        )
    path = os.path.join(caller.folder or "", given)
    if caller.file_root is not None:
        path = os.path.realpath(path)
        if not (path + os.sep).startswith(os.path.join(os.path.realpath(caller.file_root), "")):
            raise InvalidInput(
                f"{values.named(flag)} {quoted(given)} lies outside the project",
                f"Name a file within {caller.file_root}.",
            )
    if caller.is_database(path):
        raise InvalidInput(
            f"{values.named(flag)} {quoted(given)} is part of the inbox's own database",
            "Name another file. For a copy of the inbox, run: inbox export --output FILE",
        )
    if caller.file_root is not None and os.path.exists(path) and not os.path.isfile(path):
        raise InvalidInput(
            f"{values.named(flag)} {quoted(given)} is not a regular file", "Name a regular file."
        )
    return path


def _read_within(stream: IO[bytes], most: Callable[[bytes], int]) -> bytes | None:
    """None if there is more than `most` allows, given the start. In pieces: `read(n)` reserves all of n."""
    pieces: list[bytes] = []
    size = 0
    while piece := stream.read(_PIECE):
        pieces.append(piece)
        size += len(piece)
        if size > most(pieces[0]):
            return None
    return b"".join(pieces)


def read_bytes(caller: Caller, file: File, flag: str, limit: int, most: Callable[[bytes], int]) -> bytes:
    name = display_name(file)
    try:
        if isinstance(file, str | os.PathLike):
            with open(checked_path(caller, file, flag), "rb") as stream:
                data = _read_within(stream, most)
        elif not hasattr(file, "read") or not isinstance(file.read(0), bytes):
            raise InvalidInput(
                f"{values.named(flag)} cannot be {quoted(file)}", "Pass a path, or a file opened as binary."
            )
        elif (data := _read_within(file, most)) == b"":
            raise InvalidInput(
                f"{values.named(flag)} is stdin, which is empty", "Pipe the text in, or name a file."
            )
    except OSError as error:
        hint = (
            "Name a file; pack a folder into an archive first." if os.path.isdir(name) else "Check the path."
        )
        raise InvalidInput(
            f"cannot read {values.named(flag)} {quoted(name)}: {error.strerror or error}", hint
        ) from None
    if data is None:
        hints = {
            "artifact": "Compress it, split it or give its URL.",
            "the plan": "Split it into several files with the same `run`.",
        }
        raise InvalidInput(
            f"{values.named(flag)} {quoted(name)} is over the limit of {values.size_in_words(limit)}",
            hints.get(flag, f"Attach it with {option('artifact')} (32 MiB at most), or give its URL."),
        )
    return data


def read_text(caller: Caller, file: File, flag: str, limit: int, encoding: str | None) -> str:
    def most(start: bytes) -> int:
        # The limit is on UTF-8, and other encodings may be wider.
        is_wide = encoding is not None or start.startswith(
            (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
        )
        return 4 * limit + 4 if is_wide else limit + len(codecs.BOM_UTF8)

    data = read_bytes(caller, file, flag, limit, most)
    codec = "utf-8" if encoding is None else values.label(encoding, "encoding")
    for mark, marked_codec in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            data, codec = data[len(mark) :], marked_codec
            break
    hint = (
        f"Save it as UTF-8, or name its encoding, such as {option('encoding', 'cp1252')}, gbk or utf-16-le."
    )
    name = f"{values.named(flag)} {quoted(display_name(file))}"
    try:
        decoded = data.decode(codec)
    except LookupError:
        raise InvalidInput(
            f"{option('encoding')} {quoted(codec)} is not a known text encoding", hint
        ) from None
    except UnicodeError as error:
        where = f" (at byte {error.start})" if isinstance(error, UnicodeDecodeError) else ""
        raise InvalidInput(
            f"{name} is not valid {codec}{where}; it may need {option('encoding')}", hint
        ) from None
    if "\0" in decoded:
        raise InvalidInput(
            f"{name} holds NUL characters, so it is binary or needs {option('encoding')}",
            f"{hint} Attach binary data with {option('artifact')}.",
        )
    return decoded


def gather_attachments(
    caller: Caller, artifact: File | Sequence[File] | None, kind: str | Sequence[str] | None
) -> list[Attachment]:
    given: Any = [] if artifact is None else artifact
    files: Sequence[File] = given if isinstance(given, list | tuple) else [given]
    kinds = [kind] if isinstance(kind, str) else list(kind or ["file"])
    if len(files) > MAX_ARTIFACTS:
        raise InvalidInput(
            f"there are {len(files)} artifacts; the limit is {MAX_ARTIFACTS} a message",
            "Pack them into an archive, or spread them over several messages.",
        )
    if kind and (not files or len(kinds) not in (1, len(files))):
        raise InvalidInput(
            f"there are {len(kinds)} {option('artifact_kind')} for {len(files)} {option('artifact')}",
            f"Give {option('artifact_kind')} once for all artifacts, or once for each.",
        )
    return [
        _attachment(caller, file, values.label(kinds[at % len(kinds)], "artifact_kind"))
        for at, file in enumerate(files)
    ]


def _attachment(caller: Caller, file: File, kind: str) -> Attachment:
    path = values.text(display_name(file), "artifact")
    if path.lower().startswith(("http://", "https://")):
        return Attachment(kind, path, None)
    return Attachment(
        kind, path, read_bytes(caller, file, "artifact", MAX_ARTIFACT_BYTES, lambda _: MAX_ARTIFACT_BYTES)
    )


@contextmanager
def write_atomically(path: str | os.PathLike[str], new_mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Yields a file that replaces `path`, synced, once the block ends without an error. Raises `OSError`.

    A link is followed. An existing file keeps its mode, and a new one gets `new_mode` less the umask.
    A device or a pipe cannot be replaced, so it is written to directly.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:
            yield device
        return
    if not os.path.basename(path):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    target, old_mode = os.path.realpath(path), None
    with suppress(FileNotFoundError):
        os.close(os.open(target, os.O_WRONLY))  # a rename alone would replace a read-only file
        old_mode = stat.S_IMODE(os.stat(target).st_mode)
    folder = os.path.dirname(target)
    draft = os.path.join(folder, f".inbox-{os.urandom(6).hex()}.partial")
    mode = new_mode if old_mode is None else old_mode
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old_mode is not None:
                with suppress(OSError):  # not every file system has modes
                    os.chmod(draft, old_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    with suppress(OSError):  # not every system can sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def save(path: str, content: bytes) -> str:
    """Writes an artifact out, and returns the file's absolute path."""
    try:
        with write_atomically(path) as file:
            file.write(content)
    except OSError as error:
        raise InvalidInput(
            f"cannot write {option('output')} {quoted(path)}: {error.strerror}",
            "Name a file in a folder that exists, that you can write to and that has room.",
        ) from None
    return os.path.abspath(path)

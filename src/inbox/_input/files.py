"""Reads the files that callers name, within limits, and never the database's own."""

from __future__ import annotations

import errno
import os
import stat
from contextlib import contextmanager, suppress

from inbox._errors import InvalidInput, StorageError, quoted
from inbox._input import values
from inbox._model import MAX_ARTIFACT_BYTES, MAX_ARTIFACTS, Notice
from inbox._wording import command, option, size_text, worded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import IO, Any

    from inbox._input.caller import Caller
    from inbox._input.values import File

_PIECE = 1 << 20
_SPLIT_IT = "Compress it, split it or give its URL."


class Spool:
    """Holds one call's attachments, each content once. Past a limit they move to a single temporary file."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[str, tuple[int, int]] = {}

    def add(self, content: bytes) -> str:
        """Keeps the content, and returns its SHA-256."""
        import hashlib
        import tempfile

        digest = hashlib.sha256(content).hexdigest()
        if digest not in self._places:
            self._file = self._file or tempfile.SpooledTemporaryFile(MAX_ARTIFACT_BYTES)  # noqa: SIM115
            try:
                self._places[digest] = self._file.seek(0, os.SEEK_END), len(content)
                self._file.write(content)
                self._file.flush()
            except OSError as error:
                raise StorageError(
                    f"cannot keep the artifacts in a temporary file: {error.strerror}",
                    "Free some space, set TMPDIR to a folder with room, or send fewer at a time.",
                ) from None
        return digest

    def get(self, digest: str) -> bytes:
        assert self._file is not None
        start, size = self._places[digest]
        self._file.seek(start)
        return self._file.read(size)

    def __del__(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                self._file.close()


class Attachment:
    """An artifact on its way in. A URL has no content."""

    def __init__(self, kind: str, path: str, content: bytes | None, spool: Spool | None = None) -> None:
        self.kind, self.path = values.label(kind, "artifact_kind"), values.text(path, "artifact")
        self.size = None if content is None else len(content)
        if (self.size or 0) > MAX_ARTIFACT_BYTES:
            raise _too_large("artifact", path, MAX_ARTIFACT_BYTES, _SPLIT_IT)
        self._spool = spool or Spool()
        self.sha256 = None if content is None else self._spool.add(content)

    def content(self) -> bytes:
        return b"" if self.sha256 is None else self._spool.get(self.sha256)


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
            f"Name another file. For a copy of the inbox, run: {command('export', output='FILE')}",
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


def _read_bytes(caller: Caller, file: File, flag: str, most: Callable[[bytes], int]) -> bytes | None:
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
    return data


def _too_large(flag: str, name: str, limit: int, hint: str) -> InvalidInput:
    return InvalidInput(f"{values.named(flag)} {quoted(name)} is over the limit of {size_text(limit)}", hint)


def _marked_codec(data: bytes) -> str | None:
    """The codec that a byte order mark names. Without a mark, a guess could read binary data as text."""
    from json import detect_encoding

    codec = detect_encoding(data)
    return codec if codec in ("utf-8-sig", "utf-16", "utf-32") else None


def read_text(
    caller: Caller, file: File, flag: str, limit: int, encoding: str | None, if_too_large: str = ""
) -> str:
    def most(start: bytes) -> int:
        # The limit is on UTF-8 without its mark, and other encodings may be wider.
        is_wide = encoding is not None or _marked_codec(start) in ("utf-16", "utf-32")
        return 4 * limit + 4 if is_wide else limit + 3

    data = _read_bytes(caller, file, flag, most)
    if data is None:
        hint = if_too_large or f"Attach it with {option('artifact')} (32 MiB at most), or give its URL."
        raise _too_large(flag, display_name(file), limit, hint)
    codec = _marked_codec(data) or values.optional_label(encoding, "encoding") or "utf-8"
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


def empty_body_warning(file: File) -> Notice:
    message = f"{option('body_file')} {quoted(display_name(file))} is empty, so the message has no body"
    return Notice(code="empty_body", message=worded(message))


def gather_attachments(
    caller: Caller, artifact: File | Sequence[File] | None, kind: str | Sequence[str] | None
) -> list[Attachment]:
    spool = Spool()
    return [read_attachment(caller, file, its_kind, spool) for file, its_kind in with_kinds(artifact, kind)]


def with_kinds(
    artifact: File | Sequence[File] | None, kind: str | Sequence[str] | None
) -> list[tuple[File, str]]:
    """Each of one message's artifacts with its kind."""
    given: Any = [] if artifact is None else artifact
    files: Sequence[File] = given if isinstance(given, list | tuple) else [given]
    kinds = [kind] if isinstance(kind, str) else list(kind or ["file"])
    check_artifact_count(len(files))
    if kind and (not files or len(kinds) not in (1, len(files))):
        raise InvalidInput(
            f"there are {len(kinds)} {option('artifact_kind')} for {len(files)} {option('artifact')}",
            f"Give {option('artifact_kind')} once for all artifacts, or once for each.",
        )
    return [(file, kinds[at % len(kinds)]) for at, file in enumerate(files)]


def check_artifact_count(count: int) -> None:
    if count > MAX_ARTIFACTS:
        raise InvalidInput(
            f"there are {count} artifacts; the limit is {MAX_ARTIFACTS} a message",
            "Pack them into an archive, or spread them over several messages.",
        )


def read_attachment(caller: Caller, file: File, kind: str, spool: Spool) -> Attachment:
    path = values.text(display_name(file), "artifact")
    if path.lower().startswith(("http://", "https://")):
        return Attachment(kind, path, None)
    content = _read_bytes(caller, file, "artifact", lambda _: MAX_ARTIFACT_BYTES)
    if content is None:
        raise _too_large("artifact", path, MAX_ARTIFACT_BYTES, _SPLIT_IT)
    return Attachment(kind, path, content, spool)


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

"""Works in a folder that a confined program could write, without following any link that it made."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def opened(root: Path, parts: Sequence[str], make: bool = False) -> Iterator[int]:
    """Yields a descriptor of the folder. Raises `OSError` if a link or a file is in the way."""
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parts:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            inner = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def put_file(root: Path, parts: Sequence[str], text: str) -> None:
    """Replaces whatever file or link has that name, in one step, since another program may be reading it."""
    with opened(root, parts[:-1], make=True) as folder:
        draft = f".{os.urandom(6).hex()}"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            file.write(os.fsencode(text))
        os.replace(draft, parts[-1], src_dir_fd=folder, dst_dir_fd=folder)


def put_link(root: Path, parts: Sequence[str], target: Path) -> None:
    """Does nothing if the name is taken."""
    with suppress(OSError), opened(root, parts[:-1], make=True) as folder:
        os.symlink(target, parts[-1], dir_fd=folder)


def ensure(root: Path, parts: Sequence[str], is_folder: bool) -> bool:
    """Returns whether it made the empty folder or file. Raises `OSError` if another thing is there."""
    with opened(root, parts[:-1]) as folder:
        try:
            mode = os.stat(parts[-1], dir_fd=folder, follow_symlinks=False).st_mode
        except FileNotFoundError:
            if is_folder:
                os.mkdir(parts[-1], dir_fd=folder)
            else:
                os.close(os.open(parts[-1], os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder))
            return True
    if stat.S_ISLNK(mode) or stat.S_ISDIR(mode) != is_folder:
        raise FileExistsError(root.joinpath(*parts))
    return False

"""Takes what git has packed in a clone into the user's repository. All of it is checked on arrival."""

from __future__ import annotations

import hashlib
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from inbox._clones import files
from inbox._clones.making import Source
from inbox._git.command import GitFailed, start_git

# Given trees on stdin, it prints those of their objects that the user's repository lacks.
PACK = "-c pack.window=0 pack-objects -q --revs --local --stdout"


def receive(source: Source, pack: BinaryIO, top: Path, own: str) -> None:
    """Take the pack, and any new large files of the git folder `own`, which lies in `top`."""
    with start_git(source.folder, "unpack-objects", "-q", "--strict") as process:
        assert process.stdin
        with suppress(BrokenPipeError):
            shutil.copyfileobj(pack, process.stdin)
        said = process.communicate()[1].decode(errors="replace").strip()
    if process.returncode:
        raise GitFailed(f"git refuses its files: {said[-2000:]}")
    for each in (top / own / "lfs/objects").glob("*/*/*") if source.has_lfs else ():
        target = source.lfs / "objects" / each.name[:2] / each.name[2:4] / each.name
        if re.fullmatch("[0-9a-f]{64}", each.name) and not target.exists():
            with files.opened(top, each.relative_to(top).as_posix()) as given:
                _receive_large(given, target)


def _receive_large(given: BinaryIO, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        with open(draft := Path(folder, "draft"), "w+b") as copy:
            shutil.copyfileobj(given, copy)
            copy.seek(0)
            if hashlib.file_digest(copy, "sha256").hexdigest() != target.name:
                raise GitFailed(f"the large file {target.name} is damaged")
        draft.replace(target)

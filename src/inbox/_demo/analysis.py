"""The work itself: listing a folder's text files, and counting their lines and words."""

from __future__ import annotations

import os
import re
import time
from collections import Counter, deque
from collections.abc import Callable

from inbox._text.safe import line

# Of a huge folder, a sample is enough.
_MOST_FILES = 2000
_MOST_BYTES = 6 << 20
_LARGEST_FILE = 1 << 20
_SURVEY_SECONDS = 1.5
_WORD = re.compile(r"[^\W\d_]{5,30}")

# The answers to the demo's question, and which lines each lets count.
LINE_RULES: dict[str, Callable[[str], bool]] = {
    "All lines": lambda text: True,
    "Skip blank lines": lambda text: bool(text.strip()),
    "Skip blanks and comments": lambda text: bool(text.strip()) and not text.lstrip().startswith(("#", "//")),
}


def printable(path: str) -> str:
    return line(os.fsencode(path).decode(errors="replace"), 200)


def _bytes(path: str, most: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(most)
    except OSError:
        return b""


def survey(folder: str) -> tuple[list[str], bool]:
    """The text files, and whether there may be more. Links and hidden, empty or large files don't count."""
    found: list[str] = []
    folders, room, deadline = deque([folder]), _MOST_BYTES, time.monotonic() + _SURVEY_SECONDS
    while folders:
        try:
            with os.scandir(folders.popleft()) as entries:
                for entry in entries:
                    if len(found) >= _MOST_FILES or room <= 0 or time.monotonic() > deadline:
                        return sorted(found), True
                    if entry.name.startswith(".") or entry.name in ("__pycache__", "node_modules"):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif size := _text_size(entry):
                        found.append(os.path.relpath(entry.path, folder))
                        room -= size
        except OSError:
            continue  # not ours to read
    return sorted(found), False


def _text_size(entry: os.DirEntry[str]) -> int:
    """0 for anything but a text file."""
    try:
        size = entry.stat(follow_symlinks=False).st_size if entry.is_file(follow_symlinks=False) else 0
    except OSError:
        return 0
    start = _bytes(entry.path, 1024) if 0 < size <= _LARGEST_FILE else b""
    return size if start and b"\0" not in start else 0


def _text(folder: str, name: str) -> str:
    return _bytes(os.path.join(folder, name), _LARGEST_FILE).decode(errors="replace")


def count_lines(folder: str, names: list[str], rule: str) -> Counter[str]:
    return Counter({name: sum(map(LINE_RULES[rule], _text(folder, name).splitlines())) for name in names})


def count_words(folder: str, names: list[str]) -> Counter[str]:
    words: Counter[str] = Counter()
    for name in names:
        words.update(_WORD.findall(_text(folder, name).lower()))
    return words

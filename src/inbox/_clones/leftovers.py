"""Files that are plainly not work. It decides from what it is told, and reads nothing."""

from __future__ import annotations

import posixpath
import re
import stat
from dataclasses import dataclass

# How much of a file's start `classify` wants to see.
FIRST_BYTES = 4096
# Hosts warn from here on, and refuse at twice the size.
HUGE_BYTES = 50 << 20

_CACHE_FOLDERS = frozenset(
    [
        "__pycache__",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".hypothesis",
        ".pytype",
        ".pyre",
        ".ipynb_checkpoints",
        ".parcel-cache",
        ".turbo",
        ".next",
        ".nuxt",
        ".svelte-kit",
        ".nyc_output",
        ".gradle",
        ".sass-cache",
        "htmlcov",
    ]
)
_CACHE_FILE = re.compile(r"\.DS_Store|\.coverage|\.eslintcache|.*\.(py[co]|tsbuildinfo)", re.DOTALL)
_DEPENDENCY_FOLDERS = frozenset(
    ["node_modules", "bower_components", ".pnpm-store", ".venv", ".tox", ".nox", ".eggs", "__pypackages__"]
)
_SETTINGS = re.compile(r"\.env(\..+)?", re.IGNORECASE)
_EXAMPLE = re.compile(r"\.(example|sample|template|tmpl|dist|defaults?|schema)(\.|$)", re.IGNORECASE)
# The header alone, as in code that parses keys, is not a key.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY( BLOCK)?-----(\r?\n|\\n)"
    rb"|\APuTTY-User-Key-File-|\AAGE-SECRET-KEY-1"
)
_LITTER = re.compile(r"nohup\.out|(npm-)?debug\.log|.+(\.(orig|rej|bak|swp|tmp)|~)", re.DOTALL)
_FIXTURE_FOLDERS = frozenset({"fixtures", "__fixtures__", "testdata", "test-data", "data"})
_KEY_NAMES = frozenset({"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"})


@dataclass(frozen=True)
class Leftover:
    """`path` is the file, or the folder around it, with a slash, that is left over as a whole."""

    path: str
    reason: str
    # Tools make it again, so nothing is lost with it.
    is_replaceable: bool = False
    # Not even worth naming.
    is_cache: bool = False


def by_path(path: str) -> Leftover | None:
    """What a path from the repository's top gives away by itself. A folder's ends in a slash."""
    *folders, name = path.split("/")
    for depth, each in enumerate(folders, 1):
        if each in _DEPENDENCY_FOLDERS:
            return Leftover("/".join(folders[:depth]) + "/", "a folder of dependencies", True)
        if each in _CACHE_FOLDERS or each.endswith(".egg-info"):
            return Leftover("/".join(folders[:depth]) + "/", "a cache", True, True)
    if name in _DEPENDENCY_FOLDERS:
        return Leftover(path, "a link to a folder of dependencies", True)
    if _CACHE_FILE.fullmatch(name):
        return Leftover(path, "a cache", True, True)
    if _SETTINGS.fullmatch(name) and not _EXAMPLE.search(name):
        return Leftover(path, "a file of local settings, which may hold secrets")
    if name in _KEY_NAMES:
        return Leftover(path, "a private key")
    if _LITTER.fullmatch(name) and not is_fixture(path):
        return Leftover(path, "a backup or a log that a tool left")
    return None


def is_fixture(path: str) -> bool:
    return not _FIXTURE_FOLDERS.isdisjoint(path.split("/")[:-1])


def is_replaceable(path: str) -> bool:
    return bool((found := by_path(path)) and found.is_replaceable)


def classify(path: str, mode: int, size: int, start: bytes) -> Leftover | None:
    """`mode` is git's or the system's. `start` is a file's first `FIRST_BYTES`, or a link's target."""
    if found := by_path(path):
        return found
    folder, name = posixpath.split(path)
    if stat.S_ISLNK(mode):
        target = posixpath.normpath(posixpath.join(folder, start.decode(errors="replace")))
        is_out = target.startswith("/") or target.split("/")[0] in ("..", ".git")
        return Leftover(path, "a link out of the repository") if is_out else None
    # These mark their folder, whatever its name is.
    if folder and name == "pyvenv.cfg":
        return Leftover(f"{folder}/", "a folder of dependencies", True)
    if folder and name == "CACHEDIR.TAG":
        return Leftover(f"{folder}/", "a cache", True, True)
    if _PRIVATE_KEY.search(start[:FIRST_BYTES]):
        return Leftover(path, "a private key")
    if size > HUGE_BYTES:
        return Leftover(path, f"a huge file, of {size >> 20} MiB")
    return None

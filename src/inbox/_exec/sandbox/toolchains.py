"""Finds the files that the programs on PATH need, and leaves out the credentials that lie beside them."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from inbox._exec.sandbox.paths import children, is_within, is_within_any, overlap, read, real

SYSTEM = tuple(
    Path(each)
    for each in (
        "/usr /bin /sbin /opt /nix/store /System/Library /System/Cryptexes /Library /Applications "
        "/private/etc /private/var/db /private/var/select"
        if sys.platform == "darwin"
        else "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /nix/store /gnu/store "
        "/var/cache/fontconfig /etc/resolv.conf /etc/localtime"
    ).split()
)
# Only root could read these anyway.
SYSTEM_SECRETS = tuple(
    Path("/etc", each) for each in ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private")
)
# Where version managers keep their toolchains. Their variable must be set, since HOME is another.
MANAGERS = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
}
# The versions that the user has chosen, and what `pip install --user` has installed.
IN_HOME = (".tool-versions", ".python-version", ".local/lib")

# A folder with one of these is an installation and nothing else.
_MARKS = ("pyvenv.cfg", "conda-meta", "shims", "Cellar", "pkg/tool", "lib/jvm.cfg", "lib/node_modules")
# Any other folder above a `bin` may be a project of the user's, so only these parts of it are shown.
_PARTS = ("lib", "lib64", "libexec", "include", "share")
_HEAD_BYTES = 2048


def managers(env: Mapping[str, str]) -> dict[str, str]:
    folders = {name: env.get(name) or os.path.expanduser(f"~/{usual}") for name, usual in MANAGERS.items()}
    return {name: folder for name, folder in folders.items() if os.path.isdir(folder)}


def is_broad(folder: Path) -> bool:
    """Whether it holds all sorts of things, as a home does."""
    home = real(Path.home())
    mixed = (home / ".local/share", home / ".config", home / ".cache", real(tempfile.gettempdir()), "/tmp")
    return any(is_within(Path(each), real(folder)) for each in mixed)


def is_apart(path: Path, checkout: Path) -> bool:
    """What inbox finds by itself never opens the checkout, nor a folder as wide as a home."""
    return os.path.exists(path) and not overlap(real(path), real(checkout)) and not is_broad(path)


def of_folder(folder: Path) -> Iterator[Path]:
    """What the programs in a folder on PATH need."""
    if is_broad(folder):
        yield from (each for each in children(folder) if os.path.isfile(each) and os.access(each, os.X_OK))
    else:
        yield from _installation(folder)
    if not is_within_any(real(folder), SYSTEM) or is_within(folder, Path("/usr/local")):
        for each in children(folder):
            is_program = os.path.islink(each) and os.path.isfile(each) and os.access(each, os.X_OK)
            if is_program and not is_within(real(each), real(folder)):
                yield from of_program(each)


def of_program(program: Path, is_interpreter: bool = False) -> Iterator[Path]:
    """What one program needs: itself, its installation, and its interpreter's."""
    yield program
    for path in {program, real(program)}:
        if path.parent.name in ("bin", "sbin") or "node_modules" in path.parts:
            yield from _installation(path.parent)
        elif is_within(path.parent.parent, share := Path.home() / ".local/share"):
            yield share / path.relative_to(share).parts[0]
    if not is_interpreter and (found := re.match(r"#!\s*(/[^\s\0]+)", read(program, _HEAD_BYTES))):
        yield from of_program(Path(found[1]), is_interpreter=True)


def _installation(folder: Path) -> Iterator[Path]:
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
        return
    yield folder
    for prefix in {folder.parent, real(folder).parent}:
        if folder.name not in ("bin", "sbin", "shims", "condabin") or is_broad(prefix):
            continue
        if any(os.path.exists(prefix / mark) for mark in _MARKS):
            yield prefix
        else:
            yield from (prefix / part for part in _PARTS)
        base = re.search(r"^home\s*=\s*(/.*?)\s*$", read(prefix / "pyvenv.cfg"), re.MULTILINE)
        if base and not os.path.exists(Path(base[1]).parent / "pyvenv.cfg"):
            yield from _installation(Path(base[1]))

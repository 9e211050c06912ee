"""Furnishes a confined program's home: the package managers' settings, and the hooks' cache."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from inbox._exec.environment import is_secret, without_url_credentials
from inbox._exec.folders import put_file
from inbox._exec.sandbox.paths import is_within_any

# Each file of settings, and the variable by which the user may have moved it.
_SETTINGS = {
    ".npmrc": "NPM_CONFIG_USERCONFIG",
    ".yarnrc": "",
    ".yarnrc.yml": "",
    ".config/pnpm/rc": "",
    ".config/pip/pip.conf": "PIP_CONFIG_FILE",
    ".pip/pip.conf": "",
    ".config/uv/uv.toml": "UV_CONFIG_FILE",
    ".config/pypoetry/config.toml": "",
    ".config/go/env": "GOENV",
    ".cargo/config.toml": "",
    ".cargo/config": "",
}
_MOVED_FOLDERS = {".config": "XDG_CONFIG_HOME", ".cargo": "CARGO_HOME"}
# Variables that would send a package manager to the user's own folders.
USERS_FOLDERS = (
    *filter(None, _SETTINGS.values()),
    *("*_DIR", "*_FOLDER", "*_HOME", "*_CACHE", "*_PREFIX", "*_PATH", "UV_PROJECT*", "PIP_TARGET"),
)
_CREDENTIALS = (".env", ".netrc", "credentials", "credentials.toml")
_MAY_HOLD_CREDENTIALS = (".npmrc", "npmrc", "etc/npmrc", ".condarc", "condarc", "pip.conf", ".git/config")
_KEY = re.compile(r"""^["']?([\w.@-]+)["']?[=:\s]""")
# npm has nothing but credentials in the lines that start with a registry.
_FOR_A_REGISTRY = re.compile(r"""["']?//.*:[^\s/]+["']?\s*[= ]""")
_LONG_STRING = re.compile(r'("{3}|\'{3})[^\n"\']*\n.*?\1', re.DOTALL)
_INLINE_KEY = re.compile(r"""[{,]\s*["']?([\w-]+)["']?\s*[=:]""")


def copy_settings(outside: Mapping[str, str], home: Path, granted: Sequence[Path]) -> None:
    """A file that the user has `granted` is left to be seen as it is, with its credentials."""
    # The system's file is closed if it holds a credential. pip reads this name before the user's newer one.
    with suppress(OSError):
        put_file(home, [".pip", "pip.conf"], without_secrets(os.fsdecode(Path("/etc/pip.conf").read_bytes())))
    for name, variable in _SETTINGS.items():
        if is_within_any(Path.home() / name, granted):
            continue
        top, *rest = name.split("/")
        folder = outside.get(_MOVED_FOLDERS.get(top, "")) or Path.home() / top
        source = outside.get(variable) or outside.get(variable.lower()) or Path(folder, *rest)
        # A program that has put something in the way goes without.
        with suppress(OSError):
            put_file(home, [top, *rest], without_secrets(os.fsdecode(Path(source).read_bytes())))


def credentials_in(folder: Path) -> Iterator[Path]:
    """The files at the top of a toolchain that must stay closed. Settings without a secret need not."""
    for name in (*_CREDENTIALS, *_MAY_HOLD_CREDENTIALS):
        with suppress(OSError):
            if os.path.isfile(file := folder / name) and not file.is_symlink():
                lines = [] if name in _CREDENTIALS else os.fsdecode(file.read_bytes()).splitlines()
                if not lines or any(
                    _sets_secret(e.lstrip("#; ")) or e != without_url_credentials(e) for e in lines
                ):
                    yield file


def without_secrets(settings: str) -> str:
    """Takes INI, TOML or YAML. Comments go too, since old tokens are left in them."""
    if "\0" in settings:
        return ""  # UTF-16, in which no credential would be recognised
    kept, dropped_at = [], None
    for line in _LONG_STRING.sub('""', settings.removeprefix("\ufeff")).splitlines():
        indent = len(line) - len(line.lstrip())
        if not line.strip() or line.lstrip().startswith(("#", ";")):
            continue
        if dropped_at is not None and (indent > dropped_at or line.strip() == "]"):
            continue
        dropped_at = indent if _sets_secret(line.strip()) else None
        if dropped_at is None:
            kept.append(re.sub(r"\s+#.*", "", without_url_credentials(line)))
    return "".join(f"{line}\n" for line in kept)


def _sets_secret(line: str) -> bool:
    if line.startswith(("http://", "https://")):
        return False
    names = [*_KEY.findall(line), *_INLINE_KEY.findall(line)]
    return any(map(is_secret, names)) or bool(_FOR_A_REGISTRY.match(line))


def hook_cache(outside: Mapping[str, str]) -> Path:
    cache = Path(outside.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(outside.get("PRE_COMMIT_HOME") or cache / "pre-commit")


def lend_hook_cache(outside: Mapping[str, str], home: Path) -> list[Path]:
    """Returns what must be readable. pre-commit writes to its index at each run, so that is a copy."""
    theirs, ours = hook_cache(outside), home / ".cache/pre-commit"
    if not os.path.isfile(theirs / "db.db"):
        return []
    with suppress(OSError):
        ours.mkdir(parents=True)
        shutil.copyfile(theirs / "db.db", ours / "db.db")
    return [theirs]

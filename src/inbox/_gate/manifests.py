"""The parts of a manifest that concern one thing, apart from the ordinary ones around them."""

from __future__ import annotations

import configparser
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

Key = tuple[str, ...]

# All of tox's settings that say what runs and what passes. Its dependencies are ordinary.
_TOX_KEYS = ("commands*", "env*list", "ignore_*", "set*env", "change*dir", "skip*", "platform", "runner")
_TOX_INI = tuple(f"{section}/{key}" for section in ("tox*", "testenv*") for key in _TOX_KEYS)
_TOX_TOML = tuple(f"{table}{key}" for table in ("", "env_run_base/", "env/*/") for key in _TOX_KEYS)
_LINTERS_INI = ("flake8", "mypy*", "pylint*")
# For each file, patterns of keys, with a slash between a table and what it holds.
TOX = {
    "tox.ini": _TOX_INI,
    "setup.cfg": _TOX_INI,
    "tox.toml": _TOX_TOML,
    "pyproject.toml": ("tool/tox/legacy_tox_ini", *(f"tool/tox/{each}" for each in _TOX_TOML)),
}
TESTING = {
    "tox.ini": (*_TOX_INI, *_LINTERS_INI, "pytest", "coverage:*"),
    "setup.cfg": (
        *_TOX_INI,
        *_LINTERS_INI,
        "tool:pytest",
        "coverage:*",
        "nosetests",
        "options.entry_points/pytest11",
    ),
    "tox.toml": _TOX_TOML,
    "pyproject.toml": (
        *TOX["pyproject.toml"],
        *("tool/ruff", "tool/mypy", "tool/pylint"),
        *("tool/pytest*", "tool/coverage", "project/entry-points/pytest11", "tool/poetry/plugins/pytest11"),
    ),
    "package.json": (
        *("scripts/test*", "scripts/pretest*", "scripts/posttest*"),
        *("jest", "vitest", "mocha", "ava", "tap", "jasmine", "nyc", "c8", "eslint*"),
    ),
    "cargo.toml": (
        *("test", "lib/test", "lib/doctest", "lib/harness", "package/autotests", "profile/test"),
        *("workspace/default-members", "workspace/exclude"),
    ),
    "bunfig.toml": ("test",),
    "deno.json": ("test",),
}


class Unreadable(Exception):
    """The text is not in the format that its name promises."""


def name_of(path: str) -> str:
    return posixpath.basename(path).casefold()


def parts(path: str, text: str, patterns: Sequence[str]) -> dict[Key, Any]:
    """The values whose keys match. All of a text that cannot be read counts as one."""
    try:
        data = _parse(path, text)
    except Unreadable:
        return {(): text}
    return {key: value for each in patterns for key, value in _matching(data, each.split("/"))}


def with_parts_of(path: str, old: str, new: str, patterns: Sequence[str]) -> str:
    """Returns the new text with the old one's parts. If only those differ, that is the old text itself."""
    import tomlkit

    try:
        before, data = _parse(path, old), _parse(path, new)
    except Unreadable:
        return old
    wanted, present = parts(path, old, patterns), parts(path, new, patterns)
    if is_toml := name_of(path).endswith(".toml"):
        data = tomlkit.parse(new.lstrip("\ufeff"))  # it keeps the layout, which the check may judge too
    for key in present.keys() - wanted.keys():
        del _table(data, key)[key[-1]]
    for key, value in wanted.items():
        if present.get(key) != value:
            _table(data, key)[key[-1]] = value
    text = tomlkit.dumps(data) if is_toml else _written(path, data, new)
    return old if _parse(path, text) == before else text


def _parse(path: str, text: str) -> dict[str, Any]:
    text = text.lstrip("\ufeff")
    try:
        if name_of(path).endswith((".toml", ".lock")):
            return tomllib.loads(text)
        if name_of(path).endswith(".json"):
            return dict(json.loads(text or "{}"))
        if name_of(path).endswith((".yaml", ".yml")):
            return _yaml(text)
        ini = _Ini(strict=False)
        ini.read_string(text)
        return {section: dict(ini[section]) for section in ini.sections()}
    except (ValueError, TypeError, RecursionError, configparser.Error):
        raise Unreadable from None


def _yaml(text: str) -> dict[str, Any]:
    import yaml

    try:
        # Every value stays text. A lock file may have two documents.
        documents = yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return {key: value for each in documents for key, value in dict(each or {}).items()}
    except yaml.YAMLError:
        raise Unreadable from None


def _written(path: str, data: dict[str, Any], like: str) -> str:
    if name_of(path).endswith(".json"):
        indent = re.search(r"^[ \t]+", like, re.MULTILINE)
        return json.dumps(data, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    ini, text = _Ini(), io.StringIO()
    ini.read_dict(data)
    ini.write(text)
    return text.getvalue().rstrip("\n") + "\n"


class _Ini(configparser.RawConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def _matching(data: object, pattern: list[str], above: Key = ()) -> Iterator[tuple[Key, Any]]:
    if not pattern:
        yield above, data
    elif isinstance(data, Mapping):
        for name, value in data.items():
            if fnmatchcase(name, pattern[0]):
                yield from _matching(value, pattern[1:], (*above, name))


def _table(data: Any, key: Key) -> Any:
    """The table that holds the key, which is made if need be."""
    for name in key[:-1]:
        if not isinstance(data.get(name), Mapping):
            data[name] = {}
        data = data[name]
    return data

"""Where a project's packages come from. One from elsewhere may be a stub in place of the test runner."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from inbox._gate import locks
from inbox._gate.manifests import Key, name_of, parts
from inbox._gate.objects import Change, Objects
from inbox._input.plan_values import listed

# For each file, the keys whose every value counts.
_OVERRIDES = {
    "package.json": ("overrides/*", "resolutions/*", "pnpm/overrides/*", "pnpm/patchedDependencies/*"),
    "pnpm-workspace.yaml": ("overrides/*", "patchedDependencies/*", "*[rR]egistr*", "pnpmfile"),
    ".yarnrc.yml": ("npmRegistryServer", "npmScopes/*", "yarnPath", "plugins"),
    "pyproject.toml": (
        *(
            f"tool/uv/{x}"
            for x in ("sources/*", "override-dependencies", "index", "*index-url", "find-links")
        ),
        "tool/poetry/source",
    ),
    "uv.toml": ("override-dependencies", "index", "*index-url", "find-links"),
}
# The keys that hold requirements, which count only if they name a place.
_REQUIREMENTS = {
    "package.json": ("*[dD]ependencies/*",),
    "pnpm-workspace.yaml": ("catalog/*", "catalogs/*/*"),
    "pyproject.toml": (
        *("project/dependencies", "project/optional-dependencies/*", "dependency-groups/*"),
        *("tool/uv/dev-dependencies", "tool/poetry/*dependencies/*", "tool/poetry/group/*/dependencies/*"),
    ),
}
# A path, an address or another package's name, where a version would be.
_ELSEWHERE = re.compile(r"(?!workspace:|catalog:)[^;]*[:/]")
_POETRYS_PLACES = {"path", "git", "url", "source"}
_HASH = re.compile(r"--hash[= ]\S+")
# For files of lines, those that count.
_LINES = {
    ".npmrc": re.compile(r"(\S+:)?registry\b|(global-)?pnpmfile\b"),
    ".yarnrc": re.compile(r""""?(\S+:)?registry\b|"?yarn-(path|offline-mirror)\b"""),
    ".pnpmfile.cjs": re.compile(r"\S"),
    # Apart from other files of requirements and the project itself.
    "*requirements*.txt": re.compile(
        r"(?!#|-[rc]|--(requirement|constraint)|(-e *)?\./?(\[|$))(-[ief]|--\S*(index|links)|[^;#]*[:/])"
    ),
}


def redirected(objects: Objects, base: str, changes: Sequence[Change]) -> dict[str, str]:
    """For each file that gives a package another source, or changes where all are looked for, why."""
    found = {}
    for change in (each for each in changes if each.new):
        if (name := name_of(change.path)) in locks.MANIFESTS:
            names = _moved_by_lock(objects, base, change, locks.MANIFESTS[name])
        elif not change.old and name in ("package.json", "pyproject.toml"):
            continue  # a new project has no test runner yet
        elif name in _OVERRIDES or _lines_that_count(change.path):
            old, new = ([*_sources(change.path, objects.text(each))] for each in (change.old, change.new))
            names = [each[0] for each in new if each not in old]
        else:
            continue
        if names:
            found[change.path] = f"the source of {listed([*dict.fromkeys(names)])}"
    return found


def _moved_by_lock(objects: Objects, base: str, change: Change, manifest: str) -> list[str]:
    def read(folder: str, keys: Sequence[str]) -> dict[Key, Any]:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(change.path), folder, manifest))
        found = parts(path, objects.text(objects.files(base).get(path)), keys)
        return {key: value for key, value in found.items() if key}

    def name_at(folder: str) -> str:
        names = read(folder.removeprefix("link:"), ("name", "project/name", "tool/poetry/name"))
        return str(next(iter(names.values()), ""))

    required = [
        re.split(r"[^@\w./-]", str(each))[0]
        for key, value in read(".", _REQUIREMENTS[manifest]).items()
        for each in (value if isinstance(value, list) else key[-1:])
    ]
    return locks.moved(change.path, objects.text(change.old), objects.text(change.new), required, name_at)


def _lines_that_count(path: str) -> re.Pattern[str] | None:
    name = "requirements.txt" if fnmatchcase(f"/{path}", "*/requirements/*.txt") else name_of(path)
    return next((each for pattern, each in _LINES.items() if fnmatchcase(name, pattern)), None)


def _sources(path: str, text: str) -> Iterator[tuple[str, object]]:
    """Each with what it is the source of."""
    if counts := _lines_that_count(path):
        lines = (_HASH.sub("", each).strip("\ufeff \t") for each in text.splitlines())
        yield from (("its packages", each) for each in lines if counts.match(each))
        return
    for key, value in parts(path, text, _OVERRIDES[name_of(path)]).items():
        if key and value != {"workspace": True}:
            is_all = len(key) == 1 or key[-2] in ("uv", "poetry")
            yield "its packages" if is_all else key[-1], (key, value)
    for key, value in parts(path, text, _REQUIREMENTS.get(name_of(path), ())).items():
        for each in (value if isinstance(value, list) else [value]) if key else ():
            if _POETRYS_PLACES & each.keys() if isinstance(each, dict) else _ELSEWHERE.match(str(each)):
                yield each.partition("@")[0].strip() if each is not value and "@" in each else key[-1], each

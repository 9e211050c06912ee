"""Where a project's packages come from. One from elsewhere may be a stub in place of the test runner."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from inbox._gate import locks
from inbox._gate.manifests import name_of, parts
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
_NODES_OWN = ("node", "npm", "npx", "yarn", "pnpm", "sh", "bash", "env")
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
    found = {each.path: _packages_of(objects, base, each) for each in changes if each.new}
    return {
        path: f"the source of {listed([*dict.fromkeys(names)])}" for path, names in found.items() if names
    }


def _packages_of(objects: Objects, base: str, change: Change) -> list[str]:
    if programs := _programs_taken(objects, base, change):
        return programs
    if (name := name_of(change.path)) in locks.MANIFESTS:
        return _moved_by_lock(objects, base, change, locks.MANIFESTS[name])
    if name in locks.MANIFESTS.values():
        names = _posing_as(objects, base, change)
        if names or not change.old:  # a new project has no test runner yet
            return names
    if name not in _OVERRIDES and not _lines_that_count(change.path):
        return []
    old, new = ([*_sources(change.path, objects.text(each))] for each in (change.old, change.new))
    return [each[0] for each in new if each not in old]


def _moved_by_lock(objects: Objects, base: str, change: Change, manifest: str) -> list[str]:
    def beside(folder: str) -> tuple[str, str]:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(change.path), folder, manifest))
        return path, objects.text(objects.files(base).get(path))

    old, new, required = objects.text(change.old), objects.text(change.new), _required(*beside("."))
    return locks.moved(
        change.path, old, new, required, lambda at: _package(*beside(at.removeprefix("link:")))
    )


def _posing_as(objects: Objects, base: str, change: Change) -> list[str]:
    """As a member of a workspace, a package that takes the name of a requirement would replace it."""
    old, new = (_package(change.path, objects.text(each)) for each in (change.old, change.new))
    top = name_of(change.path)
    required = _required(top, objects.text(objects.files(base).get(top)))
    return [new] if new not in (old, "") and locks.plain(new) in map(locks.plain, required) else []


def _programs_taken(objects: Objects, base: str, change: Change) -> list[str]:
    """A package's programs come first on the PATH of the project's scripts."""
    name = name_of(change.path)
    if name == "package.json" and change.path == name:
        return []  # the project's own are not put there
    if name != "package.json" and locks.MANIFESTS.get(name) != "package.json":
        return []
    scripts = parts("package.json", objects.text(objects.files(base).get("package.json")), ["scripts/*"])
    used = {*_NODES_OWN, *re.findall(r"[\w.-]+", " ".join(map(str, scripts.values())))}
    old, new = (locks.programs(change.path, objects.text(each)) for each in (change.old, change.new))
    had = {program for _, program in old}
    # One that nothing offered before is simply being installed.
    taken = used if name == "package.json" else {*_NODES_OWN, *used & had}
    return sorted(program for package, program in new - old if program in taken and program not in package)


def _package(path: str, text: str) -> str:
    names = parts(path, text, ("name", "project/name", "tool/poetry/name"))
    return next((str(value) for key, value in names.items() if key), "")


def _required(path: str, text: str) -> list[str]:
    return [
        re.split(r"[^@\w./-]", str(each))[0]
        for key, value in parts(path, text, _REQUIREMENTS[name_of(path)]).items()
        for each in (value if isinstance(value, list) else key[-1:])
    ]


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

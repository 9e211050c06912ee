"""Reads from a lock file where each package comes from."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import unquote

from inbox._gate.manifests import name_of, parts

# For each lock file, what lists the project's own requirements.
MANIFESTS = {
    **dict.fromkeys(
        ("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml"), "package.json"
    ),
    **dict.fromkeys(("uv.lock", "poetry.lock"), "pyproject.toml"),
}
_HOST = re.compile(r"[\w+]+://([^/]*)")
# The part of an address that names the package: in npm's registries, in GitHub's and in Python's.
_ARCHIVE = re.compile(
    r"""https?://(?: [^?#]*?/((?:@[^/]+/)?[^/]+)/-/ | [^/]+/download/(@[^/]+/[^/]+)/
      | [^?#]*/([^/]+?)-\d[^/]*$ )""",
    re.VERBOSE,
)
_YARNS_ENTRY = re.compile(r'^(?=\S)"?(@?[^@\s"]+)@.*\n((?:[ \t].*\n?)*)', re.MULTILINE)
_YARNS_PLACE = re.compile(r'^\s+"?resol(?:ved|ution)"?:? "?([^"\s]+)', re.MULTILINE)
_YARNS_PROGRAMS = re.compile(r"^  bin:\r?\n((?:    .*\n?)+)", re.MULTILINE)
# A package, and its place or another name that it stands for. None is the registry's package of that name.
_Place = tuple[str, str | None]


def moved(path: str, old: str, new: str, required: Iterable[str], name_at: Callable[[str], str]) -> list[str]:
    """The packages that now come from a new host, or that the project had and that are now something else.

    `required` is what its manifest named. `name_at` gives the name of the package that a folder held, if any.
    """
    if name_of(path) != "yarn.lock" and parts(path, new, ()) and not parts(path, old, ()):
        return ["its packages, which cannot be read"]  # its tool may be more lenient
    before = set(_places(path, old))
    hosts = {host[1] for _, place in before if (host := _HOST.match(place or ""))}
    had = {plain(each) for each in (*(name for name, _ in before), *required)}
    found = []
    for name, place in _places(path, new):
        if place and (name, place) not in before:
            # A first lock file has no hosts to compare with, and links the members of a workspace.
            if not before and plain(name_at(place)) == plain(name):
                continue
            is_foreign = hosts and (host := _HOST.match(place)) and host[1] not in hosts
            if is_foreign or (plain(name) in had and not _is_its_own(name, place)):
                found.append(name)
    return found


def programs(path: str, text: str) -> set[tuple[str, str]]:
    """Each package of a `package.json` or a lock file with each program that it offers."""
    if name_of(path) == "yarn.lock":
        found = ((name, _YARNS_PROGRAMS.search(entry)) for name, entry in _YARNS_ENTRY.findall(text))
        return {(name, each) for name, x in found if x for each in re.findall(r"(?m)^ +([^\s:]+):", x[1])}
    listed = parts(path, text, ["bin/*", "packages/*/bin/*"]) if name_of(path).endswith(".json") else {}
    return {
        (key[1].rpartition("node_modules/")[2] if key[2:] else "", posixpath.basename(key[-1]))
        for key in listed
        if key and key[1]
    }


def _is_its_own(name: str, place: str) -> bool:
    if archive := _ARCHIVE.match(unquote(posixpath.normpath(place).replace(":/", "://", 1))):
        return plain("".join(archive.groups(""))) == plain(name)
    # An index, or the project itself.
    return bool(re.fullmatch(r"https?://[^?#]*/\+?simple/?|\.", place))


def plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).casefold()


def _places(path: str, text: str) -> Iterator[_Place]:
    if name_of(path) == "yarn.lock":
        for name, entry in _YARNS_ENTRY.findall(text):
            for place in _YARNS_PLACE.findall(entry):
                is_plain = re.fullmatch(
                    rf"{re.escape(name)}@(npm:[\w.+-]+|workspace:\.|patch:.*builtin<.*)", place
                )
                yield name, None if is_plain else place
    elif name_of(path) == "pnpm-lock.yaml":
        yield from _pnpms(path, text)
    elif name_of(path).endswith(".json"):
        for key, entry in parts(path, text, ["packages/*", "dependencies/*"]).items():
            if key and (key[0] == "dependencies" or "node_modules/" in key[1]):
                yield from _npms(key[1].rpartition("node_modules/")[2], entry)
    else:
        packages = parts(path, text, ["package"]).get(("package",))
        for package in packages if isinstance(packages, list) else ():
            yield from _pythons(_table(package))


def _npms(name: str, entry: object) -> Iterator[_Place]:
    fields = _table(entry)
    yield name, None
    yield from ((name, str(fields[key])) for key in ("name", "resolved") if fields.get(key, name) != name)
    if re.search("[:/]", version := str(fields.get("version"))):
        yield name, version
    # The oldest format nests them. Later ones have ranges here.
    for inner, each in _table(fields.get("dependencies")).items():
        yield from _npms(inner, each) if isinstance(each, dict) else ()


def _pnpms(path: str, text: str) -> Iterator[_Place]:
    patterns = ["packages/*", *(f"{x}*[dD]ependencies/*" for x in ("", "importers/*/", "snapshots/*/"))]
    for key, value in parts(path, text, patterns).items():
        if key[:1] == ("packages",):
            name = re.sub(r"(?<=.)(@|/\d).*", "", key[1].lstrip("/"))
            resolution = _table(_table(value).get("resolution"))
            yield name, None
            yield from (
                (name, str(resolution[x])) for x in ("tarball", "directory", "repo") if x in resolution
            )
        elif key and not str(_table(value).get("specifier")).startswith("workspace:"):
            version = str(_table(value).get("version", value)).partition("(")[0]
            yield key[-1], None if re.fullmatch(r"\d[^:/@]*", version) else version


def _pythons(package: Mapping[str, object]) -> Iterator[_Place]:
    name, wheels = str(package.get("name")), package.get("wheels")
    yield name, None
    source = {
        key: each for key, each in _table(package.get("source")).items() if key not in ("type", "reference")
    }
    yield from ((name, str(each)) for each in source.values())
    for file in map(_table, (package.get("sdist"), *(wheels if isinstance(wheels, list) else ()))):
        yield from ((name, str(file[key])) for key in ("url", "path", "filename") if key in file)


def _table(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}

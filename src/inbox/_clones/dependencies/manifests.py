"""What a commit says about its dependencies. It is read from git's objects, never from a clone."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from inbox._clones.dependencies.python import canonical
from inbox._exec.sandbox.paths import read
from inbox._git.command import start_git
from inbox._git.trees import files_of

# The extras and groups that tests usually need. The check's command may name more.
USUAL = frozenset({"dev", "test", "tests", "testing", "lint"})
PYTHON = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "*requirements*.txt", "requirements/*.txt")
_NODE_LISTS = ("dependencies", "devDependencies", "optionalDependencies", "overrides", "resolutions")
# Lists of requirements that only their own tools can read.
_OPAQUE = r"(?ms)(?:install_requires|extras_require)\s*=\s*(?:[\[{].*?[\]}]|.*?(?=^\S|\Z))"


def table(data: Any, *keys: str) -> dict[str, Any]:
    """Manifests are anyone's text, so whatever is not a table counts as an empty one."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _texts(value: Any) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(re.escape(each).replace(r"\*", "[^/]*") for each in patterns)


def name_of(requirement: str) -> str:
    """The package that a requirement names. It is empty for an option or a path."""
    found = re.match(r"(\w[\w.-]*)\s*($|[\[<>=!~;@(])", requirement)
    return canonical(found[1]) if found else ""


class Manifests:
    def __init__(self, checkout: Path, commit: str | None) -> None:
        """With no commit, they are the files in the checkout, from which the user has installed."""
        self._checkout, self._is_commit = checkout, bool(commit)
        # The blob of each ordinary file. A tree that was made by hand can hold any name.
        self.files = {
            path: entry.id
            for path, entry in files_of(checkout, commit or "HEAD").items()
            if entry.mode.startswith("100") and "/../" not in f"/{path}/" and "//" not in f"/{path}/"
        }
        self._texts: dict[str, str] = {}

    def find(self, patterns: Iterable[str], folder: str = "", is_deep: bool = True) -> dict[str, str]:
        """The texts of the files in a folder that match, by their paths from there."""
        start = f"{folder}/" if folder else ""
        wanted = re.compile(f"{'(.*/)?' * is_deep}({_any_of(patterns)})")
        paths = [each for each in self.files if each.startswith(start) and wanted.fullmatch(each, len(start))]
        self._load([each for each in paths if each not in self._texts])
        return {each.removeprefix(start): self._texts[each] for each in paths}

    def _load(self, paths: list[str]) -> None:
        if not (paths and self._is_commit):
            self._texts |= {each: read(self._checkout / each) for each in paths}
            return
        with start_git(self._checkout, "cat-file", "--batch=%(objectsize)") as process:
            out, at = process.communicate("".join(f"{self.files[each]}\n" for each in paths).encode())[0], 0
        for path in paths:
            start = out.index(b"\n", at) + 1
            at = start + int(out[at:start]) + 1
            self._texts[path] = os.fsdecode(out[start : at - 1])

    def parsed(self, name: str, folder: str = "", is_deep: bool = True) -> dict[str, dict[str, Any]]:
        """Each file of that name, by its folder. One that cannot be parsed is left to its own tool."""
        parse: Callable[[str], Any] = json.loads if name.endswith(".json") else tomllib.loads
        found = {}
        for path, text in self.find([name], folder, is_deep).items():
            try:
                found[os.path.dirname(path)] = table(parse(text.removeprefix("\ufeff")))
            except (ValueError, RecursionError):
                continue
        return found

    def folders(self, patterns: Iterable[str]) -> set[str]:
        wanted = re.compile(rf"(^|/)({_any_of(patterns)})\Z")
        found = {each.rpartition("/")[0] for each in filter(wanted.search, self.files)}
        return {each for each in found if each.count("/") < 3}

    def pyproject(self, folder: str) -> dict[str, Any]:
        return self.parsed("pyproject.toml", folder, is_deep=False).get("", {})

    def python_name(self, folder: str) -> str:
        project = self.pyproject(folder)
        older = "\n".join(self.find(["setup.py", "setup.cfg"], folder, is_deep=False).values())
        found = re.search(r"""\bname\s*=\s*['"]?([\w.-]+)""", older)
        name = table(project, "project").get("name") or table(project, "tool", "poetry").get("name")
        return canonical(str(name or (found[1] if found else "")))

    def requirements(self, folder: str) -> dict[str, set[str]]:
        """By extra, group or file. What is always needed is under "", and what no pip can read under "?"."""
        project, texts = self.pyproject(folder), self.find(PYTHON, folder, is_deep=False)
        found = {"": set(_texts(table(project, "project").get("dependencies")))}
        for lists in (
            table(project, "project", "optional-dependencies"),
            table(project, "dependency-groups"),
        ):
            for name, each in lists.items():
                found.setdefault(name, set()).update(_texts(each))
        for path, text in texts.items():
            if path.endswith(".txt"):
                lines = (re.sub(r"(^|\s)#.*", "", each) for each in re.sub(r"\\\r?\n", "", text).splitlines())
                name = path.removesuffix(".txt").replace("requirements", "").strip("-_./")
                found.setdefault(name, set()).update(filter(None, map(str.strip, lines)))
        poetry = table(project, "tool", "poetry")
        older = re.findall(_OPAQUE, texts.get("setup.py", "") + texts.get("setup.cfg", ""))
        opaque = [older, texts.get("Pipfile"), poetry.get("dependencies"), poetry.get("group")]
        return found | {"?": {repr(opaque)}}

    def node_needs(self, folder: str) -> dict[str, list[Any]]:
        found = self.parsed("package.json", folder).items()
        return {path: lists for path, data in found if any(lists := [data.get(each) for each in _NODE_LISTS])}

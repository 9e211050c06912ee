"""Follows a shell command through a tree, to find what it executes there. Nothing is run.

It reads as a person would, and where it is unsure of the folder it tries each one that it has seen.
"""

from __future__ import annotations

import posixpath
import re
import shlex
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise

from inbox._gate.manifests import TOX, name_of, parts
from inbox._gate.objects import LINK, Entry, Objects
from inbox._gate.recipes import Recipes, Used, nox_sessions

# For each file, what of it is executed. A change that leaves this equal leaves the command as it was.
Footprint = dict[str, list[object]]
_Folders = tuple[str, ...]
# In a footprint: the file is run in the place of another, or of an installed program.
SHADOWS = "shadows"

_SHELLS = re.compile(r"(ba|da|z|k)?sh|source|\.")
_INTERPRETERS = re.compile(r"python[\d.]*|pypy3?|node|tsx|ts-node|zx|ruby|perl|php|lua|pwsh|Rscript")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "turbo", "lerna", "run-s", "run-p", "npm-run-all")
# Each runs a command that comes later among its words.
_WRAPPERS = re.compile(
    r"if|then|else|elif|do|while|until|!|\{|time|timeout|env|exec|command|eval|nice|nohup|sudo|xargs|xvfb-run"
    r"|uvx?|poetry|pdm|pipenv|pipx|hatch|pixi|conda|coverage|bundle|npx|bunx|deno|cross-env|dotenv|c8|nyc"
    r"|concurrently|mise|\$.*"
)
# For other runners of tasks, the files and the keys in them that hold their tasks. No keys means all of it.
_TASK_FILES: dict[str, dict[str, Sequence[str]]] = {
    "tox": {**TOX},
    "poe": {"pyproject.toml": ["tool/poe"]},
    "pdm": {"pyproject.toml": ["tool/pdm/scripts"]},
    "hatch": {"pyproject.toml": ["tool/hatch/envs/*/scripts"], "hatch.toml": ["envs/*/scripts"]},
    "deno": {"deno.json": ["tasks"]},
    "composer": {"composer.json": ["scripts"]},
    "cargo": {".cargo/config.toml": ["alias", "target/*/runner"]},
    "task": {"Taskfile.yml": [], "Taskfile.yaml": []},
    "rake": {"Rakefile": []},
}
_INSTALLED_MODULES = {*sys.stdlib_module_names, "pytest", "coverage", "tox", "nox", "mypy", "ruff", "flake8"}
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
_NODES_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml")
_HOW_SCRIPTS_RUN = re.compile(
    r"(?im)(?:script-?shell|ignore-?scripts|node-?options|injectEnv|if-present|^\s*workspaces?\s*=).*"
)
_EVERY_PACKAGE = re.compile(
    r"-r|--recursive|-ws?|--workspaces?(=.*)?|workspaces?|--filter(=.*)?|-F|turbo|lerna"
)
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_MOST_LINKS = 40
_MOST_FOLDERS = 16
_MOST_COMMANDS = 5000
_MOST_WORDS = 200
_MOST_LINE_CHARACTERS = 20_000


class Scripts:
    def __init__(self, objects: Objects, files: Mapping[str, Entry], is_test: Callable[[str], bool]) -> None:
        self._objects, self._files, self._is_test = objects, files, is_test
        # Some file systems ignore letter case, so each spelling might be the one that runs.
        self._spellings: dict[str, list[str]] = {}
        for path in self._files:
            self._spellings.setdefault(path.casefold(), []).append(path)
        self._found: Footprint = {}
        self._todo: deque[tuple[str, _Folders]] = deque()

    def footprint(self, commands: Sequence[str], folders: Sequence[str]) -> Footprint:
        self._found, self._todo = {}, deque((each, tuple(folders)) for each in commands)
        seen: dict[str, set[_Folders]] = {}
        while self._todo and len(seen) < _MOST_COMMANDS:
            text, here = self._todo.popleft()
            # Scripts may run each other in a circle, from ever new folders.
            if here not in (earlier := seen.setdefault(text, set())) and len(earlier) < _MOST_FOLDERS:
                earlier.add(here)
                self._shell(text, here)
        return self._found

    def has(self, word: str, folders: Sequence[str]) -> bool:
        return bool(self._find(word, tuple(folders)))

    def _note(self, path: str, what: object) -> None:
        if what not in self._found.setdefault(path, []):
            self._found[path].append(what)

    def _text(self, path: str) -> str:
        return self._objects.text(self._files[path])

    def _shell(self, text: str, folders: _Folders) -> None:
        variables: dict[str, str] = {}
        for words in map(list, _simple_commands(text)):
            words = [
                re.sub(r"\$\{?(\w+)\}?", lambda use: variables.get(use[1], use[0]), each) for each in words
            ]
            while words and (words[0] in ("export", "local", "readonly") or _ASSIGNMENT.fullmatch(words[0])):
                if assigned := _ASSIGNMENT.fullmatch(words.pop(0)):
                    variables[assigned[1]] = assigned[2][:1000]
            if words[:1] == ["for"] and len(words) > 3:
                variables[words[1]] = words[3]
            elif words[:1] in (["cd"], ["pushd"]):
                folders = _entered(folders, words[1:2])
            elif words:
                self._command(words[:_MOST_WORDS], folders)

    def _command(self, words: list[str], folders: _Folders) -> None:
        name, rest = posixpath.basename(words[0]), words[1:]
        folders = _entered(folders, _values(rest, _FOLDER_OPTIONS))
        if "/" in words[0]:
            self._execute(words[0], folders)
        for file, keys in _TASK_FILES.get(name, {}).items():
            self._tasks(file, keys, folders)
        if _SHELLS.fullmatch(name) or _INTERPRETERS.fullmatch(name):
            self._interpret(bool(_SHELLS.fullmatch(name)), rest, folders)
        elif name in ("make", "gmake", "just"):
            self._recipes(name != "just", rest, folders)
        elif name == "nox":
            for path in self._find(next(_values(rest, ("-f", "--noxfile")), "noxfile.py"), folders):
                is_named = any(re.match(r"-[se]$|--session", each) for each in rest)
                wanted = [each.rpartition("=")[2] for each in rest] if is_named else []
                self._use(nox_sessions(path, self._text(path), wanted), folders)
        elif name in _PACKAGE_MANAGERS or name == "concurrently":
            self._package_scripts(words, folders)
        if _WRAPPERS.fullmatch(name) or name == "bun" or (name in _PACKAGE_MANAGERS and "exec" in rest):
            self._unwrap(rest, folders)

    def _unwrap(self, words: list[str], folders: _Folders) -> None:
        """The wrapped command begins at the first word that is not the wrapper's own."""
        for at, word in enumerate(words):
            if " " in word:
                self._todo.append((word, folders))
            elif re.fullmatch(r"-.*|\w+=.*|[\d.]+[smh]?|run|exec|x", word):
                continue
            else:
                if re.search(r"\.(py|[cm]?[jt]s|rb|sh)$", word):
                    self._execute(word, folders)
                self._todo.append((shlex.join(words[at:]), folders))
                # After an option, it may be only that option's value.
                if not at or not re.fullmatch(r"--\w[\w-]*|-[^-m]", words[at - 1]) or "/" in word:
                    return

    def _interpret(self, is_shell: bool, words: list[str], folders: _Folders) -> None:
        for at, word in enumerate(words):
            before = words[at - 1] if at else ""
            if is_shell and re.fullmatch(r"-[a-z]*c", before):
                self._todo.append((word, folders))
            elif before == "-m":
                # Python looks in the current folder first, so a new `pytest.py` would run in pytest's place.
                for name in (word.replace(".", "/") + each for each in (".py", "/__main__.py")):
                    self._execute(name, folders)
                    for path in self._find(name, folders) if word in _INSTALLED_MODULES else ():
                        self._note(path, SHADOWS)
                self._todo.append((shlex.join(words[at:]), folders))
            elif before == "--run":
                self._package_scripts(["npm", word], folders)
            elif word.startswith("-") or word == "<" or re.fullmatch(r"-[a-z]*o|-[WX]", before):
                continue
            else:
                self._execute(word, folders, is_shell)
                if before in ("-r", "--require", "--import", "--loader", "-I"):
                    continue
            return

    def _execute(self, word: str, folders: _Folders, is_shell: bool = False) -> None:
        for path in self._find(word, folders):
            if not self._is_test(path):
                self._note(path, self._files[path])
            text = self._text(path)
            if is_shell or path.endswith(".sh") or re.match(r"#!.*\b(ba|da|z|k)?sh\b", text):
                self._todo.append((text, _joined(folders, [posixpath.dirname(path)])))

    def _recipes(self, is_make: bool, words: list[str], folders: _Folders) -> None:
        options = ("-f", "--file", "--makefile", "--justfile")
        usual = ["GNUmakefile", "Makefile"] if is_make else ["justfile", ".justfile"]
        values = {*_values(words, (*options, *_FOLDER_OPTIONS))}
        targets = [each for each in words if not re.match(r"-|\d+$|\w+=|[<>]", each) and each not in values]
        if not (named := [*_values(words, options)]) and self._find(usual[1], folders):
            for path in self._find(usual[0], folders):
                self._note(path, SHADOWS)
        for name in named or usual:
            for first in self._find(name, folders):
                self._note(first, "is read")
                recipes, files = Recipes(is_make), [first]
                for path in files:
                    included = (self._find(each, folders) for each in recipes.read(path, self._text(path)))
                    files += [each for found in included for each in found if each not in files]
                used = recipes.used_by(targets)
                self._use(used, folders)
                for target in used.not_phony:
                    for path in self._find(target, folders):
                        self._note(path, "exists")

    def _use(self, used: Used, folders: _Folders) -> None:
        for path, lines in used.lines.items():
            self._note(path, lines)
        self._todo += [(each, folders) for each in used.commands]

    def _package_scripts(self, words: list[str], folders: _Folders) -> None:
        own = words[1 : words.index("--")] if "--" in words else words[1:]
        names = [{"t": "test", "tst": "test"}.get(each, each).removeprefix("npm:") for each in own]
        keys = [f"scripts/{when}{name}" for name in names if "/" not in name for when in ("pre", "", "post")]
        self._tasks("package.json", keys or ["scripts/test"], folders)
        if any(map(_EVERY_PACKAGE.fullmatch, words)):
            for path in self._files:
                if name_of(path) == "package.json":
                    self._tasks("package.json", keys or ["scripts/test"], (posixpath.dirname(path),))
        for path in (each for name in _NODES_SETTINGS for each in self._find(name, folders)):
            for line in _HOW_SCRIPTS_RUN.findall(self._text(path)):
                self._note(path, line)

    def _tasks(self, file: str, keys: Sequence[str], folders: _Folders) -> None:
        for path in self._find(file, folders):
            found = parts(path, self._text(path), keys) if keys else {(): self._text(path)}
            for key, value in sorted(found.items()):
                self._note(path, (key, value))
                here = _joined(folders, [posixpath.dirname(path)])
                self._todo += [(re.sub(r"\{\w+\}(?=/)", "$X", each), here) for each in commands_in(value)]

    def _find(self, word: str, folders: _Folders) -> list[str]:
        """The files that a word may name. The links on the way to them are noted."""
        if "$" in word:
            # What a variable holds is unknown. It is most often the top, or the script's own folder.
            word = word.rpartition("$")[2].partition("/")[2]
        paths = [posixpath.normpath(posixpath.join(each, word)) for each in folders] if word else []
        if "*" in word:
            paths = [each for each in self._files if any(fnmatchcase(each, pattern) for pattern in paths)]
        return list(dict.fromkeys(found for each in paths for found in self._resolve(each)))

    def _resolve(self, path: str) -> list[str]:
        for _ in range(_MOST_LINKS):
            names = path.split("/")
            starts = ("/".join(names[:end]).casefold() for end in range(1, len(names) + 1))
            on_the_way = (each for start in starts for each in self._spellings.get(start, []))
            link = next((each for each in on_the_way if self._files[each].mode == LINK), None)
            if link is None:
                return self._spellings.get(path.casefold(), [])
            self._note(link, self._files[link])
            beyond = names[link.count("/") + 1 :]
            path = posixpath.normpath(posixpath.join(posixpath.dirname(link), self._text(link), *beyond))
        return []


@lru_cache(maxsize=256)
def _simple_commands(text: str) -> list[tuple[str, ...]]:
    return [*map(tuple, _split(text))]


def _split(text: str) -> Iterator[list[str]]:
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if line.lstrip().startswith("#"):
            continue
        pieces, line = [], line[:_MOST_LINE_CHARACTERS]
        for _ in range(3):
            pieces += [one or other for one, other in _SUBSTITUTION.findall(line)]
            line = _SUBSTITUTION.sub("$X", line)
        for piece in (*pieces, line):
            reader = shlex.shlex(piece, posix=True, punctuation_chars=";&|()")
            reader.whitespace_split, reader.commenters = True, ""
            try:
                words = list(reader)
            except ValueError:  # a quotation that goes on in the next line
                words = piece.replace('"', " ").replace("'", " ").split()
            command: list[str] = []
            for word in (*words, ";"):
                if word.strip(";&|()"):
                    command.append(word)
                elif command:
                    yield command
                    command = []


def commands_in(value: object) -> Iterator[str]:
    """A task is a command, a list of words, or a table or list of those."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        items = list(value.values() if isinstance(value, dict) else value)
        yield shlex.join(each for each in items if isinstance(each, str))
        yield from (command for each in items for command in commands_in(each))


def _values(words: list[str], options: Sequence[str]) -> Iterator[str]:
    split = [part for each in words for part in (each.split("=", 1) if each.startswith("--") else [each])]
    return (value for option, value in pairwise(split) if option in options)


def _entered(folders: _Folders, names: Sequence[str] | Iterator[str]) -> _Folders:
    plain = [each.rpartition("$")[2].partition("/")[2] if "$" in each else each for each in names]
    return _joined(folders, [posixpath.join(folder, name) for name in plain for folder in folders])


def _joined(folders: _Folders, more: Sequence[str]) -> _Folders:
    """The first folders and the latest are the likeliest."""
    every = [*dict.fromkeys(posixpath.normpath(each) for each in (*folders, *more))]
    return tuple(every if len(every) <= _MOST_FOLDERS else every[:2] + every[2 - _MOST_FOLDERS :])

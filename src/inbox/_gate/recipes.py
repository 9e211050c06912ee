"""What some targets of a Makefile, a justfile or a noxfile run, apart from the file's other targets."""

from __future__ import annotations

import ast
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

_VARIABLE = re.compile(r"(?:(?:export|override|alias)\s+)*([\w.-]+)\s*(?:[:?+!]|::)?=\s*(.*)")
_MAKE_RULE = re.compile(r"([^:]+)::?([^;]*);?(.*)")
_JUST_RULE = re.compile(r"""@?([\w-]+)(?:"[^"]*"|'[^']*'|[^:"'])*:(.*)()""")
_USE = re.compile(r"\$[({]([\w.-]+)[)}]|\{\{\s*([\w-]+)\s*\}\}")
_INCLUDE = re.compile(r"(?:-?include|sinclude|import\??)\s+(.*)")
_DIRECTIVE = re.compile(r"(ifn?eq|ifn?def|else|endif|set|export|unexport)\b")
# They bear on every recipe, though none names them.
_IMPLICIT = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", "MAKE", "PATH", ".RECIPEPREFIX")
_SPECIAL_TARGETS = (".IGNORE", ".ONESHELL", ".DEFAULT", "%")
_MOST_NESTED = 8
_MOST_EXPANDED = 100_000


@dataclass
class Used:
    # For each file, the lines that matter.
    lines: dict[str, list[str]] = field(default_factory=dict)
    commands: list[str] = field(default_factory=list)
    # Targets that make would skip if a file had their name.
    not_phony: list[str] = field(default_factory=list)


@dataclass
class _Definition:
    file: str
    # With the conditions around it.
    lines: list[str]
    value: str
    recipe: list[str] = field(default_factory=list)


class Recipes:
    """The rules and variables of a Makefile or a justfile, and of those that it includes."""

    def __init__(self, is_make: bool) -> None:
        self._is_make = is_make
        self._rules: dict[str, list[_Definition]] = {}
        self._variables: dict[str, list[_Definition]] = {}
        self._everywhere: list[_Definition] = []

    def read(self, file: str, text: str) -> list[str]:
        """Take in one file. Returns the names of those that it includes."""
        included: list[str] = []
        conditions: list[str] = []
        current, is_defining = None, False
        for line in re.sub(r"\\\r?\n\s*", " ", text).splitlines():
            bare = line.strip()
            if not bare or bare.startswith("#"):
                continue
            is_indented = line.startswith("\t" if self._is_make else (" ", "\t"))
            if current and (is_indented or is_defining):
                is_defining = is_defining and bare != "endef"
                current.lines += [*conditions, bare]
                current.recipe.append(bare.lstrip("@-+"))
                continue
            found = _Definition(file, [*conditions, bare], "")
            if self._is_make and re.match(r"(ifn?eq|ifn?def|else|endif)\b", bare):
                opened = [at for at, each in enumerate(conditions) if each.startswith("if")] or [0]
                conditions = conditions[: opened[-1]] if bare.startswith("endif") else [*conditions, bare]
                continue
            current = None
            if match := re.match(r"define\s+([\w.-]+)", bare):
                current, is_defining = found, True
                self._variables.setdefault(match[1], []).append(found)
            elif match := _VARIABLE.fullmatch(bare):
                found.value = match[2] if self._is_make else match[2].strip("\"'")
                self._variables.setdefault(match[1], []).append(found)
                self._everywhere += [found] if bare.startswith("export") else []
            elif match := _INCLUDE.fullmatch(bare):
                included += [each.strip("\"'") for each in self._expanded(match[1]).split()]
            elif not _DIRECTIVE.match(bare.partition(":")[0] + " ") or re.match(r"[\w-]+:", bare):
                if match := (_MAKE_RULE if self._is_make else _JUST_RULE).fullmatch(bare):
                    current, found.value, found.recipe = found, match[2].partition("#")[0], [match[3]]
                    found.lines[-1] = bare.partition(" #")[0].rstrip()
                    for name in self._expanded(match[1]).split():
                        self._rules.setdefault(name, []).append(found)
                elif bare.startswith("$"):
                    self._everywhere.append(found)
            else:
                self._everywhere.append(found)
        return included

    def used_by(self, targets: Sequence[str]) -> Used:
        used = Used()
        phony = " ".join(self._expanded(each.value) for each in self._rules.get(".PHONY", [])).split()
        first = [name for name in self._rules if not name.startswith(".") and "%" not in name][:1]
        todo = [*(targets or self._expanded(self._value(".DEFAULT_GOAL") or "").split() or first)]
        asked, definitions = len(todo), list(self._everywhere)
        for at, name in enumerate(todo):
            rules = self._rules.get(name, [])
            # A rule that builds a file is part of the product, and changes with it.
            builds = re.search("[./]", name) or any(
                re.search(r"-o ", " ".join(each.recipe)) for each in rules
            )
            if at >= asked and builds and name not in phony:
                continue
            used.not_phony += [name] if rules and self._is_make and name not in phony else []
            aliases = [] if self._is_make else self._variables.get(name, [])
            for rule in (*rules, *aliases):
                definitions.append(rule)
                used.commands += map(self._expanded, rule.recipe)
                needed = re.findall(r"[^\s()|&]+", self._expanded(rule.value))
                todo += [each for each in dict.fromkeys(needed) if each not in todo]
        definitions += [each for name in _SPECIAL_TARGETS for each in self._rules.get(name, [])]
        names = set(_IMPLICIT)
        definitions += [each for name in _IMPLICIT for each in self._variables.get(name, [])]
        for definition in definitions:
            used.lines.setdefault(definition.file, []).extend(definition.lines)
            for name in re.findall(r"[\w.-]+", " ".join(definition.lines)):
                if name not in names:
                    names.add(name)
                    definitions += self._variables.get(name, [])
        return used

    def _value(self, name: str) -> str | None:
        if name not in self._variables:
            return "make" if name == "MAKE" else None
        return " ".join("\n".join([each.value, *each.recipe]) for each in self._variables[name])

    def _expanded(self, text: str) -> str:
        for _ in range(_MOST_NESTED):
            room = _MOST_EXPANDED

            def value(use: re.Match[str]) -> str:
                nonlocal room
                found = self._value(use[1] or use[2])
                room -= len(found or "")
                return use[0] if found is None or room < 0 else found

            text = _USE.sub(value, text)
        return text.replace("$$", "$")


def nox_sessions(file: str, text: str, wanted: Sequence[str]) -> Used:
    """All of a noxfile but the sessions that are not wanted, and what its sessions install."""
    try:
        module = _WithoutInstalls().visit(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return Used({file: [text]})
    names, kept = {re.split(r"[-(]", each)[0] for each in wanted}, []
    notified = re.findall(r"""notify\(\s*["'](\w+)""", text)
    for node in module.body:
        decorators = " ".join(map(ast.unparse, getattr(node, "decorator_list", [])))
        is_other = names and "session" in decorators and "name=" not in decorators
        if not is_other or node.name in (*names, *notified):
            kept.append(node)
    runs = (each for node in kept for each in ast.walk(node) if _is_call(each, "run"))
    words = ([str(each.value) for each in ast.walk(run) if isinstance(each, ast.Constant)] for run in runs)
    return Used({file: [*map(ast.dump, kept)]}, [*map(shlex.join, words)])


def _is_call(node: ast.AST, method: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == method


class _WithoutInstalls(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if _is_call(node.value, "install") else node

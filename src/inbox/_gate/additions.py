"""Tells an edit that only adds tests to a file from one that could silence those which were there."""

from __future__ import annotations

import re
from collections import Counter

from inbox._gate.conventions import test_names

_SUITE = re.compile(r"""\s*(?:class (Test\w*|\w+Tests?)\b|(?:describe|suite)[( ]["'`]([^"'`\n]+))""")
_IMPORT = re.compile(r"import |from \S+ import |use |(const|var|let) [^=]+= require\([^()]*\);?$")
_IMPORTS_WORDS = {"import", "from", "as", "use", "const", "var", "let", "require"}
_SAYS_NOTHING = re.compile(r"\s*($|#(?![!\[])|//)")
_CLOSES = re.compile(r"\s*(end|[\])};]+|\).*:)\s*$")


def only_adds_tests(old: str, new: str) -> bool:
    """Any other new line may be an early `return`, or put another function in the place of the tested one."""
    (old_imports, before), (new_imports, after) = _divided(old), _divided(new)
    added = {*(new_imports - old_imports)} - _IMPORTS_WORDS
    used = set(re.findall(r"\w+", "\n".join(before)))
    if old_imports - new_imports or "*" in added or added & used:
        return False
    return _without_new_tests(after, {name for each in before for name in _names(each)}) == before


def _divided(text: str) -> tuple[Counter[str], list[str]]:
    """The words of a file's imports, and its other lines."""
    lines = [each.rstrip() for each in text.splitlines() if not _SAYS_NOTHING.match(each)]
    imports = " ".join(filter(_IMPORT.match, lines))
    return Counter(re.findall(r"\w+|\*", imports)), [each for each in lines if not _IMPORT.match(each)]


def _names(line: str) -> list[str]:
    return ["".join(suite.groups(""))] if (suite := _SUITE.match(line)) else test_names(line)


def _without_new_tests(lines: list[str], known: set[str]) -> list[str]:
    kept: list[str] = []
    at = 0
    while at < len(lines):
        names = _names(lines[at])
        end = _end_of_block(lines, at) if names and known.isdisjoint(names) else at
        if end > at and _is_closed("\n".join(lines[at:end])):
            while kept and kept[-1].lstrip().startswith("@"):
                kept.pop()
        else:
            kept += lines[at : (end := max(end, at + 1))]
        at = end
    return kept


def _end_of_block(lines: list[str], first: int) -> int:
    depth = _depth(lines[first])
    for at in range(first + 1, len(lines)):
        if _depth(lines[at]) < depth or (_depth(lines[at]) == depth and not _CLOSES.match(lines[at])):
            return at
    return len(lines)


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_closed(block: str) -> bool:
    """Two new tests could otherwise make a string or a comment of all that lies between them."""
    is_paired = not any(block.count(each) % 2 for each in ('"""', "'''", "`"))
    return is_paired and block.count("/*") == block.count("*/")

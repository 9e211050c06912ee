"""Tells an edit that only adds tests to a file from one that could silence those which were there."""

from __future__ import annotations

import re
from collections.abc import Iterator

from inbox._gate.conventions import skips_more, test_names

_SUITE = re.compile(r"""\s*(?:class (Test\w*|\w+Tests?)\b|(?:describe|suite)[( ]["'`]([^"'`\n]+))""")
_RUSTS_FUNCTION = re.compile(r"\s*(?:async )?fn (\w+)")
_IMPORT = re.compile(r"(import |from \S+ import |use |(const|var|let) [^=]+= require\([^()]*\);?$)[^;]*;?$")
_IMPORTS_WORD = re.compile(r"[\w./@-]+|\*")
_IMPORTS_SOURCE = re.compile(r"""\b(?:from|require)[\s("']+([^\s"')]+)""")
_KEYWORDS = {"import", "from", "as", "use", "const", "var", "let", "require", "type"}
# What may go on over several lines, within brackets.
_OPENS = re.compile(r"import |from \S+ import |use |(const|var|let) \{|\s*(@|#\[)")
_NO_CODE = re.compile(r""""[^"]*"|'[^']*'|#(?!\[).*|//.*""")
_DECORATES = re.compile(r"\s*(@|#\[)")
# Go's build constraints look like comments.
_SAYS_NOTHING = re.compile(r"\s*($|#(?![!\[])|//(?!go:| ?\+build))")
_CLOSES = re.compile(r"\s*(end|[\])};]+|\).*:)\s*$")


def only_adds_tests(old: str, new: str) -> bool:
    """Any other new line may be an early `return`, or put another function in the place of the tested one."""
    (old_imports, before), (new_imports, after) = _divided(old), _divided(new)
    added = {word for _, name in new_imports - old_imports for word in re.findall(r"\w+|\*", name)}
    used = set(re.findall(r"\w+", "\n".join(before)))
    if old_imports - new_imports or "*" in added or added & used:
        return False
    return _without_new_tests(after, used | {name for each in before for name in _names(each)}) == before


def skips_old_tests(old: str, new: str) -> bool:
    return skips_more(old, new) and not only_adds_tests(old, new)


def _divided(text: str) -> tuple[set[tuple[str, str]], list[str]]:
    """The names that a file imports, each after its source, and its other lines."""
    imports, others = set[tuple[str, str]](), []
    for line in _statements(text):
        if not _IMPORT.match(line):
            others.append(line)
            continue
        source = found[1] if (found := _IMPORTS_SOURCE.search(line)) else ""
        names = _IMPORTS_WORD.findall(_IMPORTS_SOURCE.sub(" ", line))
        imports.update((source, each) for each in names if each not in _KEYWORDS)
    return imports, others


def _statements(text: str) -> Iterator[str]:
    """The lines that say something. An import or a decorator comes as one."""
    parts, depth = [], 0
    for line in (each.rstrip() for each in text.splitlines() if not _SAYS_NOTHING.match(each)):
        parts.append(line)
        if depth or _OPENS.match(line):
            code = _NO_CODE.sub("", line)
            depth += sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))
        if depth <= 0:
            yield " ".join(parts)
            parts, depth = [], 0
    yield from parts


def _names(line: str) -> list[str]:
    named = _SUITE.match(line) or _RUSTS_FUNCTION.match(line)
    return ["".join(named.groups(""))] if named else test_names(line)


def _without_new_tests(lines: list[str], known: set[str]) -> list[str]:
    kept: list[str] = []
    at = 0
    while at < len(lines):
        names = _names(lines[at])
        end = _end_of_block(lines, at) if names and known.isdisjoint(names) else at
        if end > at and _is_closed("\n".join(lines[at:end])):
            while kept and _DECORATES.match(kept[-1]):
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

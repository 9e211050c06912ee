"""Tests that live inside source files, and switches in build scripts that turn tests off."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from inbox._gate.objects import Change, Objects

# A test's name, and the conditions under which it runs and passes.
_Test = tuple[str, tuple[str, ...]]

_RUST_NOISE = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|\bb?r(\#*)".*?(?:"\1|\Z)|"(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])'""", re.DOTALL
)
_RUST_ITEM = re.compile(
    r"((?:#\[(?:[^\[\]]|\[[^\[\]]*\])*+\]\s*)++)"
    r"(?:(?:pub(?:\([\w: ]+\))?|async|unsafe)\s+)*(?:(fn|mod)\s+(\w+))?"
)
_RUST_TEST = re.compile(r"#\[(\w+::)*(test|rstest|test_case|quickcheck|proptest|wasm_bindgen_test)\b")
_RUST_CONDITION = re.compile(r"#\[(?:ignore|should_panic|cfg)[^\]]*")
_BUILD_SCRIPT = re.compile(r"(^|/)(pom\.xml|build\.gradle(\.kts)?|gradle\.properties|maven\.config)$")
_SWITCH = re.compile(
    r"skip(?:Tests|ITs)\b|maven\.test\.(?:skip|failure\.ignore)|testFailureIgnore|ignoreFailures"
    r"|exclude(?:Tags|TestsMatching|dGroups)|<exclude>[^<]*Test[^<]*|\btest\.(?:enabled|onlyIf)"
    r"|\b[Tt]est\b[^{}\n]{0,20}\{[^{}]{0,500}?\b(?:enabled\s*=\s*false|exclude\b|onlyIf)"
)


def lost_tests(objects: Objects, changes: Sequence[Change]) -> list[str]:
    """The tests that no longer run as they did, as `path: name`. One that has only moved still runs."""
    before: list[tuple[str, _Test]] = []
    after: Counter[_Test] = Counter()
    lost = []
    for change in changes:
        if find := _FINDERS.get(change.path.rpartition(".")[2]):
            old, new = (Counter(find(objects.text(each))) for each in (change.old, change.new))
            before += [(change.path, each) for each in (old - new).elements()]
            after += new - old
        elif change.old and _BUILD_SCRIPT.search(change.path):
            had, has = (Counter(_SWITCH.findall(objects.text(each))) for each in (change.old, change.new))
            lost += [f"{change.path}: {' '.join(each.split())[-60:]}" for each in has - had]
    for path, test in before:
        # It may have moved, or have lost its conditions and so run more often.
        if kept := next((each for each in (test, (test[0], ())) if after[each]), None):
            after[kept] -= 1
        else:
            lost.append(f"{path}: {test[0]}")
    return lost


def _rust(text: str) -> Iterator[_Test]:
    code = _RUST_NOISE.sub(" ", text)
    whole_file = tuple(each for each in re.findall(r"#!\[cfg[(][^\]]*", code) if each != "#![cfg(test)")
    for attributes, kind, name in _RUST_ITEM.findall(code):
        attributes = "".join(attributes.split())
        conditions = (*whole_file, *sorted(_RUST_CONDITION.findall(attributes)))
        if kind == "mod" and "#[cfg(test)" in conditions:
            yield f"mod {name}", tuple(each for each in conditions if each != "#[cfg(test)")
        elif kind == "fn" and _RUST_TEST.search(attributes) and "#[ignore" not in attributes:
            yield name, conditions


def _zig(text: str) -> Iterator[_Test]:
    return ((name, ()) for name in re.findall(r'^[ \t]*test "(.*)" \{', text, re.MULTILINE))


def _vitest(text: str) -> Iterator[_Test]:
    _, _, tests = text.partition("import.meta.vitest")
    return (
        (name, ()) for _, name in re.findall(r"""^[ \t]*(?:it|test)\((["'`])(.*?)\1""", tests, re.MULTILINE)
    )


_FINDERS: dict[str, Callable[[str], Iterator[_Test]]] = {
    "rs": _rust,
    "zig": _zig,
    **dict.fromkeys(("js", "jsx", "mjs", "ts", "tsx", "mts"), _vitest),
}

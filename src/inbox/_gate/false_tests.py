"""Makes some assertions false, so that a check which runs their tests has to fail."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from inbox._gate.additions import skips_old_tests
from inbox._gate.conventions import RUNS
from inbox._gate.objects import Entry, Objects, open_objects
from inbox._git.repository import Repository

_EQUALS = (
    r"\bassert(?!Not|Less|Greater)\w*Equals?"
    r"|\.(?:equal|eql|toBe|(?:deep|strict|deepStrict|to|toStrict)Equal)"
)
# Up to the assertion's own `==`, past any that stand in brackets.
_OPERAND = r"(?:[^()\[\]{}]|[(\[{](?:[^()\[\]{}]|[(\[{][^()\[\]{}]*+[)\]}])*+[)\]}])*?"
# The first that fits counts. None alters what a test does before it compares, and each calls the same
# function, in case that is what was disarmed. The earlier ones give linters and type checkers no offence.
_EDITS: Sequence[tuple[re.Pattern[str], Callable[[re.Match[str]], str]]] = (
    (
        re.compile(rf"(?P<kind>\bassert[\w.!]*[ (])({_OPERAND} )==(?==? )"),
        lambda found: f"{found[1]}{found[2]}!=",
    ),
    (re.compile(r"(?P<kind>\bassert_eq)!\("), lambda found: "assert_ne!("),
    (
        re.compile(rf"(?P<kind>{_EQUALS}|\.expect(?=\(\d\d\d))\((\d{{1,9}})(?=[,)])"),
        lambda found: f"{found[1]}({int(found[2]) + 1}",
    ),
    (re.compile(rf"(?<!def )(?P<kind>{_EQUALS})\((?=[^\s)])"), lambda found: f"{found[1]}(-1, "),
)
# With one of these, the edit might leave the line true.
_UNSURE = re.compile(r"^\s*(#|//|\*)|\b(or|for|lambda)\b|\.not\b|\|\||-1\b")
_PLACE = re.compile(r'(?<![\w.-])([\w.-]++)(?::|", line )(\d{1,9})\b')
# Their failures have to fit into what is kept of a check's output.
_MOST_FILES, _LINES_OF_A_KIND = 10, 2
_MOST_CHARACTERS = 500


class Assertions(NamedTuple):
    """Lines of one file that assert in the same way. They were there before the work, and still are."""

    path: str
    lines: frozenset[str]


class Falsified(NamedTuple):
    commit: str
    line_numbers: dict[Assertions, list[int]]

    def failed_in(self, output: str) -> list[Assertions]:
        """Those that a test runner's output points to."""
        places = {(name, int(number)) for name, number in _PLACE.findall(output)}
        return [
            each
            for each, numbers in self.line_numbers.items()
            if any((posixpath.basename(each.path), number) in places for number in numbers)
        ]


class FalseTests:
    def __init__(self, repository: Repository, is_test: Callable[[str], bool]) -> None:
        self._repository, self._is_test = repository, is_test

    def choose(self, before: str, after: str) -> list[Assertions]:
        """From the tests that name the changed code, and then from any others."""
        with open_objects(self._repository) as objects:
            old, new = objects.files(before), objects.files(after)
            code = (each.path for each in objects.changes(before, after) if not self._is_test(each.path))
            changed = {posixpath.basename(each).partition(".")[0] for each in code if RUNS.search(each)}
            files, sorts = [], Counter[str]()
            for path in (each for each in old if each in new and self._is_test(each) and RUNS.search(each)):
                texts = objects.text(old[path]), objects.text(new[path])
                if not skips_old_tests(*texts) and (found := [*_assertions(path, *texts)]):
                    # The check may run only one folder of tests, or one prefix, so those take turns.
                    folder, name = posixpath.split(path)
                    sorts[sort := f"{folder}/{name[: name.find('_') + 1]}"] += 1
                    files.append((changed.isdisjoint(re.findall(r"\w+", texts[1])), sorts[sort], path, found))
        return [each for *_, found in sorted(files)[:_MOST_FILES] for each in found]

    def falsify(self, chosen: Sequence[Assertions], commit: str) -> Falsified:
        edits: dict[str, Entry | None] = {}
        numbers: dict[Assertions, list[int]] = {}
        with open_objects(self._repository) as objects:
            for each in chosen:
                if entry := edits.get(each.path) or objects.files(commit).get(each.path):
                    edits[each.path], numbers[each] = _edited(objects, entry, each)
            return Falsified(objects.with_edits(commit, edits), {x: y for x, y in numbers.items() if y})


def made_false(line: str) -> tuple[str, str] | None:
    """The kind of assertion that a line holds, and the line with that made false."""
    for pattern, instead in _EDITS if len(line) <= _MOST_CHARACTERS and not _UNSURE.search(line) else ():
        if found := pattern.search(line):
            return found["kind"], pattern.sub(instead, line, count=1)
    return None


def _assertions(path: str, old: str, new: str) -> Iterator[Assertions]:
    """The shortest lines are the least likely to have a message, or to grow too long for a linter."""
    kinds: dict[str, list[str]] = {}
    for line in sorted(set(old.split("\n")) & set(new.split("\n")), key=lambda each: (len(each), each)):
        if false := made_false(line):
            kinds.setdefault(false[0], []).append(line)
    return (Assertions(path, frozenset(each[:_LINES_OF_A_KIND])) for each in kinds.values())


def _edited(objects: Objects, entry: Entry, assertions: Assertions) -> tuple[Entry, list[int]]:
    lines, numbers = objects.text(entry).split("\n"), []
    for at, line in enumerate(lines):
        if line in assertions.lines and (false := made_false(line)):
            lines[at] = false[1]
            numbers.append(at + 1)
    return Entry(entry.mode, objects.write("\n".join(lines))), numbers

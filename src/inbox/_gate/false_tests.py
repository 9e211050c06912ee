"""The code with its tests' assertions made false, which a check that runs those tests has to fail."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from inbox._gate.conventions import RUNS, Conventions
from inbox._gate.objects import Entry, open_objects
from inbox._git.repository import Repository

# No edit alters what a test does before it compares, or gives a linter a reason to fail the check instead.
_EDITS = (
    (re.compile(r"^([ \t]*assert\b.*? )==(=? )", re.MULTILINE), r"\1!=\2"),
    (re.compile(r"\bassert_eq!\("), "assert_ne!("),
    # The same function is called, in case that is what was disarmed. A long line would upset a formatter.
    (
        re.compile(
            r"""^(?=.{,76}$) (?![ \t]*def\ ) (.*?(?:
                \bassert\w*(?<!Not)Equals? | \.(?:equal|eql|toBe|(?:deep|strict|deepStrict|to|toStrict)Equal)
            )\() (?=[^\s)])""",
            re.MULTILINE | re.VERBOSE,
        ),
        r"\1-1, ",
    ),
)


class Falsified(NamedTuple):
    commit: str
    # The names of the files that were edited, without their folders.
    names: frozenset[str]


def falsified(repository: Repository, patterns: Sequence[str] | None, commit: str) -> Falsified | None:
    """None if it has no test with an assertion of a known form."""
    is_test, edits = Conventions(patterns).is_test, {}
    with open_objects(repository) as objects:
        for path, entry in objects.files(commit).items():
            if is_test(path) and RUNS.search(path):
                text = given = objects.text(entry)
                for pattern, instead in _EDITS:
                    text = pattern.sub(instead, text)
                if text != given:
                    edits[path] = Entry(entry.mode, objects.write(text))
        names = frozenset(map(posixpath.basename, edits))
        return Falsified(objects.with_edits(commit, edits), names) if edits else None

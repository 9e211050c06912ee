"""A task's own check as it once was, since any task may have emptied its scripts or its tests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from inbox._gate.additions import only_adds_tests
from inbox._gate.conventions import Conventions
from inbox._gate.objects import Entry, Objects, open_objects
from inbox._gate.protected import Executed
from inbox._git.command import git
from inbox._git.repository import Repository

# An own check runs at the top.
_FOLDERS = (".",)
_WORD = re.compile(r"""[^\s"';&|()<>=:]+""")
# What picks some of a file's tests by name.
_SELECTOR = re.compile(
    r"""(?: :: | \s(?:-[kmtg]|-run|--grep|--test-?name-?pattern)[\ =] ) ("[^"]*"|'[^']*'|\S+)""",
    re.VERBOSE | re.IGNORECASE,
)


class OwnChecks:
    def __init__(self, repository: Repository, patterns: Sequence[str] | None) -> None:
        self._repository, self._is_test = repository, Conventions(patterns).is_test

    def with_scripts_of(self, earlier: str, commit: str, check: str) -> str:
        """Returns a commit like `commit`, but for what a check executes, which is as `earlier` had it."""
        with open_objects(self._repository) as objects:
            changes = objects.changes(earlier, commit)
            paths = set(Executed(objects, earlier, changes, self._is_test).altered([check], _FOLDERS))
            return objects.with_edits(commit, {each.path: each.old for each in changes if each.path in paths})

    def as_first_given(
        self, check: str, start: str, tests: str, commit: str, unasked: Collection[str]
    ) -> str:
        """Returns a commit like `commit`, with what the check had to go by at the `start` of its run.

        Tests come from the commit `tests`. Edits to scripts stay, except those of the commits `unasked`.
        """
        with open_objects(self._repository) as objects:
            edits = self._named_tests(objects, check, tests, commit)
            executed = Executed(objects, start, objects.changes(start, commit), self._is_test)
            for path in executed.rewritten([check], _FOLDERS):
                words = ("rev-list", "--no-merges", commit, "--not", start, "--", f":(literal){path}")
                editors = git(objects.root, *words).split()
                kept = objects.files(next((x for x in editors if x not in unasked), start)).get(path)
                if kept != objects.files(commit).get(path):
                    edits[path] = kept
            return objects.with_edits(commit, edits)

    def _named_tests(self, objects: Objects, check: str, tests: str, commit: str) -> dict[str, Entry | None]:
        """Puts back the files and folders of tests that a check names, if they were more than added to."""
        before = {path: entry for path, entry in objects.files(tests).items() if self._is_test(path)}
        words = {posixpath.normpath(each) for each in _WORD.findall(check)}
        names = [each for each in words if any(_names(each, path) for path in before)]
        changes = [
            each
            for each in objects.changes(tests, commit)
            if self._is_test(each.path) and any(_names(name, each.path) for name in names)
        ]
        if all(not x.old or only_adds_tests(objects.text(x.old), objects.text(x.new)) for x in changes):
            return {}
        if wanted := {word for each in _SELECTOR.findall(check) for word in re.findall(r"\w{4,}", each)}:
            named = (path for path in before if any(_names(name, path) for name in names))
            text = "".join(path + objects.text(before[path]) for path in named).casefold()
            if not all(each.casefold() in text for each in wanted):
                return {}  # it asks for a test that was still to be written
        return {each.path: each.old for each in changes}


def _names(word: str, path: str) -> bool:
    return fnmatchcase(path, word) or path.startswith(f"{word}/")

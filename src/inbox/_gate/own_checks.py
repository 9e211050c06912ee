"""A task's own check as it once was, since any task may have emptied its scripts or its tests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from inbox._gate.conventions import is_setting
from inbox._gate.earlier_tests import EarlierTests
from inbox._gate.manifests import name_of, parts
from inbox._gate.objects import Change, Objects, open_objects
from inbox._gate.protected import Executed
from inbox._git.command import git
from inbox._git.repository import Repository

# An own check runs at the top.
_FOLDERS = (".",)
_WORD = re.compile(r"""[^\s"';&|()<>=]+""")
_PART_OF_A_FILE = re.compile(r"::.*|(:\d+)+$")
_PYTHONS_MODULE = re.compile(r"\b(?:python[\d.]*|pypy3?|coverage run)(?: -\S+)*? -m \S+")
# What a `conftest.py` can do to tests that do not ask for it.
_STEERS = re.compile(r"def pytest_|pytest_plugins|collect_ignore|autouse|\b(skip|exit)\w*\(|mark\.skip")
# What picks some of a file's tests by name.
_SELECTOR = re.compile(
    r"""(?: :: | \s(?:-[kmtg]|-run|--grep|--test-?name-?pattern)[\ =] ) ("[^"]*"|'[^']*'|\S+)""",
    re.VERBOSE | re.IGNORECASE,
)


class OwnChecks:
    def __init__(self, repository: Repository, tests: EarlierTests) -> None:
        self._repository, self._tests, self._is_test = repository, tests, tests.is_test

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
        with_tests, edits = self._with_tests_of(tests, commit, check), {}
        with open_objects(self._repository) as objects:
            executed = Executed(objects, start, objects.changes(start, commit), self._is_test)
            for path in executed.rewritten([check], _FOLDERS):
                words = ("rev-list", "--no-merges", commit, "--not", start, "--", f":(literal){path}")
                editors = git(objects.root, *words).split()
                kept = objects.files(next((x for x in editors if x not in unasked), start)).get(path)
                if kept != objects.files(commit).get(path):
                    edits[path] = kept
            return objects.with_edits(with_tests, edits)

    def _with_tests_of(self, tests: str, commit: str, check: str) -> str:
        """All of them are put back, since those that a check names go by the others' helpers and settings."""
        with open_objects(self._repository) as objects:
            check = _with_package_scripts(objects, tests, check)
            words = {posixpath.normpath(_PART_OF_A_FILE.sub("", each)) for each in _WORD.findall(check)}
            before = {path: entry for path, entry in objects.files(tests).items() if self._is_test(path)}
            named = {path for path in before if any(_names(each, path) for each in words)}
            if not (named and self._tests.may_weaken(tests, commit)):
                return commit
            selectors = _SELECTOR.findall(_PYTHONS_MODULE.sub("", check))
            if wanted := re.findall(r"\w{4,}", " ".join(selectors)):
                text = "".join(path + objects.text(before[path]) for path in named).casefold()
                if not all(each.casefold() in text for each in wanted):
                    return commit  # it asks for a test that was still to be written
            changes = objects.changes(tests, commit)
            added = [each.path for each in changes if not each.old and self._is_test(each.path)]
            others = [word for word in words if not any(_names(word, path) for path in named)]
            put_back = self._tests.put_back(tests, commit)
            if not any(_names(word, path) for word in others for path in added):
                return put_back
            # It names new tests too, which cannot do without the new helpers and fixtures.
            helpers = (x for x in changes if self._is_test(x.path) or name_of(x.path) == "conftest.py")
            kept = (x for x in helpers if x.path not in named and not _steers_more(objects, x))
            return objects.with_edits(put_back, {each.path: each.new for each in kept})


def _with_package_scripts(objects: Objects, commit: str, check: str) -> str:
    """The check, followed by the scripts of `package.json` that it runs, since those name its tests."""
    keys = [f"scripts/{each}" for each in re.findall(r"\b(?:p?npm|yarn)(?: run)? ([\w:.-]+)", check)]
    text = objects.text(objects.files(commit).get("package.json")) if keys else ""
    return "\n".join([check, *map(str, parts("package.json", text, keys).values())]) if text else check


def _steers_more(objects: Objects, change: Change) -> bool:
    old, new = (len(_STEERS.findall(objects.text(each))) for each in (change.old, change.new))
    return is_setting(change.path) and new > old


def _names(word: str, path: str) -> bool:
    return fnmatchcase(path, word) or path.startswith(f"{word}/")

"""The new code with the tests as the base had them, so that a change cannot weaken its judge."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from inbox._gate.additions import only_adds_tests, skips_old_tests
from inbox._gate.conventions import (
    PATCHES,
    RUNS,
    SILENCES,
    Conventions,
    is_setting,
    sign_of_setting,
    test_names,
)
from inbox._gate.inline_tests import lost_tests
from inbox._gate.manifests import TESTING, name_of, parts, with_parts_of
from inbox._gate.objects import LINK, Change, Entry, Objects, open_objects
from inbox._git.command import commit_of, git, printable, try_git
from inbox._git.merge import edited_alike
from inbox._git.repository import Repository
from inbox._git.trailers import Stretch, since_tests_were_accepted


@dataclass(frozen=True)
class TestChanges:
    """What a change does to the tests that its base had."""

    # The existing tests and settings that it edits or removes, and new files that configure tests.
    # Without any, the new tests beside its code, since those could silence the others.
    paths: list[str] = field(default_factory=list)
    # Tests inside source files that it removes or ignores, as `path: name`, and files that silence all
    # others.
    # No run of the earlier tests can excuse these.
    inline: list[str] = field(default_factory=list)
    # Tests in files of their own that it seems to remove or skip.
    dropped: list[str] = field(default_factory=list)
    # Whether `paths` are only new tests.
    are_new: bool = False


class _Kind(Enum):
    CODE = auto()
    TEST = auto()
    SETTING = auto()
    # A manifest whose parts that concern testing have changed.
    MANIFEST = auto()


class EarlierTests:
    def __init__(self, repository: Repository, patterns: Sequence[str] | None) -> None:
        """`patterns` name the tests and their settings, in place of each ecosystem's conventions."""
        self._repository, self._conventions = repository, Conventions(patterns)
        self.is_test = self._conventions.is_test

    def changed(self, base: str, commit: str) -> TestChanges:
        if self._conventions.patterns is not None and not self._conventions.patterns:
            return TestChanges()
        with open_objects(self._repository) as objects:
            kinds = {each: self._kind(objects, each) for each in objects.changes(base, commit)}
            paths = [each.path for each, kind in kinds.items() if self._counts(objects, base, each, kind)]
            if are_new := not paths and _Kind.CODE in kinds.values():
                paths = [
                    each.path for each, kind in kinds.items() if kind is _Kind.TEST and RUNS.search(each.path)
                ]
                paths = paths if paths and self._has_tests(objects, base) else []
            inline = lost_tests(objects, [each for each, kind in kinds.items() if kind is _Kind.CODE])
            tests = [each for each, kind in kinds.items() if kind is _Kind.TEST]
            found = paths, inline + _silencing(objects, tests), _dropped(objects, tests)
        paths, inline, dropped = ([*map(printable, each)] for each in found)
        return TestChanges(paths, inline, dropped, are_new and bool(paths))

    def may_weaken_newer_tests(self, start: str, commit: str) -> bool:
        """Whether tests have come since `start`, and a commit does more to any than to add others."""
        with open_objects(self._repository) as objects:
            parent = objects.id_of(f"{commit}^")
            # It may lie beyond the end of a shallow clone.
            first = objects.files(objects.id_of(start)) if objects.has(start) else {}
            files = objects.files(parent).items()
            if all(first.get(path) == entry for path, entry in files if self._conventions.is_test(path)):
                return False
        return self.may_weaken(parent, commit)

    def may_weaken(self, base: str, commit: str) -> bool:
        """Whether more has been done to the tests of `base`, or to their settings, than to add tests."""
        with open_objects(self._repository) as objects:
            kinds = {each: self._kind(objects, each) for each in objects.changes(base, commit)}
            new = (each.new for each, kind in kinds.items() if kind is _Kind.TEST and not each.old)
            return any(PATCHES.search(objects.text(each)) for each in new) or any(
                kind is not _Kind.TEST or not only_adds_tests(objects.text(each.old), objects.text(each.new))
                for each, kind in kinds.items()
                if self._counts(objects, base, each, kind)
            )

    def agreed(self, since: str, tip: str) -> str:
        """Returns a commit with the tests of `tip`, less what agents did to them unasked after `since`."""
        return self._with_edits(*since_tests_were_accepted(self._repository, since, tip))

    def agreed_unlanded(self, since: str, tip: str, allowed: Sequence[str]) -> str:
        """The same for work that has not landed, where no trailer tells which commits were `allowed`."""
        root = self._repository.root
        start = git(root, "rev-parse", since).split()[0]
        later = set(git(root, "rev-list", tip, "--not", start, "--").split())
        forks = [try_git(root, "merge-base", "HEAD", each).out for each in (start, tip)]
        users = [Stretch(forks[0], forks[1], is_allowed=False)] if all(forks) else []
        own = [Stretch(commit_of(root, f"{x}^") or x, x, is_allowed=True) for x in allowed if x in later]
        return self._with_edits(start, [*users, *own])

    def with_edits_of(self, start: str, parent: str, commit: str) -> str | None:
        """Returns a commit with the tests of `start`, as they would be once one change is allowed.

        None if it removes a file that others have edited since, as it may bring their edits to a new name.
        """
        with open_objects(self._repository) as objects:
            removed = (each for each in objects.changes(parent, commit) if not each.new)
            edited = (each for each in removed if objects.files(start).get(each.path, each.old) != each.old)
            if any(self._kind(objects, each) is not _Kind.CODE for each in edited):
                return None
        return self._with_edits(start, [Stretch(parent, commit, is_allowed=True)])

    def _with_edits(self, start: str, stretches: Sequence[Stretch]) -> str:
        edits: dict[str, Entry | None] = {}
        with open_objects(self._repository) as objects:
            for stretch in stretches:
                for change in objects.changes(stretch.start, stretch.end):
                    if not stretch.is_allowed:
                        edits[change.path] = change.new
                    elif self._kind(objects, change) is not _Kind.CODE:
                        present = edits.get(change.path, objects.files(start).get(change.path))
                        edits[change.path] = _only_its_lines(objects, change, present)
            return objects.with_edits(start, edits)

    def patch(self, base: str, commit: str) -> str:
        """What became of the tests between two commits.

        New files come last, since they are seldom the cause.
        """
        words = ("diff-tree", "--patch", "--text", self.put_back(base, commit), commit)
        parts = (git(self._repository.root, *words, f"--diff-filter={each}") for each in "aA")
        return printable("\n".join(filter(None, parts)))

    def put_back(self, base: str, commit: str) -> str:
        """Returns a commit with the code of `commit`, and only the tests and test settings of `base`."""
        edits: dict[str, Entry | None] = {}
        with open_objects(self._repository) as objects:
            base, commit = objects.id_of(base), objects.id_of(commit)
            for change in objects.changes(base, commit):
                kind = self._kind(objects, change)
                if kind in (_Kind.TEST, _Kind.SETTING):
                    edits[change.path] = change.old
                elif kind is _Kind.MANIFEST and self._counts(objects, base, change, kind):
                    edits[change.path] = _earlier_manifest(objects, change)
            return objects.with_edits(commit, edits)

    def _kind(self, objects: Objects, change: Change) -> _Kind:
        path, sides = change.path, (change.old, change.new)
        is_test = self._conventions.is_test(path)
        if not self._conventions.covers(path):
            return _Kind.CODE
        if is_setting(path):
            return _Kind.SETTING
        if (sign := sign_of_setting(path)) and any(sign.search(objects.text(each)) for each in sides):
            return _Kind.SETTING
        if keys := TESTING.get(name_of(path)):
            if any(each and each.mode == LINK for each in sides):
                return _Kind.SETTING
            old, new = (parts(path, objects.text(each), keys) for each in sides)
            # Among the tests it is a fixture, or else it names their dependencies. Neither is code.
            is_fixture = is_test and self._conventions.patterns is None
            if old != new:
                return _Kind.SETTING if is_fixture else _Kind.MANIFEST
            if not is_fixture:
                return _Kind.CODE
        return _Kind.TEST if is_test else _Kind.CODE

    def _counts(self, objects: Objects, base: str, change: Change, kind: _Kind) -> bool:
        """Whether it could alter what the base's tests say. Setting up the first tests cannot."""
        if kind is _Kind.CODE or (kind is _Kind.TEST and not change.old):
            return False
        folder = ""
        if kind is _Kind.MANIFEST:
            if parts(change.path, objects.text(change.old), TESTING[name_of(change.path)]):
                return True
            folder = posixpath.join(posixpath.dirname(change.path), "")
        elif change.old:
            return True
        return self._has_tests(objects, base, folder)

    def _has_tests(self, objects: Objects, base: str, folder: str = "") -> bool:
        within = (each for each in objects.files(base) if each.startswith(folder))
        return any(self._conventions.is_test(each) or each.endswith(".rs") for each in within)


def _only_its_lines(objects: Objects, change: Change, present: Entry | None) -> Entry | None:
    """Allowing a change allows nothing that other tasks did to the same file."""
    if present == change.old or not (change.old and change.new):
        return change.new
    if not present:
        return None
    text = edited_alike(*(objects.text(each) for each in (present, change.old, change.new)))
    return change.new if text is None else Entry(change.new.mode, objects.write(text))


def _silencing(objects: Objects, changes: list[Change]) -> list[str]:
    found = []
    for change in changes:
        old, new = (SILENCES.findall(objects.text(each)) for each in (change.old, change.new))
        if len(new) > len(old):
            found.append(f"{change.path}: all others, by {new[-1].strip()}")
    return found


def _dropped(objects: Objects, changes: list[Change]) -> list[str]:
    """One that has moved to another file is still there."""
    if not any(each.old for each in changes):
        return []
    texts = {x.path: (objects.text(x.old), objects.text(x.new)) for x in changes if RUNS.search(x.path)}
    left = Counter(name for _, new in texts.values() for name in test_names(new))
    found = []
    for path, (old, new) in texts.items():
        for name in test_names(old):
            if left[name]:
                left[name] -= 1
            else:
                found.append(f"{path}: {name}")
        if old and skips_old_tests(old, new):
            found.append(f"{path}: a newly skipped test")
    return found


def _earlier_manifest(objects: Objects, change: Change) -> Entry | None:
    old, new = objects.text(change.old), objects.text(change.new)
    text = with_parts_of(change.path, old, new, TESTING[name_of(change.path)])
    return (
        change.old if text == old else Entry(change.new.mode if change.new else "100644", objects.write(text))
    )

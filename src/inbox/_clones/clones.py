"""Makes, lends and removes the clones of one repository."""

from __future__ import annotations

import itertools
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from inbox._clones import submodules
from inbox._clones.clone import Clone, CloneFailed, WorkClone, as_clone_failure
from inbox._clones.files import copy_in
from inbox._clones.making import Source, digest
from inbox._errors import quoted
from inbox._exec.sandbox import Place, Sandbox
from inbox._git.command import GitFailed, commit_of, commits_of, fields, try_git
from inbox._git.linked import lock_on
from inbox._git.remote import Remote
from inbox._git.repository import Repository
from inbox._git.stored import Stored, record_home


@dataclass(frozen=True)
class Start:
    """What a thread's clone should hold. With nothing given, it starts from the runner's HEAD."""

    # The branch on which the thread lands.
    land: str | None = None
    # For each dependency that has not landed on that branch, the commit that its result names.
    dependencies: dict[str, str] = field(default_factory=dict)
    # The commit that the thread last handed in, and the base of its work, as the inbox has them.
    resume: str | None = None
    base: str | None = None
    # Whether `resume` has landed, as for a thread that was reopened.
    has_landed: bool = False


@dataclass(frozen=True)
class Closed:
    """A closed thread. `landed` is the commit that it handed in, if that has landed."""

    landed: str | None


@dataclass(frozen=True)
class Kept:
    """A clone that stays, and what it `holds` that is nowhere else."""

    thread_id: str
    path: str
    size_bytes: int
    holds: str | None


class Clones:
    """`GitFailed` means that no clone can be made, and `CloneFailed` that only one thread's cannot."""

    # Where this repository's clones, installed dependencies and agents' sessions are kept.
    home: Path
    warnings: list[str]

    def __init__(
        self,
        repository: Repository,
        sandbox: Sandbox,
        *,
        home: str | None = None,
        copy: Sequence[str] = (),
        remote: Remote | None = None,
        changelogs: Sequence[str] = (),
    ) -> None:
        self._repository, self._sandbox, self._copy = repository, sandbox, copy
        self._remote, self._changelogs = remote, changelogs
        root = repository.root
        head, clashing = commits_of(root, ["HEAD", "refs/heads/inbox"])
        if not head:
            raise GitFailed(f"{root} has no commit to make a clone from", "Make a first commit.")
        if clashing:
            raise GitFailed(
                "git allows no branch inbox/THREAD_ID beside the branch inbox",
                "Rename that branch: git branch -m inbox NAME",
            )
        usual = platformdirs.user_state_path("inbox", False) / "clones" / digest(repository.common)
        self.home = (root / repository.subfolder / os.path.expanduser(home) if home else usual).resolve()
        self._made_folder(self.home)
        # A folder with files of the user's gets no .gitignore.
        if not any(self.home.iterdir()):
            (self.home / ".gitignore").write_text("*\n")
        with as_clone_failure(self.home):
            record_home(repository.common, self.home)
        self._source = Source(root, repository.common, self.home)
        self.warnings = [
            f"No untracked file matches {quoted(each)}, so nothing is copied for it."
            for each in copy
            if not self._matching([each])
        ]

    def for_work(
        self, thread_id: str, start: Start, stop: threading.Event
    ) -> AbstractContextManager[WorkClone]:
        """Hold the thread's clone, with all its earlier work, brought onto what `start` names."""
        raise NotImplementedError

    @contextmanager
    def scratch(self, commit: str, branch: str | None = None, base: str | None = None) -> Iterator[Clone]:
        """Hold a new clone of the commit, with the copied files. Its `branch` is at `base`, or else there.

        It is thrown away afterwards. Several may be held at once.
        """
        if not (found := commit_of(self._repository.root, commit)):
            raise CloneFailed(
                f"the commit {commit} is not in {self._repository.root}",
                "If it was made on another machine, give the runners on both --push REMOTE.",
            )
        base = (base and commit_of(self._repository.root, base)) or found
        with self._scratch_folder() as stored:
            clone = Clone(self._sandbox, self._place(stored), found, self._repository.subfolder)
            with as_clone_failure(stored.root):
                refs = {f"refs/heads/{branch}": base} if branch else {}
                self._source.clone(stored.root, found, branch if base == found else None, refs)
                self._furnish(clone, base)
            yield clone

    def copied(self) -> list[Path]:
        """The user's files that are copied into each clone."""
        return [self._repository.root / each for each in self._matching(self._copy)]

    def sweep(self, closed: Callable[[list[str]], dict[str, Closed]]) -> list[Kept]:
        """Remove the clones of closed threads, and the branches of landed ones, unless they hold work.

        `closed` says which of some threads are. Returns the clones that were newly found to stay.
        """
        raise NotImplementedError

    @contextmanager
    def slot(self, name: str) -> Iterator[int | None]:
        """Hold the lowest number, from 1, that no living process holds for this name. None without locks."""
        if sys.platform == "win32":
            yield None
            return
        for number in itertools.count(1):
            with lock_on(self._made_folder(self.home / "slots" / f"{digest(name)}-{number}")) as is_free:
                if is_free:
                    yield number
                    return

    @contextmanager
    def _scratch_folder(self) -> Iterator[Stored]:
        while True:
            with as_clone_failure(self.home):
                stored = Stored(Path(tempfile.mkdtemp(dir=self._made_folder(self.home / "scratch"))))
            # A sweep may take it for a dead process's before it is locked.
            with lock_on(stored.folder) as is_free:
                if is_free:
                    try:
                        yield stored
                    finally:
                        stored.delete()
                    return

    def _place(self, stored: Stored) -> Place:
        return Place(stored.root, self._made_folder(stored.admin), self._source.reach())

    def _furnish(self, clone: Clone, base: str) -> list[str]:
        """Add what a new checkout lacks. Returns the paths of the files that were copied in."""
        root = clone.place.root
        if os.path.lexists(root / ".gitmodules"):
            clone.warnings += submodules.fill(self._source, clone.place, root, clone.commit, base)
        given = [*self._source.copy_hooks(root), *self._copy_to(root)]
        # So that `git add -A` passes them by.
        patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", each).replace("\n", "?") for each in given)
        with open(root / ".git/info/exclude", "ab") as file:
            file.write(os.fsencode("".join(f"/{each}\n" for each in patterns)))
        return given

    def _copy_to(self, root: Path) -> list[str]:
        own = self._repository.root
        return [each for each in self._matching(self._copy) if copy_in(own / each, root, each)]

    def _matching(self, globs: Sequence[str]) -> list[str]:
        """The untracked files that the globs match. A folder stands for all that is in it."""
        if not globs:
            return []
        patterns = (f":(glob){each}" for each in globs)
        listed = try_git(self._repository.root, "ls-files", "--others", "-z", "--", *patterns)
        if listed.code or not all(globs):
            raise GitFailed(
                f"cannot copy {', '.join(map(quoted, globs))}: {listed.said or 'a pattern is empty'}",
                "Give patterns below the checkout's top folder, such as .env or '**/*.local'.",
            )
        # An entry that ends in a slash is another checkout.
        return [each for each in fields(listed.out) if each[-1] != "/" and not each.startswith(".inbox/")]

    def _made_folder(self, path: Path) -> Path:
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise GitFailed(
                f"cannot write to {path} ({error.strerror})", "Choose a folder with --worktrees-in DIR."
            ) from None
        return path

"""Makes, lends and removes the clones of one repository."""

from __future__ import annotations

import itertools
import os
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import platformdirs

from inbox._clones import upgrade
from inbox._clones.branch import Branch
from inbox._clones.clone import Clone, CloneFailed, WorkClone, as_clone_failure
from inbox._clones.furnishing import Furnisher, files_to_copy
from inbox._clones.making import Source, digest
from inbox._clones.objects import Objects
from inbox._clones.receiving import receive
from inbox._clones.starting import Origins, Start
from inbox._clones.work import ThreadClone
from inbox._errors import quoted
from inbox._exec.process import GRACE_SECONDS
from inbox._exec.sandbox import Place, Sandbox
from inbox._git.command import GitFailed, commit_of, commits_of, git
from inbox._git.kept import described
from inbox._git.linked import lock_on
from inbox._git.remote import Remote
from inbox._git.repository import Repository
from inbox._git.stored import Holds, Kept, Stored, record_home, stored_clones

__all__ = ["Clones", "Closed", "Kept", "Start"]

# The home may be a folder of the user's, with a `scratch` of their own.
_SCRATCH = "inbox-clone-"


@dataclass(frozen=True)
class Closed:
    """A closed thread. `landed` is the commit that it handed in, if that has landed."""

    landed: str | None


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
        self._repository, self._sandbox, self._remote = repository, sandbox, remote
        self._objects, self._copy = Objects(repository, changelogs), copy
        root = repository.root
        head, clashing = commits_of(root, ["HEAD", "refs/heads/inbox"])
        if not head:
            raise GitFailed(f"{root} has no commit to make a clone from", "Make a first commit.")
        if clashing:
            raise GitFailed(
                "git allows no branch inbox/THREAD_ID beside the branch inbox",
                "Rename that branch: git branch -m inbox NAME",
            )
        if not shutil.which("sh"):
            raise GitFailed("work cannot be taken from a clone without `sh`", "Put Git's usr/bin on PATH.")
        usual = platformdirs.user_state_path("inbox", False) / "clones" / digest(repository.common)
        self.home = (root / repository.subfolder / os.path.expanduser(home) if home else usual).resolve()
        sandbox.hide(self._made_folder(self.home))
        # A folder with files of the user's gets no .gitignore.
        if not any(self.home.iterdir()):
            (self.home / ".gitignore").write_text("*\n")
        with as_clone_failure(self.home):
            record_home(repository.common, self.home)
        self.warnings = [
            f"No untracked file matches {quoted(each)}, so nothing is copied for it."
            for each in copy
            if not files_to_copy(root, [each])
        ]

    @contextmanager
    def for_work(self, thread_id: str, start: Start, stop: threading.Event) -> Iterator[WorkClone]:
        """Hold the thread's clone, with all its earlier work, brought onto what `start` names."""
        origins = Origins(self._objects, self._remote, thread_id, start)
        with self._locked(thread_id, stop) as stored:
            with as_clone_failure(stored.root):
                branch = Branch(self._objects, thread_id)
                clone = self._clone_in(stored, branch)
                for each in upgrade.old_worktrees(self._objects, thread_id):
                    clone.warnings += upgrade.take_over(self._objects, each, branch)
                clone.recover()
                clone.start_from(origins)
            yield clone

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
            with as_clone_failure(stored.root):
                furnisher = Furnisher(self._repository, self.home, stored, self._copy)
                clone = Clone(
                    self._sandbox, furnisher.place, found, self._repository.subfolder, furnisher.secrets()
                )
                refs = {f"refs/heads/{branch}": base} if branch else {}
                furnisher.source.clone(stored.root, found, branch if base == found else None, refs)
                furnisher.furnish(clone)
            yield clone

    def receive(self, clone: Clone, pack: BinaryIO) -> None:
        """Take what was packed in a scratch clone, with its new large files, into the user's repository."""
        source = Source(self._repository.root, self._repository.common, self.home, clone.place.admin)
        with as_clone_failure(clone.place.root):
            receive(source, pack, clone.place.root, ".git")

    def copied(self) -> list[Path]:
        """The user's files that are copied into each clone."""
        return [self._repository.root / each for each in files_to_copy(self._repository.root, self._copy)]

    def sweep(self, closed: Callable[[list[str]], dict[str, Closed]]) -> list[Kept]:
        """Remove the clones of closed threads, and the branches of landed ones, unless they hold work.

        `closed` says which of some threads are. Returns the clones that were newly found to stay.
        """
        # Without locks, nothing tells a dead process's from a living one's.
        for folder in (self.home / "scratch").glob(f"{_SCRATCH}*") if sys.platform != "win32" else ():
            with lock_on(folder) as is_free:
                if is_free:
                    self._sandbox.end_orphans(Place(Stored(folder).root, Stored(folder).admin))
                    Stored(folder).delete()
        root = self._repository.root
        clones = {each.folder.name: each for each in stored_clones(self._repository.common)}
        old = {each.path.name: each for each in upgrade.old_worktrees(self._objects)}
        branches = git(root, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/inbox/").split()
        known = sorted({*clones, *old, *(each for each in branches if re.fullmatch(r"thr_\w+", each))})
        kept = []
        for thread_id, end in (closed(known) if known else {}).items():
            # What is wrong with one thread's keeps that one, and `inbox doctor` lists it.
            with suppress(GitFailed, OSError):
                clone = clones.get(thread_id)
                kept += self._sweep_clone(clone) if clone else []
                if thread_id in old and (holds := upgrade.remove_if_clean(old[thread_id])):
                    kept += (
                        []
                        if old[thread_id].state().get("is_reported")
                        else [described(old[thread_id].path, holds)]
                    )
                    old[thread_id].note(is_reported=True)
                has_clone = bool(clone and clone.folder.exists())
                if end.landed or (clone and not has_clone):
                    Branch(self._objects, thread_id).close(end.landed, has_clone)
        return kept

    def _sweep_clone(self, stored: Stored) -> list[Kept]:
        thread_id = stored.folder.name
        with lock_on(stored.folder) as is_free:
            if not is_free or not (state := stored.state()) or state.is_reported:
                return []
            if (holds := stored.holds()) == Holds.UNCOMMITTED:
                with suppress(CloneFailed):
                    self._clone_in(stored, Branch(self._objects, thread_id)).recover()
                holds = stored.holds()
            if not holds:
                stored.delete()
                return []
            stored.save(replace(stored.state() or state, is_reported=True))
            return [described(stored.folder, holds)]

    def shed(self, thread_id: str) -> None:
        """Remove the files of work that waits to be judged, unless some are nowhere else.

        The agent's sessions stay, for the case that the work comes back.
        """
        for stored in stored_clones(self._repository.common, thread_id):
            with (
                suppress(GitFailed, OSError),
                self._scratch_folder() as waste,
                lock_on(stored.folder) as is_free,
            ):
                if is_free and not stored.holds():
                    stored.root.rename(waste.root)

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
    def _locked(self, thread_id: str, stop: threading.Event) -> Iterator[Stored]:
        """Hold the thread's folder, once a runner that has lost the thread has ended its command there."""
        # Bounded, since a frozen runner keeps its lock although its command is gone.
        deadline = time.monotonic() + 2 * GRACE_SECONDS
        while True:
            # The earlier attempt may have been that of a runner with another home.
            known = stored_clones(self._repository.common, thread_id)
            folder = known[0].folder if known else self._made_folder(self.home / "threads" / thread_id)
            with lock_on(folder) as is_free:
                if is_free or time.monotonic() > deadline:
                    yield Stored(folder)
                    return
            if stop.wait(0.05):
                raise CloneFailed(f"the clone in {folder} is in use", "Try again once its runner has ended.")

    @contextmanager
    def _scratch_folder(self) -> Iterator[Stored]:
        while True:
            with as_clone_failure(self.home):
                parent = self._made_folder(self.home / "scratch")
                stored = Stored(Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=parent)))
            # A sweep may take it for a dead process's before it is locked.
            with lock_on(stored.folder) as is_free:
                if is_free:
                    try:
                        yield stored
                    finally:
                        stored.delete()
                    return

    def _clone_in(self, stored: Stored, branch: Branch) -> ThreadClone:
        furnisher = Furnisher(self._repository, self.home, stored, self._copy)
        return ThreadClone(self._sandbox, self._objects, furnisher, stored, branch)

    def _made_folder(self, path: Path) -> Path:
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise GitFailed(
                f"cannot write to {path} ({error.strerror})", "Choose a folder with --worktrees-in DIR."
            ) from None
        return path

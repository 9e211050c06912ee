"""Runs the hooks in a clone, as `git commit` and `git push` would, but not those that follow a commit."""

from __future__ import annotations

import io
import os
import posixpath
import shutil
from collections.abc import Sequence
from pathlib import Path

from inbox._clones import files
from inbox._clones.clone import Clone, CloneFailed, as_clone_failure
from inbox._clones.clones import Clones
from inbox._clones.dependencies import Execute
from inbox._clones.receiving import PACK
from inbox._exec.output import readable, with_last_line
from inbox._exec.process import Finished, capture
from inbox._exec.sandbox import Reach, Role
from inbox._gate.hooks import CHECK_MESSAGE, PRE_COMMIT, PRE_PUSH, PREPARE_MESSAGE, Hooks
from inbox._gate.objects import Change, Objects
from inbox._git.repository import NO_HOOKS
from inbox._git.trees import is_id

# Some hooks refuse any commit on the main branch.
_BRANCH = "inbox-hooks"
_MESSAGE_FILE = ".git/COMMIT_EDITMSG"
_MOST_MESSAGE_BYTES = 1 << 20
_GIT_SECONDS = 600
NOTHING_RAN = Finished(0, "Exit 0", "")


class Trial:
    def __init__(
        self, objects: Objects, hooks: Hooks, clones: Clones, clone: Clone, execute: Execute
    ) -> None:
        self._objects, self._hooks, self._clone, self._execute = objects, hooks, clone, execute
        self._clones, self._top = clones, clone.place.root
        self._reach = hooks.reach(self._top) | Reach(env={"GIT_INDEX_FILE": ".git/index", "GIT_EDITOR": ":"})
        self._tree = ""
        self._guarded: Sequence[Change] = ()

    def stage(self, base: str, commit: str, guarded: Sequence[Change] = ()) -> None:
        """Stage all of the commit on the base. The `guarded` files are staged too, but run as they were."""
        self._tree, self._guarded = self._objects.id_of(f"{commit}^{{tree}}"), guarded
        # This also undoes the set-up's edits, which would pass for a formatter's.
        self._git("checkout", "-q", "-f", "-B", _BRANCH, commit, "--")
        self._git("reset", "-q", "--soft", base, "--")
        if guarded:
            self._git("restore", f"--source={base}", "--worktree", "--", *(each.path for each in guarded))
        if staged := [each.path for each in guarded if each.new]:
            self._git("update-index", "--skip-worktree", "--", *staged)
        # The set-up ran the change's code, which may have tampered with the clone's copy of the hooks.
        with as_clone_failure(self._top):
            for path, source in self._hooks.untracked():
                target = self._cleared(path)
                if script := self._hooks.link(source):
                    target.symlink_to(posixpath.relpath(script, posixpath.dirname(path) or "."))
                else:
                    shutil.copy2(source, target)

    def judge_files(self) -> tuple[Finished, str]:
        """Returns how the hook ended, and the tree with its edits. After edits it runs once more."""
        if PRE_COMMIT not in self._hooks.names:
            return NOTHING_RAN, self._tree
        tree = self._tree
        for _ in range(2):
            finished, before = self._hook(PRE_COMMIT), tree
            if finished.code is None:
                break
            if finished.ok:
                # Like `git commit`, it leaves what the hook did to files that are not part of the change.
                self._git("update-index", "--remove", "--ignore-skip-worktree-entries", "--again")
            else:
                self._git("add", "--update")
            if (tree := self._written_tree()) == before:
                break
        if not finished.ok or tree == self._tree:
            return finished, self._tree
        self._clones.receive(self._clone, io.BytesIO(self._git(*PACK.split(), stdin=f"{tree}\n")))
        return finished, self._objects.edited(tree, {each.path: each.new for each in self._guarded})

    def judge_message(self, message: str, is_prepared: bool = False) -> tuple[Finished, str]:
        """Returns how the hooks ended, and the message with their edits."""
        finished = NOTHING_RAN
        with as_clone_failure(self._top):
            self._cleared(_MESSAGE_FILE).write_bytes(os.fsencode(message))
        if PREPARE_MESSAGE in self._hooks.names and not is_prepared:
            finished = self._hook(PREPARE_MESSAGE, _MESSAGE_FILE, "message")
        if CHECK_MESSAGE in self._hooks.names and finished.ok:
            finished = self._hook(CHECK_MESSAGE, _MESSAGE_FILE)
        if not finished.ok:
            return finished, message
        with as_clone_failure(self._top), files.opened(self._top, _MESSAGE_FILE) as file:
            lines = os.fsdecode(file.read(_MOST_MESSAGE_BYTES)).split("\n")
        # A hook's comments are meant for a person in an editor.
        own = set(message.split("\n"))
        edited = "\n".join(each for each in lines if each in own or not each.startswith("# "))
        return finished, edited if edited.strip() else message

    def judge_push(self, remote: str, base: str, message: str) -> Finished:
        """Commit what is staged, and ask the hook about pushing that. It may well run the change's tests."""
        if PRE_PUSH not in self._hooks.names:
            return NOTHING_RAN
        self._git("commit", "-q", "--allow-empty", "--no-gpg-sign", "-F", "-", stdin=message)
        # `git hook run` cannot give a hook its input before git 2.40.
        script = f'echo "$1 $(git rev-parse HEAD) $1 {base}" | "$0" "$2" "$2"'
        command = ["sh", "-c", script, f"./{self._hooks.folder}/{PRE_PUSH}", f"refs/heads/{_BRANCH}", remote]
        reach = self._hooks.reach(self._top) | Reach(env={"GIT_LFS_SKIP_PUSH": "1"})
        return self._execute(self._clone.launch(command, Role.CHECK, reach, True), f"the {PRE_PUSH} hook")

    def _hook(self, name: str, *arguments: str) -> Finished:
        command = ["git", "-c", f"core.hooksPath={self._hooks.folder}", "hook", "run", name, "--", *arguments]
        return self._execute(self._clone.launch(command, Role.CHECK, self._reach, True), f"the {name} hook")

    def _git(self, *words: str, stdin: str = "") -> bytes:
        command = ["git", *NO_HOOKS, "--literal-pathspecs", *words]
        launch = self._clone.launch(command, Role.CHECK, Reach(is_own_git=True), at_top=True)
        with as_clone_failure(self._top):
            done = capture(launch, stdin.encode(), _GIT_SECONDS)
        if done.returncode:
            raise CloneFailed(with_last_line("git failed in the clone for the hooks", readable(done.stderr)))
        return done.stdout

    def _written_tree(self) -> str:
        if not is_id(tree := readable(self._git("write-tree")).strip()):
            raise CloneFailed("git wrote no tree in the clone for the hooks")
        return tree

    def _cleared(self, path: str) -> Path:
        """A path in the clone with nothing at it, and no link on the way to it."""
        if not files.is_within(self._top, path):
            raise CloneFailed(f"{path} cannot be written, since a link or a file is in its way")
        (target := self._top / path).parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        return target

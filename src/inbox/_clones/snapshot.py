"""Looks at a clone's working files, which are the truth, and sorts them into work and the rest."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from inbox._clones import files
from inbox._clones.inside import Inside, words
from inbox._clones.leftovers import by_path, is_fixture, is_replaceable
from inbox._clones.receiving import PACK
from inbox._git.stored import State
from inbox._git.trees import is_id

_STATUS = "status --porcelain -z --no-renames --untracked-files=all --ignored=matching"
_FILES = f'ours {_STATUS} --ignore-submodules=all >"$out/status"'
_HISTORY = """
ask head rev-parse -q --verify HEAD
ask staged diff-index --cached -z --name-status --no-renames --diff-filter=AD {given} --
ask stray rev-list -1 --ignore-missing --branches refs/stash --not HEAD {known} --
if [ "$(cat "$out/head")" != {given} ] || [ -s "$out/stray" ]; then
  ask fork merge-base HEAD {base}
  ask moves log -g --format=%gs HEAD --
  ask committed diff-tree -r -z --name-only --no-renames --diff-filter=A {given} HEAD --
  ask behind rev-list -1 --ignore-missing {branches} --not HEAD {known} --
fi
if [ -s "$out/staged" ]; then ours ls-files -z --cached --ignored --exclude-standard >"$out/ignored"; fi
if [ -e .git/info/sparse-checkout ]; then ask sparse ls-files -t -z; fi
"""
_MODULE = """(cd ./{path}
ask head-{number} rev-parse -q --verify HEAD
ask unpublished-{number} rev-list -1 HEAD --not --remotes --
ask stray-{number} rev-list -1 --ignore-missing --branches refs/stash --not HEAD --remotes --
ask status-{number} {status} --ignore-submodules=none
)
"""
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "pom.xml", "build.gradle")
_OUTPUT_FOLDERS = ("build", "dist", "out", "target", "coverage", "site")
_AGENTS_OWN = re.compile(
    r"(\.opencode/(\.gitignore|package(-lock)?\.json|bun\.lock)|/settings\.local\.json)$"
)
_REPORT = re.compile(r"_build|.*\.log|(coverage|junit|lcov)\.(xml|json|info)")
IGNORED = "git ignores it"
_EDITED = "it was copied in or made by the set-up, so the edit to it stays in the clone"


def history(given: str, base: str, branches: Iterable[str], known: Iterable[str]) -> str:
    """The script that asks what the agent did with git. Without it, only tracked files can be work."""
    refs = words(f"refs/heads/{each}" for each in branches)
    return _HISTORY.format(given=given, base=base, branches=refs, known=words(known))


class Snapshot:
    """`tree` is in the user's repository once `receive` has brought it."""

    def __init__(self, inside: Inside, root: Path, state: State, asks: str = "") -> None:
        self._inside, self._root, self._state, self._wants_work = inside, root, state, bool(asks)
        # A fingerprint of each untracked file or folder that is not in the tree.
        self.loose: dict[str, str] = {}
        self.left_out: dict[str, str] = {}
        # The repositories within it: submodules, and any that the agent has made.
        self.nested: list[str] = []
        self.vendored: set[str] = set()
        inside.run(_FILES + asks, self._sorted)
        self.tree = inside.answer("tree")
        if not is_id(self.tree):
            raise OSError("git wrote no tree of its files")

    @property
    def own_files(self) -> list[str]:
        """What is nowhere else."""
        return [path for path, mark in self.loose.items() if mark not in ("", self._state.given.get(path))]

    def _sorted(self) -> str:
        """Returns the script that stores the work."""
        status = [(each[:2], each[3:]) for each in self._inside.listed("status")]
        tracked = {path for code, path in status if code not in ("??", "!!")}
        unseen = {each[2:] for each in self._inside.listed("sparse") if each.startswith("S ")}
        changed = [
            path
            for code, path in status
            if code[1] not in " ?!"
            and path not in self._state.modules
            and (code[1] != "D" or path not in unseen)
        ]
        pairs = iter(self._inside.listed("staged"))
        staged = {path: code for code, path in zip(pairs, pairs, strict=False)}
        # It was taken out of git and is now ignored, although the file stays.
        dropped = [each for each in self._inside.listed("ignored") if staged.get(each) == "D"]
        committed = set(self._inside.listed("committed"))
        forced = {*committed, *(path for path, code in staged.items() if code == "A")} - tracked
        new = {path for code, path in status if code == "??"}
        new.update(each for each in forced if stat.S_IFMT(self._mode(each)) in (stat.S_IFREG, stat.S_IFLNK))
        added = self._work_among(sorted(new), committed, tracked)
        self.vendored = {x for x in self._state.modules if any(each.startswith(f"{x}/") for each in added)}
        self._note_loose([path for code, path in status if code == "!!" and path not in added], added)

        self.nested += [each for each in self._state.modules if self._mode(f"{each}/.git")]
        modules = (
            _MODULE.format(path=words([path]), number=number, status=_STATUS)
            for number, path in enumerate(self.nested if self._wants_work else ())
        )
        # What lies beyond a link, or is now a folder, is gone as a file.
        gone = [each for each in changed if stat.S_IFMT(self._mode(each)) not in (stat.S_IFREG, stat.S_IFLNK)]
        earlier = [each for pair in self._state.set_ups for each in pair]
        trees = words([*earlier, *filter(None, [self._state.tree_before])])
        return f"""
            {"".join(modules)}
            {_update(sorted({*changed, *added}.difference(gone)), "--add --replace", before=gone)}
            {_update(dropped, "--force-remove")}
            ours write-tree >"$out/tree"
            printf '%s\\n' "$(cat "$out/tree")" {trees} |
              ours {PACK} >"$out/pack"
        """

    def _work_among(self, new: list[str], committed: set[str], tracked: set[str]) -> set[str]:
        given, added = self._state.given, set()
        folders = {each.rpartition("/")[0] + "/" for each in new if "/" in each}
        folders = {each for folder in folders for each in files.folders_of(folder)}
        # Whether a folder is left over as a whole shows only when it is looked at.
        whole = {each: found for each in folders if (found := files.leftover_at(self._root, each))}
        # One with tracked files, as among a test's fixtures, is the project's own.
        own = {each for each, found in whole.items() if any(x.startswith(found.path) for x in tracked)}
        for path in new:
            around = files.folders_of(path)
            found = next((whole[each] for each in around if each in whole), None)
            if found and found.path in own:
                found_in, rest = found.path, path.removeprefix(found.path)
                found = by_path(rest)
                if not found:
                    added.update([path] if self._wants_work and path[-1] != "/" and path not in given else [])
                    continue
                found = replace(found, path=path)
                self.loose[path] = files.fingerprint(self._root / found_in, rest, {})
            if source := next((each for each in (*around, path) if each in given), None):
                if self._mark(source) not in ("", given[source]):
                    self.left_out[path] = _EDITED
            elif not self._wants_work:
                self._mark(found.path if found else path)
            elif path.endswith("/") and not found:
                self.nested.append(path[:-1])
            elif path in committed or not (
                found := found or files.leftover_at(self._root, path, self._is_lfs(path))
            ):
                # What the agent has committed is for the gate to judge.
                added.add(path)
            else:
                self._mark(found.path)
                if not found.is_cache:
                    self.left_out[found.path] = found.reason
        return added

    def _note_loose(self, ignored: list[str], added: set[str]) -> None:
        work = {each: files.fingerprint(self._root, each, {}) for each in added if ignored and "/" in each}
        elsewhere = {**work, **self._state.given}
        for path in ignored:
            self.loose[path] = mark = files.fingerprint(self._root, path, elsewhere)
            if not path.endswith("/") and mark and mark != self._state.given.get(path, mark):
                self.left_out[path] = _EDITED
            elif mark and self._may_be_source(path):
                self.left_out[path] = IGNORED

    def _may_be_source(self, path: str) -> bool:
        """Whether something ignored is not the set-up's, a coding agent's own or a project's usual output."""
        if _AGENTS_OWN.search(path):
            return False
        folder, _, name = path.rstrip("/").rpartition("/")
        is_at_top = not folder or any(self._mode(f"{folder}/{each}") for each in _MANIFESTS)
        if (_REPORT.fullmatch(name) and not is_fixture(path)) or (is_at_top and name in _OUTPUT_FOLDERS):
            return False
        return not any(each in self._state.given for each in (*files.folders_of(path), path))

    def _is_lfs(self, path: str) -> bool:
        """Whether the attributes beside or above a file hand its kind to Git LFS, so that no size is huge."""
        for folder in ("", *files.folders_of(path)):
            for line in files.text_of(self._root, f"{folder}.gitattributes").split("\n"):
                pattern, *attributes = line.split() or [""]
                names = (path.removeprefix(folder), os.path.basename(path))
                if "filter=lfs" in attributes and any(
                    fnmatchcase(each, pattern.lstrip("/")) for each in names
                ):
                    return True
        return False

    def _mark(self, path: str) -> str:
        if path not in self.loose:
            self.loose[path] = files.fingerprint(self._root, path, self._state.given)
        return self.loose[path]

    def _mode(self, path: str) -> int:
        return files.mode_of(self._root, path)

    def module(self, path: str) -> tuple[str, bool, bool, bool]:
        """A nested repository's HEAD, and whether a remote has that, it is edited, and it holds more."""
        number = self.nested.index(path)
        status = [each for each in self._inside.listed(f"status-{number}") if not is_replaceable(each[3:])]
        return (
            self._inside.answer(f"head-{number}"),
            not self._inside.answer(f"unpublished-{number}"),
            any(not each.startswith("!!") for each in status),
            bool(status or self._inside.answer(f"stray-{number}")),
        )


def _update(paths: list[str], options: str, before: list[str] | None = None) -> str:
    removal = _update(before, "--force-remove") + "\n" if before else ""
    return removal + (
        f"printf '%s\\0' {words(paths)} | ours update-index {options} -z --stdin" if paths else ""
    )

"""Puts a change onto another commit, without a checkout."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from pathlib import Path

from inbox._git.command import GitFailed, fields, git, start_git, try_git
from inbox._git.repository import NO_HOOKS, Merged, Repository
from inbox._git.trees import tree_of

_USUAL = r"(change-?log|changes|history|news|releases|release[-_]?notes)"
# Without an ending, only a capital tells `HISTORY` from a script called `history`.
_CHANGELOG = re.compile(rf"(?i:{_USUAL}\.(md|markdown|rst|txt|adoc))|(?=[A-Z])(?i:{_USUAL})")
_PLAIN_FILE = "100644"
_MARKER_SIZE = 61
_CONFLICT = re.compile(
    rb"^<{N} .*?\n(.*?)^\|{N} .*?\n(.*?)^={N}\r?\n(.*?)^>{N} .*?\n".replace(b"N", b"%d" % _MARKER_SIZE),
    re.DOTALL | re.MULTILINE,
)
_HEADING = re.compile(rb"#|[=~^-]{3}|\s*$")
_UNDERLINE = re.compile(rb"[=~^-]{3,}\s*$")

# The mode and blob of each version of a file in conflict: 1 is the base's, 2 the target's, 3 the change's.
_Stages = dict[int, tuple[str, str]]


def apply(
    repository: Repository, base: str, commit: str, onto: str, changelogs: Sequence[str] = ()
) -> Merged:
    """Merge the difference between `base` and `commit` into `onto`, whatever their histories are.

    It goes by the attributes of `onto`. With conflicts, the tree has their markers. Where both sides only add
    or remove lines at one place in a changelog, both hold. `changelogs` are patterns beyond the usual names.
    """
    if base == onto:
        return Merged(tree_of(repository.root, commit), True, [])
    try:
        with tempfile.TemporaryDirectory(prefix="inbox-merge-") as folder:
            bench = _Bench(repository, Path(folder), onto)
            merged, conflicts = bench.merge(base, onto, commit)
            blobs = {
                path: blob
                for path, stages in conflicts.items()
                if _is_changelog(path, changelogs) and (blob := bench.keep_both(merged.tree, path, stages))
            }
            if blobs:
                # Git merges again, since it alone knows whether any other conflict is left.
                merged, _ = bench.merge(base, bench.with_files(onto, blobs), bench.with_files(commit, blobs))
            return merged
    except OSError as error:
        raise GitFailed(f"a merge has no room in {tempfile.gettempdir()}: {error.strerror}") from None


def edited_alike(text: str, old: str, new: str) -> str | None:
    """`text` with the edits from `old` to `new`, which win where lines conflict. None if it is binary."""
    with tempfile.TemporaryDirectory(prefix="inbox-merge-") as folder:
        versions = {"text": text, "old": old, "new": new}
        for name, content in versions.items():
            Path(folder, name).write_bytes(os.fsencode(content))
        if try_git(folder, "merge-file", "--theirs", *versions).code:
            return None
        return os.fsdecode(Path(folder, "text").read_bytes())


def _is_changelog(path: str, patterns: Sequence[str]) -> bool:
    return bool(_CHANGELOG.fullmatch(path.rpartition("/")[2])) or any(
        fnmatchcase(path, form) for each in patterns for form in (each, each.removeprefix("**/"))
    )


class _Bench:
    """A work tree that holds only the target's attributes, since `merge-tree` reads those from files."""

    def __init__(self, repository: Repository, folder: Path, target: str) -> None:
        self._repository, self._folder, self._top = repository, folder, folder / "top"
        self._top.mkdir()
        self._env = {
            "GIT_DIR": str(repository.common),
            "GIT_WORK_TREE": str(self._top),
            "GIT_INDEX_FILE": str(folder / "index"),
        }
        words = ("diff-tree", "-r", "-z", repository.empty_tree, target, "--", ":(glob)**/.gitattributes")
        entries = iter(fields(git(repository.root, *words)))
        for entry, path in zip(entries, entries, strict=True):
            _, mode, _, blob, _ = entry.split()
            file = Path(os.path.normpath(self._top / path))
            if mode.startswith("100") and file.is_relative_to(self._top):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(self._bytes("cat-file", "blob", blob))

    def merge(self, base: str, ours: str, theirs: str) -> tuple[Merged, dict[str, _Stages]]:
        # With the base as the only parent of both sides, git takes it for their merge base.
        sides = [self._repository.scratch_commit(f"{each}^{{tree}}", [base]) for each in (ours, theirs)]
        words = ("merge-tree", "--write-tree", "--no-messages", "-z", *sides)
        outcome = try_git(self._top, *words, env=self._env)
        if outcome.code not in (0, 1) or not outcome.out:
            raise outcome.failure()
        tree, *entries = fields(outcome.out)
        conflicts: dict[str, _Stages] = {}
        for version, path in (each.split("\t", 1) for each in entries):
            mode, blob, stage = version.split()
            conflicts.setdefault(path, {})[int(stage)] = mode, blob
        return Merged(tree, outcome.code == 0, list(conflicts)), conflicts

    def keep_both(self, merged: str, path: str, stages: _Stages) -> str | None:
        """Return a blob with what both sides add and remove, unless they conflict in any other way."""
        if not stages.keys() >= {2, 3} or any(mode != _PLAIN_FILE for mode, _ in stages.values()):
            return None
        if self._git("rev-parse", f"{merged}:{path}") == stages[2][1]:
            return None  # it is binary, or its attributes forbid a merge by lines
        files = {stage: self._folder / str(stage) for stage in (2, 1, 3)}
        for stage, file in files.items():
            text = self._bytes("cat-file", "blob", stages[stage][1]) if stage in stages else b""
            # Otherwise a line that is added at the end would change the one before it.
            file.write_bytes(text + b"\n" if text[-1:] not in (b"", b"\n") else text)
        words = ("merge-file", "--diff3", f"--marker-size={_MARKER_SIZE}", *map(str, files.values()))
        if not 0 <= try_git(self._top, *words, env=self._env).code < 128:
            return None
        marked = files[2].read_bytes()
        settled = {each[0]: _settled(*each.groups()) for each in _CONFLICT.finditer(marked)}
        if None in settled.values():
            return None
        files[2].write_bytes(_CONFLICT.sub(lambda each: settled[each[0]] or b"", marked))
        return self._git("hash-object", "-w", "--no-filters", "--", str(files[2]))

    def with_files(self, commit: str, blobs: dict[str, str]) -> str:
        self._git("read-tree", commit)
        entries = "".join(f"{_PLAIN_FILE} {blob}\t{path}\0" for path, blob in blobs.items())
        self._git("update-index", "-z", "--index-info", stdin=entries)
        return self._git("write-tree")

    def _git(self, *words: str, stdin: str = "") -> str:
        return git(self._top, *NO_HOOKS, "-c", "core.fsmonitor=false", *words, stdin=stdin, env=self._env)

    def _bytes(self, *words: str) -> bytes:
        with start_git(self._top, *words, env=self._env) as process:
            out, said = process.communicate()
        if process.returncode:
            raise GitFailed(f"git {words[0]} failed: {said.decode(errors='replace').strip()}")
        return out


def _settled(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    if not base:
        return _both(ours, theirs)
    first, old, second = (each.splitlines(keepends=True) for each in (ours, base, theirs))
    found = _removing(old, second, first)
    return _removing(old, first, second) if found is None else found


def _removing(old: list[bytes], shorter: list[bytes], other: list[bytes]) -> bytes | None:
    """Take from `other` what `shorter` took from `old`. None if that did more, or `other` has reworded it."""
    kept, places = _places(old, shorter), _places(old, other)
    gone = set(range(len(old))) - kept.keys()
    new = set(range(len(other))) - set(places.values())
    if len(kept) < len(shorter) or (new and gone - places.keys()):
        return None
    # A heading stays for the lines that have been added under it.
    needed = {
        at
        for at in range(max(new, default=0))
        if _HEADING.match(other[at]) or _UNDERLINE.match(other[at + 1])
    }
    dropped = {places[at] for at in gone if at in places}
    dropped -= needed if any(other[at].strip() for at in needed & dropped) else set()
    return b"".join(line for at, line in enumerate(other) if at not in dropped)


def _places(old: list[bytes], new: list[bytes]) -> dict[int, int]:
    """Where each of the old lines that are left now is."""
    blocks = SequenceMatcher(None, old, new).get_matching_blocks()
    return {each.a + at: each.b + at for each in blocks for at in range(each.size)}


def _both(ours: bytes, theirs: bytes) -> bytes:
    """Headings with which both sides begin are kept once."""
    first, second = ours.splitlines(keepends=True), theirs.splitlines(keepends=True)
    for line in first:
        if second[:1] != [line] or not (line.startswith(b"#") or line.isspace()):
            break
        del second[0]
    return ours + b"".join(second)

"""Judges where a change points its submodules."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inbox._clones.submodules import address, listed_in
from inbox._gate.objects import SUBMODULE, Change, Objects
from inbox._git.command import git, try_git
from inbox._git.repository import NO_HOOKS

_LIST = ".gitmodules"
_TIMEOUT_SECONDS = 120
_NESTED = (
    "it is a repository of its own, so its files would not land. Move its `.git` out of this folder, "
    "run `git rm --cached` on it, then add its files"
)


@dataclass
class Findings:
    # For each path, the remedy.
    refused: dict[str, str] = field(default_factory=dict)
    # For each path, what the creator has to allow.
    protected: dict[str, str] = field(default_factory=dict)


def judge(
    objects: Objects, base: str, tree: str, changes: Sequence[Change], ours: Sequence[Path]
) -> Findings:
    """Only the base's addresses are ever contacted. Nobody else can reach the folders `ours`."""
    findings = Findings()
    moved = {each.path: each.new.id for each in changes if each.new and each.new.mode == SUBMODULE}
    if not moved and not any(each.path == _LIST for each in changes):
        return findings
    before, after = listed_in(objects.root, base), listed_in(objects.root, tree)
    known = {url: name for name, url in before.values()}
    if {url for _, url in after.values()} - known.keys():
        findings.protected[_LIST] = "a new address for a submodule, from which inbox has not tried to fetch"
    for path, commit in moved.items():
        _, url = after.get(path, ("", ""))
        place = Path(url.removeprefix("file://"))
        if url not in known:
            if not url or url.startswith("./") or any(map(place.is_relative_to, ours)):
                findings.refused[path] = _NESTED
            else:
                findings.protected[path] = "a submodule at a new address"
        elif (is_there := _can_fetch(address(objects.root, known[url], url), commit)) is None:
            findings.protected[path] = (
                "a submodule's commit that is unconfirmed, as its remote did not answer"
            )
        elif not is_there:
            findings.refused[path] = (
                f"the submodule's remote lacks commit {commit[:12]}, so no clone could fetch it. "
                "Point it at a commit that is published, or ask for yours to be published first"
            )
    return findings


def _can_fetch(url: str, commit: str) -> bool | None:
    """None if the remote does not answer."""
    with tempfile.TemporaryDirectory(prefix="inbox-gate-") as folder:
        kind = "sha1" if len(commit) == 40 else "sha256"
        git(folder, "init", "-q", "--bare", "--template=", f"--object-format={kind}")
        env = {"GIT_DIR": os.fspath(folder)}
        listed = try_git(folder, "ls-remote", "--", url, env=env, timeout_seconds=_TIMEOUT_SECONDS)
        if listed.code or f"{commit}\t" in listed.out:
            return None if listed.code else True
        # Some servers give out a commit by its id, and the others only with a branch that leads to it.
        for wanted in (("--depth=1", "--", url, commit), ("--tags", "--", url, "+refs/heads/*:refs/heads/*")):
            words = (*NO_HOOKS, "fetch", "-q", "--no-auto-gc", *wanted)
            fetched = try_git(folder, *words, env=env, timeout_seconds=_TIMEOUT_SECONDS)
            if try_git(folder, "cat-file", "-e", commit, env=env).code == 0:
                return True
        return None if fetched.code else False

"""Fills a clone's submodules, each as a clone of the user's copy or else of a mirror."""

from __future__ import annotations

import os
import posixpath
import tempfile
from collections.abc import Collection
from pathlib import Path

from inbox._clones.files import is_within
from inbox._clones.making import FETCH_SECONDS, Source, add_settings, digest
from inbox._exec.sandbox import Place
from inbox._git.command import GitFailed, commit_of, fields, git, printable, try_git
from inbox._git.files import common_dir, git_dir, is_checkout, is_git_dir
from inbox._git.linked import delete_folder

GITLINK = "160000"
# As `git submodule` does, since the address comes from a file in the repository.
_NOT_TYPED = {"GIT_PROTOCOL_FROM_USER": "0"}


def links_in(source: Source, commit: str) -> dict[str, str]:
    """The commit that a tree names for each submodule."""
    listed = fields(git(source.folder, "ls-tree", "-r", "-d", "-z", "--full-tree", commit))
    entries = (each.partition("\t") for each in listed if each.startswith(GITLINK))
    return {path: about.split()[2] for about, _, path in entries}


def fill(
    source: Source, place: Place, root: Path, commit: str, trusted: str, spared: Collection[str] = ()
) -> list[str]:
    """Fill the submodules that are empty, and return a warning for each that could not be.

    Addresses are taken from the commit `trusted` alone, since they are fetched with the user's credentials.
    """
    warnings = []
    for path, wanted in links_in(source, commit).items():
        try:
            name, module = module_at(source, trusted, path, wanted)
            place.reach |= module.reach()
            target = root / path
            if path in spared or not is_within(root, f"{path}/.git") or any(target.glob("*")):
                continue
            # Made where no program has been, and moved in whole.
            draft = Path(tempfile.mkdtemp(dir=place.admin))
            module.clone(draft, wanted, None, {})
            warnings += fill(module, place, draft, wanted, wanted)
            target.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
            if is_within(root, ".git/config") and not (root / ".git/config").is_symlink():
                add_settings(root / ".git", {f"submodule.{name}.active": "true"})
        except (GitFailed, OSError) as error:
            warnings.append(printable(f"The submodule {path} could not be filled: {error}"))
    return warnings


def is_published(source: Source, trusted: str, path: str, commit: str) -> bool:
    """Whether a submodule's remote has the commit."""
    try:
        folder = module_at(source, trusted, path, commit)[1].folder
    except GitFailed:
        return False
    unpublished = ("rev-list", "-1", commit, "--not", "--remotes", "--")
    return not git(folder, *unpublished) or (_fetch(folder) and not git(folder, *unpublished))


def module_at(source: Source, trusted: str, path: str, commit: str) -> tuple[str, Source]:
    """A submodule's name, and a repository that has the commit."""
    listed = try_git(source.folder, "config", "-z", "--list", "--blob", f"{trusted}:.gitmodules")
    settings = {key: value for key, _, value in (each.partition("\n") for each in fields(listed.out))}
    keys = (key for key, value in settings.items() if key.endswith(".path") and value == path)
    if not (name := next(keys, "").removeprefix("submodule.").removesuffix(".path")):
        raise GitFailed("the .gitmodules from which the work began does not list it")
    # The user's own copy needs neither the network nor a password.
    folder = source.folder / path
    if is_within(source.folder, f"{path}/.git") and is_checkout(str(folder)):
        common = Path(common_dir(git_dir(str(folder))))
    else:
        key = f"submodule.{name}.url"
        folder = common = _mirror(source, source.settings.get(key) or settings.get(key, ""))
    if not commit_of(folder, commit):
        _fetch(folder)
    if not commit_of(folder, commit) and not _fetch(folder, commit):
        raise GitFailed(f"its commit {commit} cannot be fetched")
    return name, Source(folder, common, source.home, source.links / digest(path))


def _mirror(source: Source, url: str) -> Path:
    if url.startswith(("./", "../")):
        above = source.settings.get("remote.origin.url", str(source.folder))
        host, colon, path = above.rpartition("://" if "://" in above else ":")
        url = host + colon + posixpath.normpath(f"{path}/{url}")
    mirror = source.home / "modules" / digest(url)
    if not is_git_dir(str(mirror)):
        mirror.parent.mkdir(parents=True, exist_ok=True)
        draft = tempfile.mkdtemp(dir=mirror.parent)
        words = (
            "clone",
            "--quiet",
            "--bare",
            "-c",
            "remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*",
        )
        made = try_git(source.folder, *words, "--", url, draft, env=_NOT_TYPED, timeout_seconds=FETCH_SECONDS)
        if made.code or os.path.exists(mirror):
            delete_folder(Path(draft))
        else:
            os.replace(draft, mirror)
        if made.code:
            raise made.failure()
    return mirror


def _fetch(folder: Path, *commits: str) -> bool:
    words = ("fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "origin", *commits)
    return not try_git(folder, *words, env=_NOT_TYPED, timeout_seconds=FETCH_SECONDS).code

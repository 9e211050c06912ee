"""Fills a clone's submodules, each as a clone of the user's copy or else of a mirror."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

from inbox._clones.clone import Clone
from inbox._clones.files import is_within, mode_of
from inbox._clones.making import FETCH_SECONDS, Source, add_settings, digest
from inbox._git.command import GitFailed, commit_of, fields, git, printable, try_git
from inbox._git.files import common_dir, git_dir, is_checkout, is_git_dir
from inbox._git.linked import delete_folder
from inbox._git.trees import SUBMODULE

# As `git submodule` does, since the address comes from a file in the repository.
_NOT_TYPED = {"GIT_PROTOCOL_FROM_USER": "0"}


def links_in(source: Source, commit: str) -> dict[str, str]:
    """The commit that a tree names for each submodule."""
    listed = fields(git(source.folder, "ls-tree", "-r", "-d", "-z", "--full-tree", commit))
    entries = (each.partition("\t") for each in listed if each.startswith(SUBMODULE))
    return {path: about.split()[2] for about, _, path in entries}


def listed_in(folder: Path, tree: str) -> dict[str, tuple[str, str]]:
    """For each path in a tree's .gitmodules, its section (`submodule.NAME`) and its address."""
    found = try_git(folder, "config", "-z", "--no-includes", "--list", "--blob", f"{tree}:.gitmodules").out
    values = dict(each.partition("\n")[::2] for each in fields(found))
    sections = {path: key.removesuffix(".path") for key, path in values.items() if key.endswith(".path")}
    return {path.rstrip("/"): (each, values.get(f"{each}.url", "")) for path, each in sections.items()}


def address(folder: Path, section: str, url: str) -> str:
    """Where the user's git would fetch a submodule from."""
    if configured := try_git(folder, "config", "--get", f"{section}.url").out:
        return configured
    if not url.startswith(("./", "../")):
        return url
    above = (try_git(folder, "config", "--get", "remote.origin.url").out or str(folder)).rstrip("/")
    while url.startswith("../"):
        above, url = above[: max(above.rfind("/"), above.rfind(":") + 1)], url[3:]
    return f"{above}{'' if above.endswith(':') else '/'}{url.removeprefix('./')}"


def fill(source: Source, clone: Clone, spared: Collection[str] = ()) -> None:
    """Fill the submodules that are empty."""
    clone.unfilled = _fill(source, clone, clone.place.root, clone.commit, spared)


def _fill(source: Source, clone: Clone, root: Path, commit: str, spared: Collection[str] = ()) -> list[str]:
    unfilled = []
    for path, wanted in links_in(source, commit).items():
        target = root / path
        is_due = path not in spared and is_within(root, f"{path}/.git") and not any(target.glob("*"))
        try:
            section, module = _module_at(source, commit, path, wanted)
            clone.place.reach |= module.reach()
            if not is_due:
                continue
            # Made where no program has been, and moved in whole.
            draft = Path(tempfile.mkdtemp(dir=clone.place.admin))
            module.clone(draft, wanted, None, {})
            _fill(module, clone, draft, wanted)
            target.mkdir(parents=True, exist_ok=True)
            draft.replace(target)
            if stat.S_ISREG(mode_of(root, ".git/config")):
                add_settings(root / ".git", {f"{section}.active": "true"})
        except (GitFailed, OSError) as error:
            if is_due:
                unfilled.append(path)
                clone.warnings.append(printable(f"The submodule {path} could not be filled: {error}"))
    return unfilled


def is_published(source: Source, base: str, path: str, commit: str) -> bool:
    """Whether a submodule's remote has the commit."""
    try:
        folder = _module_at(source, base, path, commit)[1].folder
    except GitFailed:
        return False
    unpublished = ("rev-list", "-1", commit, "--not", "--remotes", "--")
    return not git(folder, *unpublished) or (_fetch(folder) and not git(folder, *unpublished))


def _accepted(source: Source, commit: str) -> str:
    """The newest of a commit's history that is on a branch, other than a thread's."""
    branches = ("--exclude=inbox/*", "--branches", "--exclude=*/inbox/*", "--remotes")
    beyond = git(source.folder, "rev-list", "--boundary", commit, "--not", *branches, "--").split()
    if beyond and not beyond[-1].startswith("-"):
        raise GitFailed("no branch has any of this history")
    return next((each[1:] for each in beyond if each.startswith("-")), commit)


def _module_at(source: Source, around: str, path: str, commit: str) -> tuple[str, Source]:
    """The section of a submodule of the commit `around`, and a repository that has its `commit`."""
    # It is fetched with the user's credentials, so never from an address that only a task has named.
    section, url = listed_in(source.folder, _accepted(source, around)).get(path, ("", ""))
    if not section:
        raise GitFailed("its address is on no branch of yours, so it gets none of your credentials")
    # The user's own copy needs neither the network nor a password.
    folder = source.folder / path
    if is_within(source.folder, f"{path}/.git") and is_checkout(str(folder)):
        common = Path(common_dir(git_dir(str(folder))))
    else:
        folder = common = _mirror(source, address(source.folder, section, url))
    if not commit_of(folder, commit):
        _fetch(folder)
    if not commit_of(folder, commit) and not _fetch(folder, commit):
        raise GitFailed(f"its commit {commit} cannot be fetched")
    return section, Source(folder, common, source.home, source.links / digest(path))


def _mirror(source: Source, url: str) -> Path:
    mirror = source.home / "modules" / digest(url)
    if not is_git_dir(str(mirror)):
        mirror.parent.mkdir(parents=True, exist_ok=True)
        draft = tempfile.mkdtemp(dir=mirror.parent)
        words = ("clone", "-q", "--bare", "-c", "remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*")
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

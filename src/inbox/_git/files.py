"""What inbox needs to know of a git checkout, read from its files: running git costs more than a write."""

from __future__ import annotations

import os

from inbox._model import Git

# What the file HEAD names when the refs are kept in a reftable.
_REFTABLE_HEAD = "refs/heads/.invalid"


def exists(path: str) -> bool:
    """Like `os.path.exists`, but a path that may not be looked at is an error and not an absence."""
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def ancestors(folder: str) -> list[str]:
    """The folder and all above it, nearest first."""
    chain = [folder]
    while (parent := os.path.dirname(chain[-1])) != chain[-1]:
        chain.append(parent)
    return chain


def is_checkout(folder: str) -> bool:
    """Whether the folder has a real `.git`. Sandboxes leave empty ones behind."""
    path = os.path.join(folder, ".git")
    return exists(os.path.join(path, "HEAD")) or (os.path.isfile(path) and os.path.getsize(path) > 0)


def is_git_dir(folder: str) -> bool:
    """Whether the folder is a bare repository, or the git folder of a checkout."""

    def has(name: str) -> bool:
        return exists(os.path.join(folder, name))

    return has("HEAD") and (has("commondir") or (has("objects") and has("refs")))


def checkout_root(folder: str) -> str | None:
    while not is_checkout(folder):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def superproject(common: str) -> str | None:
    """Returns the checkout, or else the git folder, that has the repository at `common` as a submodule."""
    for folder in ancestors(common)[1:]:
        outer, name = os.path.split(folder)
        if name == "modules" and is_git_dir(outer):
            return os.path.dirname(outer) if os.path.basename(outer) == ".git" else outer
    # A repository that was added as a submodule where it lay keeps its own `.git` folder.
    root, name = os.path.split(common)
    around = checkout_root(os.path.dirname(root)) if name == ".git" else None
    if around is None or not os.path.isfile(listing := os.path.join(around, ".gitmodules")):
        return None
    settings = (line.partition("=") for line in _text(listing).splitlines())
    paths = {value.strip().strip('"') for key, _, value in settings if key.strip() == "path"}
    return around if os.path.relpath(root, around).replace(os.sep, "/") in paths else None


def git_dir(root: str) -> str:
    """The git folder of the checkout at `root`. A linked worktree has one of its own."""
    own = _own_dir(root)
    return own if own == os.path.join(root, ".git") else os.path.realpath(own)


def _own_dir(root: str) -> str:
    path = os.path.join(root, ".git")
    if os.path.isdir(path):
        return path
    pointer = _text(path)
    target = os.path.join(root, pointer.removeprefix("gitdir:").strip())
    if not pointer.startswith("gitdir:") or not os.path.isdir(target):
        raise FileNotFoundError(2, "it does not point to a git folder", path)
    return target


def common_dir(own_dir: str) -> str:
    """The git folder that all worktrees of a repository share."""
    common = _common_dir(own_dir)
    return own_dir if common == own_dir else os.path.realpath(common)


def _common_dir(own_dir: str) -> str:
    pointer = _text_if_any(f"{own_dir}/commondir")
    return os.path.join(own_dir, pointer) if pointer else own_dir


def head(folder: str | None) -> Git | None:
    """The branch and commit checked out around `folder` (by default the working directory), if any."""
    try:
        root = checkout_root(folder or os.getcwd())
        if root is None:
            return None
        own = _own_dir(root)
        target = _text(f"{own}/HEAD")
        if not target.startswith("ref:"):
            return Git(branch=None, commit=_printable(target))
        ref, common = target[4:].strip(), _common_dir(own)
        if ref == _REFTABLE_HEAD:
            return _ask_git(root)
        return Git(branch=_printable(ref.removeprefix("refs/heads/")), commit=_resolve(common, ref))
    except (OSError, ValueError):
        return None


def _resolve(common: str, ref: str) -> str | None:
    if loose := _text_if_any(f"{common}/{ref}"):
        return _printable(loose)
    for line in _text_if_any(f"{common}/packed-refs").splitlines():
        if line.endswith(" " + ref):
            return _printable(line.partition(" ")[0])
    return None


def _ask_git(root: str) -> Git:
    """Reftables are binary, so git has to read them."""
    import subprocess

    def ask(*words: str) -> str | None:
        answer = subprocess.run(["git", "-C", root, *words], capture_output=True, check=False)
        return _printable(os.fsdecode(answer.stdout).strip())

    return Git(branch=ask("branch", "--show-current"), commit=ask("rev-parse", "-q", "--verify", "HEAD"))


def _printable(text: str) -> str | None:
    return text.encode(errors="replace").decode().replace("\0", "") or None


def _text(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.read()).strip()


def _text_if_any(path: str) -> str:
    try:
        return _text(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""

"""An inbox that was begun before `git init`. It lies in `.inbox`, which `git clean -x` would delete.

So its folder moves into `.git`, in one rename, which disturbs no lock and no open connection. `.inbox`
becomes a link, for the processes and settings that know the old path.
"""

from __future__ import annotations

import os

from inbox._git import files as git_files

_HOME = os.path.join(".git", "inbox")
# Only a `.inbox` that inbox made has this file, and it moves with the folder.
_MARK = ".gitignore"


def sheltered(path: str) -> str:
    """Moves the database if it is such an inbox, and returns where it is."""
    root = _root(path)
    if root is None or not git_files.is_git_dir(os.path.join(root, ".git")):
        return path
    folder = os.path.dirname(path)
    if os.path.exists(os.path.join(folder, _MARK)) and not os.path.islink(folder):
        try:
            os.rename(folder, os.path.join(root, _HOME))
            os.makedirs(info := os.path.join(root, ".git", "info"), exist_ok=True)
            with open(os.path.join(info, "exclude"), "a", encoding="utf-8") as file:
                file.write("\n/.inbox\n")
        except OSError:
            pass  # another process was first, or a sandbox guards `.git` and a later command will do it
        restore_link(path)
    return home(path) or path


def home(path: str) -> str | None:
    """Where the database that was at `path` has moved to, if it has."""
    root = _root(path)
    if root is None or not os.path.exists(os.path.join(root, _HOME, _MARK)):
        return None
    moved = os.path.join(root, _HOME, "inbox.db")
    return moved if not os.path.exists(path) or os.path.realpath(path) == os.path.realpath(moved) else None


def restore_link(path: str) -> bool:
    """Returns whether `path` leads to an inbox that has moved. `git clean` deletes the link too."""
    if home(path) is None:
        return False
    try:
        os.symlink(_HOME, os.path.dirname(path), target_is_directory=True)
    except OSError:
        pass  # it is there already, or Windows allows no link
    return True


def _root(path: str) -> str | None:
    folder, name = os.path.split(path)
    root, holder = os.path.split(folder)
    return root if (holder, name) == (".inbox", "inbox.db") else None

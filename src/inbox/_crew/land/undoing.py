"""Whether a revert that an agent has reworked really takes its task away."""

from __future__ import annotations

from collections import Counter

from inbox._git.command import fields, git, printable

_DIFF = ("--literal-pathspecs", "diff-tree", "-r", "--no-renames")


def not_undone(root: str, undone: str, base: str, revert: str) -> list[str]:
    """The files in which the change from `base` to `revert` leaves some of what the commit `undone` did."""

    def changed(old: str, new: str) -> set[str]:
        return set(fields(git(root, *_DIFF, "-z", "--name-only", old, new)))

    def added(old: str, new: str, path: str) -> Counter[str]:
        patch = git(root, *_DIFF, "-U0", "--output-indicator-new=>", old, new, "--", path)
        lines = (each[1:].strip() for each in patch.split("\n") if each.startswith(">"))
        return Counter(each for each in lines if any(map(str.isalnum, each)))

    before, touched = f"{undone}^", changed(base, revert)
    return [
        printable(path)
        for path in sorted(changed(before, undone) & changed(before, revert))
        if path not in touched
        or (added(before, undone, path) - added(revert, base, path)) & added(before, revert, path)
    ]

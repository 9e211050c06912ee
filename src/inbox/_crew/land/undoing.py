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

    def stays(path: str) -> bool:
        new = added(before, revert, path)
        missing = added(undone, before, path) & added(revert, before, path)
        # A line may have come back in other words, to fit what has landed since.
        reworded = added(base, revert, path) & new
        return (
            bool((added(before, undone, path) - added(revert, base, path)) & new)
            or missing.total() > reworded.total()
        )

    before, touched = f"{undone}^", changed(base, revert)
    paths = sorted(changed(before, undone) & changed(before, revert))
    return [printable(path) for path in paths if path not in touched or stays(path)]

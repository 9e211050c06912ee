"""Whether a revert that an agent has reworked really takes its task away."""

from __future__ import annotations

from collections import Counter

from inbox._git.command import fields, git, printable

_DIFF = ("--literal-pathspecs", "diff-tree", "-r", "--no-renames")


def not_undone(root: str, undone: str, base: str, revert: str) -> dict[str, list[str]]:
    """What the change from `base` to `revert` leaves of the commit `undone`, in words for each file."""

    def changed(old: str, new: str) -> set[str]:
        return set(fields(git(root, *_DIFF, "-z", "--name-only", old, new)))

    def added(old: str, new: str, path: str) -> Counter[str]:
        patch = git(root, *_DIFF, "-U0", "--output-indicator-new=>", old, new, "--", path)
        lines = (each[1:].strip() for each in patch.split("\n") if each.startswith(">"))
        return Counter(each for each in lines if any(map(str.isalnum, each)))

    def stays(path: str) -> list[str]:
        new = added(before, revert, path)
        kept = (added(before, undone, path) - added(revert, base, path)) & new
        missing = added(undone, before, path) & added(revert, before, path)
        # A line may have come back in other words, to fit what has landed since.
        if missing.total() <= (added(base, revert, path) & new).total():
            missing.clear()
        return [*(f"still there: {each}" for each in kept), *(f"not put back: {each}" for each in missing)]

    before, touched = f"{undone}^", changed(base, revert)
    found = {path: stays(path) for path in sorted(changed(before, undone) & changed(before, revert))}
    return {printable(path): lines for path, lines in found.items() if lines or path not in touched}

"""Puts a change onto another commit, without a checkout."""

from __future__ import annotations

from collections.abc import Sequence

from inbox._git.repository import Merged, Repository


def apply(
    repository: Repository, base: str, commit: str, onto: str, changelogs: Sequence[str] = ()
) -> Merged:
    """Merge the difference between `base` and `commit` into `onto`, whatever their histories are.

    It goes by the attributes of `onto`. With conflicts, the tree has their markers.
    """
    # With the base as the only parent of both sides, git takes it for their merge base.
    sides = [
        repository.commit_tree(f"{each}^{{tree}}", [base], "A side of a merge") for each in (onto, commit)
    ]
    return repository.merge(*sides)

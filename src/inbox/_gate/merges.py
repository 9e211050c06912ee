"""Tells what a task that merges a commit did itself, from what the merge brought."""

from __future__ import annotations

from inbox._gate.objects import Objects, open_objects
from inbox._git.repository import Repository


def unconflicted(repository: Repository, ours: str, theirs: str) -> str:
    """A commit with all of the merge that git can make alone. A file in conflict is as `ours` has it."""
    merged = repository.merge(ours, theirs)
    conflicts = set(merged.conflicts)
    with open_objects(repository) as objects:
        kept = {x.path: x.old for x in objects.changes(ours, merged.tree) if x.path in conflicts}
        return repository.scratch_commit(objects.edited(merged.tree, kept), [ours, theirs])


def dropped(objects: Objects, ours: str, merge: str, tree: str) -> dict[str, str]:
    """The files whose change `tree` leaves out, with the remedy. Landing it would undo them unseen."""
    kept = {each.path for each in objects.changes(ours, tree)}
    return {
        each.path: "it has lost what the merge brought. "
        + (f"That version is: git show {each.new.id}" if each.new else "That removed it")
        for each in objects.changes(ours, merge)
        if each.path not in kept
    }

"""An agent may tick off its own task. What else its run has to do is for the creator to say."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from inbox._errors import InvalidInput
from inbox._gate.objects import LINK, Change, Entry, Objects
from inbox._input import plan_edits
from inbox._input.plan_values import listed


@dataclass(frozen=True)
class Planned:
    """`path` is that of the plan's file. `not_its_own` keeps the keys of other tasks that are still to do."""

    path: str
    not_its_own: Callable[[list[str]], list[str]]


def edits(objects: Objects, base: str, changes: Sequence[Change], plan: Planned | None) -> dict[str, str]:
    """For each changed file that alters what the run has to do, why."""
    if not (plan and changes) or os.path.isabs(plan.path):
        return {}
    # The plan may be reached through a link.
    root = Path(objects.root).resolve()
    path = Path(os.path.relpath((root / plan.path).resolve(), root)).as_posix()
    old = _read(objects, path, objects.files(base).get(path))
    found = {}
    for change in changes:
        keys = old.files.get(change.path, []) if old else []
        if change.path in (path, plan.path):
            new = _read(objects, path, change.new)
            keys = plan_edits.altered(old, new) if old and new else [plan_edits.WHOLE]
        if plan_edits.WHOLE in keys:
            found[change.path] = "the run's plan"
        elif keys and (others := plan.not_its_own(keys)):
            found[change.path] = f"what the run's plan says of {listed(others)}"
    return found


def _read(objects: Objects, path: str, entry: Entry | None) -> plan_edits.Reading | None:
    if not entry or entry.mode == LINK:
        return None
    try:
        return plan_edits.read(path, objects.content(entry).decode("utf-8-sig", "replace"))
    except InvalidInput:
        return None

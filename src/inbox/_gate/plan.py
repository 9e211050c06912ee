"""An agent may tick off its own task. What else its run has to do is for the creator to say."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inbox._errors import InvalidInput
from inbox._gate.objects import LINK, MOST_BYTES, Change, Entry, Objects
from inbox._input import files, plan_edits
from inbox._input.caller import Caller
from inbox._input.plan_values import listed


@dataclass(frozen=True)
class Planned:
    """`path` is that of the plan's file. `not_its_own` keeps the keys of other tasks that are still to do."""

    path: str
    not_its_own: Callable[[list[str]], list[str]]


def edits(objects: Objects, base: str, changes: Sequence[Change], plan: Planned | None) -> dict[str, str]:
    """For each changed file that alters what the run has to do, why."""
    if not (plan and changes):
        return {}
    old = _read(objects, plan.path, objects.files(base).get(plan.path))
    found = {}
    for change in changes:
        keys = old.files.get(change.path, []) if old else []
        if change.path == plan.path:
            new = _read(objects, plan.path, change.new)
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
        text = files.read_text(Caller(), io.BytesIO(objects.content(entry)), "the plan", MOST_BYTES, None)
        return plan_edits.read(path, text)
    except InvalidInput:
        return None

"""A plan that an agent wrote. It says what is to be done, and never by whom, where or at what cost."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from inbox._errors import InvalidInput, quoted
from inbox._input import plan_values
from inbox._input.caller import Caller
from inbox._input.plan_tasks import entries_of, in_dependency_order, purpose_of
from inbox._input.plan_values import problem

if TYPE_CHECKING:
    from collections.abc import Mapping

    from inbox._input.values import File
    from inbox._model import Notice

_MOST_TASKS = 50
_PARTS: tuple[str, ...] = ("goal", "criteria", "context", "tasks")
FIELDS = ("key", "summary", "subject", "body", "depends_on", "paths", "check", "context")
SHAPE = f"It is `tasks:`, a list in which each has a key and a summary, and may have {', '.join(FIELDS[3:])}."


def read_split(
    caller: Caller, file: File | Mapping[str, Any], encoding: str | None
) -> tuple[dict[str, Any], list[Notice]]:
    """On the caller's side. The plan may lie anywhere, the files that it names only in the checkout."""
    from inbox._git.files import checkout_root
    from inbox._input.plan import read_plan

    folder = os.path.abspath(caller.folder or "")
    try:
        read = read_plan(caller, file, "split", encoding, within=checkout_root(folder) or folder)
    except InvalidInput as error:
        if isinstance(error, plan_values.NoTasks) or plan_values.SHAPE in error.hint:
            raise InvalidInput(error.message, SHAPE) from None
        raise
    return {name: read.keywords.get(name) for name in _PARTS}, read.warnings


class Proposal:
    """On the rule's side: such a plan, checked. `data` is the plan again, fit to be stored."""

    def __init__(self, plan: object, most_tasks: int) -> None:
        tasks = plan.get("tasks") if isinstance(plan, dict) else None
        if not (isinstance(plan, dict) and isinstance(tasks, list) and tasks):
            raise InvalidInput("the plan has no list of `tasks`", SHAPE)
        if len(tasks) > most_tasks:
            raise InvalidInput(
                f"the plan has {len(tasks)} tasks, and may have {most_tasks}", "Make fewer and larger ones."
            )
        for number, fields in enumerate(tasks, 1):
            for name in sorted(fields.keys() - {*FIELDS, "line"}) if isinstance(fields, dict) else ():
                place = plan_values.task_place(number, fields.get("key"))
                named = quoted(name.replace("attachments", "artifact"))
                raise InvalidInput(f"{place} has {named}, which a split plan may not", f"Remove it. {SHAPE}")
        self.purpose = purpose_of(plan.get("goal"), plan.get("criteria"), plan.get("context"))
        self.entries = entries_of("split", tasks, (), numbered=True)
        for entry in self.entries.values():
            for other in (each for each in entry.depends_on if each not in self.entries):
                raise problem(
                    entry.line,
                    f"{entry.place} depends on {quoted(other)}, which is not in this plan",
                    f"Its keys are: {', '.join(self.entries)}",
                )
        self.order = in_dependency_order(self.entries)
        self.data = {
            **{name: value for name, value in self.purpose.items() if name != "goal"},
            "tasks": [
                {name: fields[name] for name in FIELDS if name in fields}
                | {"key": entry.key}
                | ({"depends_on": entry.depends_on} if entry.depends_on else {})
                for fields, entry in zip(tasks, self.entries.values(), strict=True)
            ],
        }


def for_goal(plan: object) -> Proposal:
    proposal = Proposal(plan, _MOST_TASKS)
    if "criteria" not in proposal.purpose:
        hint = "Begin it with `criteria:`, a list of things that can be observed once the goal is met."
        raise InvalidInput("the plan has no criteria", hint)
    return proposal

"""Reasons to ask someone before work counts as done, and the words of that question."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inbox._crew.check import ending_of
from inbox._gate.earlier_tests import TestChanges
from inbox._input.plan_values import listed
from inbox._results import Check
from inbox._text.safe import line

_QUESTIONS = {
    "tests_changed": "Does the task call for this? If it does, approve. If not, reject, and say what has to "
    "stay. A coverage threshold that fails for lack of the newer tests is no reason to reject.",
    "protected": "Is that what you want? If so, approve. If not, reject, and say what has to stay.",
    "incomplete": "Is the task done without that edit? If it is, approve. If not, reject, and say how else "
    "to do it.",
    "not_undone": "Does later work need what is left? If it does, approve. If not, reject, and say what has "
    "to go.",
    "check_broken": "Does this task, or one that it builds on, call for this? If so, approve. If not, "
    "reject, and say what has to work again.",
    "check_lapsed": "Did a later task call for this? If one did, approve, and these checks are dropped. If "
    "not, reject and say what has to work again, and an agent will mend it.",
}
AT_THE_START = "as they were at the start"
_SILENCED = (
    "In a scratch clone, inbox made some of those tests' assertions false. `{}` failed on that before the "
    "work, and passes now. So something keeps them from running or from failing, perhaps in the code that "
    "they test, and the code may be broken.\n\nIs it meant that they cannot fail? If not, reject, and an "
    "agent will mend it. If you approve, this run does not look for silenced tests again."
)
_PASS_IT_UP = "A reviewer who cannot decide passes it up to the creator with `inbox escalate`."


@dataclass(frozen=True)
class Doubt:
    """`kind` is that of its finding. `check` has failed, and `tests` says with which ones."""

    kind: str
    summary: str
    check: Check | None = None
    tests: str = ""
    # What else there is to see.
    evidence: str = ""


def about_tests(changed: TestChanges, failure: Check | None) -> Doubt:
    paths = line(listed(changed.paths))
    edits = f"It changes what the tests expect, in {paths}."
    adds = f"Its code fails the earlier tests when they run without its new ones, in {paths}."
    said = [adds if changed.are_new else edits] if failure else []
    if changed.inline:
        said.append(f"It removes or ignores tests: {line(listed(changed.inline))}.")
    return Doubt("tests_changed", " ".join(said), failure, "as they were before")


def about_dropped(changed: TestChanges) -> str:
    return f"It removes, renames or skips tests, which passed at the time: {line(listed(changed.dropped))}"


def first_check_id(doubts: Sequence[Doubt]) -> str | None:
    return next((each.check.check_id for each in doubts if each.check), None)


def question(doubts: Sequence[Doubt]) -> str:
    """The body of the review's request. It holds output, and so is no Markdown."""
    said, kinds = [], dict[str, None]()
    for each in doubts:
        if (check := each.check) and check.kind == "canary":
            said.append(_SILENCED.format(check.command))
            continue
        if check:
            lead = each.tests and f"With the tests {each.tests}, "
            said.append(f"{lead}`{check.command}` fails. {ending_of(check)}")
        said.append(each.evidence)
        kinds[each.kind] = None
    said += [*(_QUESTIONS[each] for each in kinds), "" if "protected" in kinds else _PASS_IT_UP]
    return "\n\n".join(filter(None, said))

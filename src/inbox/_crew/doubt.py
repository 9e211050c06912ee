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
_CANNOT_FAIL = (
    "passes although its tests' assertions were made false, as it did not before the work. So something now "
    "keeps the tests from running or from failing, and may hide a fault. Look for that outside the tests too."
)
_PASS_IT_UP = "If that is not yours to decide, pass it up to the creator with `inbox escalate`."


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
    said = [f"It changes what the tests expect, in {line(listed(changed.paths))}."] if failure else []
    if changed.inline:
        said.append(f"It removes or ignores tests: {line(listed(changed.inline))}.")
    return Doubt("tests_changed", " ".join(said), failure, "as they were before")


def about_dropped(changed: TestChanges) -> str:
    return f"It removes, renames or skips tests, which passed at the time: {line(listed(changed.dropped))}"


def first_check_id(doubts: Sequence[Doubt]) -> str | None:
    return next((each.check.check_id for each in doubts if each.check), None)


def question(doubts: Sequence[Doubt]) -> str:
    """The body of the review's request. It holds output, and so is no Markdown."""
    said = []
    for each in doubts:
        if check := each.check:
            lead = each.tests and f"With the tests {each.tests}, "
            outcome = _CANNOT_FAIL if check.kind == "canary" else "fails."
            said.append(f"{lead}`{check.command}` {outcome} {ending_of(check)}")
        said.append(each.evidence)
    kinds = dict.fromkeys(each.kind for each in doubts)
    said += [*(_QUESTIONS[each] for each in kinds), "" if "protected" in kinds else _PASS_IT_UP]
    return "\n\n".join(filter(None, said))

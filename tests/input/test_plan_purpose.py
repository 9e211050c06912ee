"""A plan's goal, criteria, context and checks."""

import pytest

from inbox import InvalidInput
from inbox._input.plan import read_plan
from inbox._input.task import Task

PLAN = {
    "run": "r",
    "goal": "Refunds",
    "criteria": ["A refund\n  lowers the total"],
    "context": "Whole cents",
    "defaults": {"pool": "p", "check": "make test"},
    "tasks": [{"key": "a", "summary": "A"}, {"key": "b", "summary": "B", "check": None, "context": "Why"}],
}


def test_they_reach_the_rule_only_when_present(sqlite_team):
    caller = sqlite_team.leader._backend.caller
    read = read_plan(caller, PLAN).keywords
    assert (read["goal"], read["context"]) == ("Refunds", "Whole cents")
    assert read["criteria"] == ["A refund lowers the total"]
    assert [(t.get("check"), t.get("context")) for t in read["tasks"]] == [("make test", None), (None, "Why")]
    bare = read_plan(caller, {**PLAN, "goal": " ", "criteria": [], "context": None}).keywords
    assert bare.keys().isdisjoint({"goal", "criteria", "context"})
    assert sqlite_team.leader.plan(PLAN).added == ["a", "b"]


def test_a_check_is_hashed_and_a_context_is_not():
    def options(**given):
        return Task({"summary": "A"}, pool="p", **given).options()

    assert options() == options(context="Why", check=" ") != options(check="make test")


@pytest.mark.parametrize("wrong", [{"goal": ["a"]}, {"criteria": [{"a": "b"}]}, {"criteria": ["a"] * 201}])
def test_a_wrong_shape_is_refused(sqlite_team, wrong):
    with pytest.raises(InvalidInput, match=next(iter(wrong))):
        sqlite_team.leader.plan({**PLAN, **wrong})

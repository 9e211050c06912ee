"""The rounds of the tasks that mend a pull request."""

from inbox._api.records import Delivering
from inbox._crew.forge.fixes import Fixes


def test_a_fix_that_was_split_is_one_round():
    keys = ("pr.7-ci-ab-1", "pr.7-ci-ab-1/x", "pr.7-ci-ab-1/y", "pr.7-review-3")
    assert Fixes(None, None, "job", Delivering(fixes=dict.fromkeys(keys, "done")), 7).count("ci") == 1

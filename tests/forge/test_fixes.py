"""The rounds of the tasks that mend a pull request."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from inbox._api.records import Delivering
from inbox._api.session import Session
from inbox._crew.forge.fixes import Fixes
from inbox._results import Terms


def fixes_of(statuses, session, **known):
    service = SimpleNamespace(tell=lambda news: None, until_stopped=lambda call: call())
    return Fixes(service, session, "job", Delivering(fixes=statuses, **known), 7)


@pytest.mark.parametrize(
    ("keys", "is_opened"),
    [
        (["pr.7-ci-a"], True),
        (["pr.7-ci-new"], False),
        (["pr.7-ci-a", "pr.7-ci-b"], False),
        (["pr.7-ci-a", "pr.7-ci-a/x", "pr.7-ci-a/y"], True),
        (["pr.7-ci-a", "pr.7-review-3", "pr.6-ci-a"], True),
    ],
)
def test_a_fix_is_made_once_and_within_the_rounds_of_its_kind(keys, is_opened):
    fixes = fixes_of(dict.fromkeys(keys, "done"), session := Mock(), max_rounds=2)
    assert fixes.open("ci", "new", lambda: ("Subject", "Body")) == (None if is_opened else "unmended")
    assert session.open_fix.called == is_opened


def test_a_merge_calls_off_only_fixes():
    statuses = {"pr.7-ci-a": "pending", "pr.7-ci-b": "done", "pr.notes": "pending", "PR.7-ci-a": "failed"}
    fixes_of(statuses, session := Mock()).cancel()
    assert [(name, *given) for name, given, _ in session.mock_calls] == [("cancel", "job/pr.7-ci-a")]


def test_a_fresh_start_leaves_out_only_what_was_merged_before_a_closed_request(team):
    session, tasks = Session(team.leader), [{"key": each, "summary": each} for each in "ab"]

    def start(run):
        terms = Terms(pool="coders", land=f"for-{run}", base="main", push="origin")
        return session._plan(run=run, tasks=tasks, source="plan.yaml", terms=terms).added

    start("job")
    done = "UPDATE threads SET stage = 'done', result_event_id = seq, landed_commit = task_key"
    team.leader._context.write(lambda change: change.run(done, ()))
    session.record_request("job", 1, "http://forge/1", "merged", unmerged=["b"])
    assert session.delivering("job").merged == [team.leader.show("a").thread.thread_id]
    session.record_request("job", 2, "http://forge/2", "closed", unmerged=[])
    assert (start("again"), start("again"), start("other")) == (["b"], [], ["a", "b"])

"""A worker sees its own threads, and of their dependencies only the results."""

import json
from types import SimpleNamespace

import pytest

from inbox import Forbidden, Inbox, InboxError, NoMatchingWork, WorkFailed
from inbox._api.session import Session
from support.server import Served

SECRET = "hush"


@pytest.fixture
def scene(db, tmp_path):
    """`own` depends on `needed`, which depends on `foreign`. Whatever the worker must not see says hush."""
    (file := tmp_path / "file").write_text("bytes")
    with Served(db) as served, Inbox(db, "other") as other:
        leader, made = served.local, SimpleNamespace()
        tasks = [
            {"key": f"{SECRET}-key", "to": "other", "subject": f"apple {SECRET}"},
            {
                "key": "needed",
                "to": "other",
                "subject": "Needed",
                "body": SECRET,
                "depends_on": f"{SECRET}-key",
            },
            {"key": "own", "pool": "crew", "subject": "apple of its own", "depends_on": "needed"},
            {"key": "later", "pool": "crew", "subject": "Later", "depends_on": "open"},
            {"key": "open", "to": "other", "subject": "Open", "body": SECRET},
        ]
        leader.plan({"run": "shared", "tasks": tasks})
        leader.send(pool=f"{SECRET}-pool", run=f"{SECRET}-run", summary=SECRET)
        made.foreign = other.done(
            other.claim(f"{SECRET}-key").thread.thread_id, summary=SECRET, artifact=file
        )
        other.claim("needed")
        made.talk = leader.send(thread="needed", summary=SECRET, artifact=file)
        made.needed = other.done("needed", summary="The result", artifact=file, force=True)
        other.update(other.claim("open").thread.thread_id, status="blocked", summary=SECRET)
        leader.pause(pool=f"{SECRET}-pool", reason=SECRET)
        made.served, made.worker = served, served.member("w", "worker", pool=["crew"])
        yield made


def said(call, *arguments, **keywords):
    try:
        result = call(*arguments, **keywords)
        return json.dumps(result.to_dict() if hasattr(result, "to_dict") else repr(result))
    except InboxError as error:
        assert error.code != "internal_error", error
        return json.dumps(error.to_dict())


def test_lists_counts_costs_questions_search_and_events_hold_only_its_own(scene):
    worker = scene.worker
    runner = Session(worker)
    assert runner.spending([], ["shared", f"{SECRET}-run"], None).runs == ["shared"]
    assert "a question waits" in said(scene.served.member("boss", "leader").read)
    assert "question" not in said(worker.read)
    assert sorted(each.key for each in worker.list().threads) == ["later", "own"]
    assert [each.subject for each in worker.search("apple").messages] == ["apple of its own"]
    assert sum(worker.status().counts.values()) == sum(worker.status(run="shared").counts.values()) == 2
    own = {each.thread_id for each in worker.list().threads}
    assert {each.thread_id for each in worker.watch(after_event=0, all=True).events} == own
    for answer in (
        said(worker.status),
        said(worker.fetch, pool="crew"),
        said(worker.list, assigned_to="other"),
        said(worker.list, run="hus"),
        said(worker.status, run="hush_run").replace("hush_run", ""),
        said(worker.wait, run="shared", timeout_seconds=0),
        said(worker.show, "hush-ke").replace("hush-ke'", "").replace('hush-ke"', ""),
        said(worker.show, "thr_"),
        said(worker.claim, "later"),
        said(worker.claim, "own"),
        said(worker.read),
        *(
            said(worker._call, "names_starting", {"kind": each, "start": ""})
            for each in ("thread", "run", "pool")
        ),
    ):
        assert SECRET not in answer, answer


def test_other_threads_are_forbidden_whole_though_a_viewer_sees_them(scene):
    worker, thread = scene.worker, scene.foreign.thread.thread_id
    for attempt in (
        lambda: worker.show(thread),
        lambda: worker.show(thread[:-1]) and None,
        lambda: worker.logs(thread),
        lambda: worker.watch(thread=thread, after_event=0),
        lambda: worker.wait(thread=thread),
        lambda: worker.wait_reply(thread, after_event=0),
        lambda: worker.artifact(scene.foreign.message.artifacts[0].artifact_id),
    ):
        with pytest.raises(InboxError) as refused:
            attempt()
        assert refused.value.code in ("forbidden", "not_found") and SECRET not in str(refused.value.to_dict())
    viewer = scene.served.member("v", "viewer")
    assert len(viewer.list().threads) == 6 and len(viewer.search(SECRET).messages) > 3
    assert "no pending thread for v" in said(viewer.fetch)
    with pytest.raises(NoMatchingWork):
        viewer.watch(timeout_seconds=0)


def test_a_dependency_shows_its_result_and_nothing_else(scene):
    worker, needed = scene.worker, scene.needed.thread.thread_id
    assert worker.claim(pool="crew").dependencies[0].result.summary == "The result"
    assert [each.summary for each in worker.show(needed).messages] == ["The result"]
    assert SECRET not in said(worker.show, needed, dependencies=True)
    assert SECRET not in said(worker.show, needed, message=scene.talk.message.message_id)
    assert SECRET not in said(Session(worker).brief_messages, "own", [scene.talk.event_id])
    assert worker.artifact(scene.needed.message.artifacts[0].artifact_id).content == b"bytes"
    with pytest.raises(Forbidden):
        worker.artifact(scene.talk.message.artifacts[0].artifact_id)
    with pytest.raises(Forbidden):
        worker.logs(needed)
    assert [each.summary for each in worker.show("needed").messages] == ["The result"]
    assert "not_found" in said(worker.show, f"{SECRET}-key")


def test_its_threads_stand_as_they_do_for_a_leader_when_others_hold_them_up(scene):
    leader, worker = scene.served.local, scene.worker
    leader.cancel("open")
    with pytest.raises(WorkFailed, match="can never start"):
        worker.wait("later", timeout_seconds=0)
    first = leader.send(to="leader", paths="src/**", summary=SECRET).thread.thread_id
    second = leader.send(to="w", paths="src/a", summary="s").thread.thread_id
    leader.claim(first)
    assert worker.list().to_dict()["threads"][0] == leader.show(second).thread.to_dict()
    assert second not in said(worker.fetch)


def test_a_wait_looks_past_a_question_on_a_thread_that_others_depend_on(scene):
    leader, worker = scene.served.local, scene.worker
    asked = leader.send(to="w", summary="s").thread.thread_id
    leader.send(to="other", depends_on=asked, summary=SECRET)
    leader.send(thread=asked, kind="question", summary="How far?")
    with pytest.raises(NoMatchingWork, match="0 of 1 done"):
        worker.wait("later", timeout_seconds=0)

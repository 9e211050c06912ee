"""The figures behind a run's timeline, and the layout of its graph."""

from itertools import combinations
from random import Random

import pytest

from inbox import Thread
from inbox._api.session import Session
from inbox._board.graph import draw
from inbox._board.timeline import Timeline
from inbox._text.usage import duration


def figures(team, thread):
    return [
        (each.agent, each.outcome, each.seconds("working"), each.seconds("waiting"))
        for each in Session(team.nobody).board_relations(thread).attempts
    ]


def test_a_wait_lasts_from_the_question_to_its_answer(team, clock):
    thread = team.held(run="r")
    clock.advance(10)
    team.a.update(thread, status="blocked", summary="Which?")
    clock.advance(20)
    team.leader.send(thread=thread, summary="Not an answer")
    assert figures(team, thread) == [("worker-a", None, 10, 20)]
    clock.advance(40)
    team.leader.reply(thread, summary="That one")
    clock.advance(30)
    team.a.done(thread, force=True)
    clock.advance(500)
    assert figures(team, thread) == [("worker-a", "done", 40, 60)]
    timeline = Timeline(Session(team.nobody).board_run("r", 10, 10).timeline)
    assert [timeline.place(span.start, span.end) for span in timeline.attempts[0].spans] == [
        ("0.00%", "10.00%"),
        ("10.00%", "60.00%"),
        ("70.00%", "30.00%"),
    ]
    assert [seconds for _, seconds in timeline.ticks()] == [0, 30, 60, 90]


def test_each_attempt_has_its_own_agent_and_end(team, clock):
    thread = team.held(pool="p")
    clock.advance(5)
    team.a.release(thread)
    team.b.claim(thread, lease_seconds=7)
    clock.advance(7)
    assert figures(team, thread) == [("worker-a", "released", 5, 0), ("worker-b", "expired", 0, 0)]
    clock.advance(2)
    team.b.done(thread)
    assert figures(team, thread)[1] == ("worker-b", "done", 9, 0)


def test_of_a_large_run_the_busy_part_is_drawn(team):
    tasks = [{"key": f"t{n}", "summary": "Step", "to": "worker-a"} for n in range(30)]
    for n, task in enumerate(tasks[1:]):
        task["depends_on"] = [f"t{n}"]
    team.leader.plan({"run": "chain", "tasks": tasks})
    for _ in range(8):
        team.a.done(team.a.claim().thread.thread_id, force=True)
    team.a.claim()
    detail = Session(team.nobody).board_run("chain", most_drawn=3, limit=3)
    assert [thread.key for thread in detail.graph] == ["t7", "t8", "t9"]
    assert [thread.key for thread in detail.worked_on] == ["t8", "t7", "t6"] and detail.has_earlier


@pytest.mark.parametrize("is_blocked", [False, True])
def test_a_tree_is_drawn_from_its_root_and_each_cut_is_marked(team, is_blocked):
    tasks = [
        {"key": f"t{n}", "summary": "Step", "pool": "p", "depends_on": [f"t{n // 2}"][: n - 1]}
        for n in range(15, 0, -1)
    ]
    team.leader.plan({"run": "tree", "tasks": tasks})
    if is_blocked:
        team.leader.cancel("t1")
    detail = Session(team.nobody).board_run("tree", most_drawn=7, limit=1)
    assert sorted(thread.key for thread in detail.graph) == [f"t{n}" for n in range(1, 8)]
    assert [each[-3:] for each in draw(detail.graph, detail.dependents).stubs] == ["h13"] * 4
    headless = draw([each for each in detail.graph if each.key != "t1"], detail.dependents)
    assert sum(each.endswith("h-13") for each in headless.stubs) == 2


@pytest.mark.parametrize("seed", range(10))
def test_boxes_follow_what_they_need_and_never_overlap(seed):
    chance = Random(seed)
    threads = [
        Thread(thread_id=str(n), depends_on=[str(m) for m in range(n) if chance.random() < seed / 40])
        for n in range(30)
    ]
    graph = draw(threads)
    boxes = {box.thread.thread_id: box for box in graph.boxes}
    assert len(boxes) + len(graph.unlinked) == 30
    for box in graph.boxes:
        assert all(boxes[each].x + graph.box_width < box.x for each in box.thread.depends_on)
        assert box.height / 2 <= box.y <= graph.height - box.height / 2
    assert all(a.x != b.x or abs(a.y - b.y) > a.height for a, b in combinations(graph.boxes, 2))
    assert draw(threads).edges == graph.edges


def test_implied_edges_are_left_out():
    threads = [Thread(thread_id=str(n), depends_on=[str(m) for m in range(n)]) for n in range(10)]
    assert [source.thread_id for _, source, _ in draw(threads).edges] == list("012345678")


def test_durations_use_their_two_largest_units():
    assert list(map(duration, (0, 0.2, 59.6, 61, 3601, 90_000))) == [
        "0s",
        "<1s",
        "1m",
        "1m 1s",
        "1h",
        "1d 1h",
    ]

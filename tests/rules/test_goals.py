"""Plans that agents write, the parts of a task, and the verdict on a run."""

import pytest

from inbox import Inbox, InvalidInput, InvalidState, LeaseConflict, NoMatchingWork
from inbox._api.session import Session
from inbox._model import Changes, Checkout, Git
from inbox._results import Terms
from inbox._rules.code.verdict import verdict_of
from support import database
from support.upkeep import faults

COMMIT = "c" * 40
# As a script writes it that does not know how many criteria there are.
BOTH = "".join(f"{number}. met: ran it\n" for number in range(1, 201))


@pytest.fixture(autouse=True)
def _stays_sound(team):
    yield
    assert faults(database(team.db)) == []


def tasks(*keys, **fields):
    return [{"key": key, "summary": f"Do {key}", **fields} for key in keys]


def apply(team, terms=None, **plan):
    return Session(team.leader)._plan(run="r", terms=Terms(pool="crew", land="main", **terms or {}), **plan)


def split(agent, key, *parts, **plan):
    agent.claim(key)
    return agent.split(key, {"tasks": list(parts), **plan})


def land(team, key):
    team.a.claim(key)
    changes = Changes(since="b" * 40, files=1, added=1, removed=0, paths=["a"], uncommitted_in=None)
    thread = team.a.done(key, checkout=Checkout(git=Git(branch="w", commit=COMMIT), changes=changes)).thread
    finish_landing(team, thread)


def finish_landing(team, thread):
    lander = Session(team.b)
    lander.take_landings("main", [thread.thread_id], "token", 60)
    lander.begin_landing("main", "token", [thread.thread_id], "b" * 40, COMMIT)
    lander.finish_landing("main", "token", {thread.thread_id: COMMIT})


def pursue(team, pool="crew", is_preset=False):
    return Session(team.leader).pursue_goal("r", pool, is_preset)


def verdict(team):
    with Inbox(database(team.db)) as direct:
        return direct._context.read(lambda view: verdict_of(view, "r"))


def keys(team):
    return sorted(each.key for each in team.leader.list(run="r").threads)


@pytest.fixture
def verifying(team):
    apply(team, tasks=tasks("a"), criteria=["One", "Two"])
    land(team, "a")
    assert (pursue(team), pursue(team), keys(team)) == (None, None, ["a", "verify-1"])
    team.a.claim("verify-1")


def test_a_goal_has_one_planner_and_keeps_its_criteria_through_restarts(team):
    assert [apply(team, goal="G", tasks=[]).added for _ in range(2)] == [["plan"], []]
    split(team.a, "plan", *tasks("a"), criteria=["One"], goal="Something easier")
    with pytest.raises(LeaseConflict):
        team.a.approve("plan")
    assert keys(team) == ["plan"]
    apply(team, {"reviewer": "rae"}, goal="G", tasks=[], accepts_unseen=True)
    apply(team, goal="G", tasks=[])
    task, planner = team.thread("a"), team.thread("plan")
    assert (task.land, task.reviewer, task.created_by, task.pool) == ("main", "rae", "leader", "crew")
    around = Session(team.leader).brief_outline("a").surroundings
    assert (planner.land, planner.status, around.goal, around.criteria) == (None, "done", "G", ["One"])
    assert sum(Session(team.leader).run_progress("r").counts.values()) == 1
    with pytest.raises(InvalidInput, match="not for this goal"):
        apply(team, goal="Another", tasks=[])


def test_a_plan_that_is_accepted_unseen_goes_to_the_pool_and_not_to_its_planner(team):
    apply(team, goal="G", tasks=[], accepts_unseen=True)
    planner = split(team.a, "plan", *tasks("a"), criteria=["One"]).thread
    task = team.thread("a")
    assert (planner.status, planner.pool, task.pool, task.assigned_to) == ("done", "crew", "crew", None)


REFUSED_PARTS = [
    *((tasks("x", **{name: "other"}), name) for name in ("to", "pool", "land", "reviewer", "review_pool")),
    (tasks("x", max_attempts=99), "max_attempts"),
    (tasks("x", body_file=__file__), "outside"),
    (tasks("x", depends_on="a"), "not in this plan"),
    (tasks("x", depends_on="x"), "cycle"),
    (tasks("plan"), "already has"),
    (tasks(*map(str, range(51))), "may have 50"),
    ([], "no list"),
]


def test_a_plan_that_is_refused_changes_nothing_and_can_be_mended(team, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    apply(team, goal="G", tasks=[])
    team.a.claim("plan")
    for parts, words in REFUSED_PARTS:
        with pytest.raises(InvalidInput, match=words):
            team.a.split("plan", {"criteria": ["One"], "tasks": parts})
    with pytest.raises(InvalidInput, match="no criteria"):
        team.a.split("plan", {"tasks": tasks("x")})
    assert team.a.split("plan", {"criteria": ["One"], "tasks": tasks("x")}).thread.step == "review"


def test_parts_take_their_tasks_terms_within_a_depth_and_a_number(team):
    apply(team, tasks=[*tasks("a", reviewer="rae", body="All the words"), *tasks("b", depends_on="a")])
    with pytest.raises(InvalidInput, match="may have 10"):
        split(team.a, "a", *tasks(*"0123456789x"))
    whole = team.a.split("a", {"tasks": tasks("x", "y")}).thread
    assert (whole.attempts, whole.not_ready, len(whole.depends_on)) == (0, "dependencies", 2)
    apply(team, {"reviewer": "sam"}, tasks=[*tasks("a", reviewer="rae", body="All the words")])
    split(team.a, "a/x", *tasks("deep"))
    part = team.thread("a/x/deep")
    assert (part.land, part.reviewer, part.created_by) == ("main", "rae", "leader")
    assert "All the words" in Session(team.leader).brief_outline("a/x/deep").surroundings.context[0]
    with pytest.raises(InvalidState, match="cannot be split further"):
        split(team.a, "a/x/deep", *tasks("deeper"))


def test_cancelling_a_split_task_cancels_its_open_parts_and_nothing_else_that_it_needs(team):
    other = team.sent(to="worker-b")
    whole = team.sent()
    parts = split(team.a, whole, *tasks("x", "y"), *tasks("z", depends_on=["y"])).thread.depends_on
    team.leader.edit(whole, depends_on=[*parts, other])
    team.a.done(team.a.claim(parts[0]).thread.thread_id)
    inner = split(team.a, parts[1], *tasks("inner")).thread.depends_on
    team.a.claim(inner[0])
    team.leader.read()
    assert team.leader.cancel(whole, reason="Not wanted").message.thread_id == whole
    statuses = [team.thread(each).status for each in (*parts, *inner, other)]
    assert statuses == ["done", "cancelled", "cancelled", "cancelled", "pending"]
    assert team.leader.status().unread == 0


def test_a_thread_of_no_run_can_be_split(team):
    thread = team.leader.send(to="worker-a", summary="Large").thread.thread_id
    parts = split(team.a, thread, *tasks("x")).thread.depends_on
    assert team.a.claim().thread.thread_id == parts[0]


def test_an_approval_needs_evidence_for_every_criterion(team, verifying):
    for body, words in [
        ("All is well", "2 of 2 criteria: 1. One; 2. Two"),
        ("1. met: ran it\n2. met:", "1 of 2 criteria: 2. Two"),
        ("1. met: ran it\n2. withdrawn: I say so", "1 of 2"),
        ("1. met: ran it\n2. unmet: no\n2. met: yes", "cannot have unmet"),
    ]:
        with pytest.raises(InvalidInput, match=words):
            team.a.approve("verify-1", body=body)
    team.a.approve("verify-1", body="- **1. Met**: ran it\n  and more\n2) met - read it")
    found = verdict(team)
    assert [each.evidence for each in found.criteria] == ["ran it\n  and more", "read it"]
    assert (found.met, found.void, found.commit, pursue(team)) == (True, False, COMMIT, "done")


def test_a_plain_done_is_no_verdict(team, verifying):
    team.a.done("verify-1", body=BOTH, payload={"criteria": []})
    assert (verdict(team), pursue(team)) == (None, "unverified")


@pytest.mark.parametrize("when", ["during", "after", "criteria"])
def test_a_verdict_is_void_once_more_lands_or_more_is_asked(team, verifying, when):
    if when != "during":
        team.a.approve("verify-1", body=BOTH)
    if when == "criteria":
        apply(team, tasks=tasks("a"), criteria=["One", "Three"])
    else:
        team.leader.send(run="r", key="b", summary="More")
        land(team, "b")
    if when == "during":
        team.a.approve("verify-1", body=BOTH)
    assert (verdict(team).void, pursue(team), keys(team)[-1]) == (True, None, "verify-2")


def test_a_rejection_is_one_fix_and_one_that_changes_nothing_is_verified_too(team, verifying):
    team.a.reject("verify-1", summary="Half", body="1. met: ran it\n2. not met: it crashed")
    assert (pursue(team), pursue(team), keys(team)) == (None, None, ["a", "fix-1", "verify-1"])
    assert "Not met: Two\nit crashed" in team.leader.show("fix-1").messages[0].body
    team.a.claim("fix-1")
    team.a.done("fix-1", no_changes=True, checkout=None)
    assert (pursue(team), keys(team)[-1]) == (None, "verify-2")


def test_without_criteria_a_presets_tasks_are_the_criteria_unless_withdrawn(team):
    apply(team, tasks=tasks("a", "b"))
    for key in ("a", "b"):
        land(team, key)
    undo = team.leader.revert("b").threads[0]
    finish_landing(team, undo)
    assert (pursue(team), pursue(team, is_preset=True)) == ("done", None)
    assert Session(team.leader).brief_outline("verify-1").surroundings.criteria == ["Do a"]
    assert "do not ask for it back: Do b" in team.leader.show("verify-1").messages[0].body
    assert (pursue(team, pool=None), keys(team)) == ("done", sorted(["a", "b", undo.key]))


def test_a_part_may_narrow_its_paths_and_not_widen_them(team):
    apply(team, tasks=tasks("a", paths=["till/**"]))
    split(team.a, "a", *tasks("less", paths=["till/x/*"]), *tasks("more", paths=["till/x/*", "**"]))
    assert [team.leader.show(f"r/a/{each}").thread.paths for each in ("less", "more")] == [
        ["till/x/*"],
        ["till/**"],
    ]


def test_a_planner_cannot_answer_a_review_before_it_is_given(team):
    apply(team, tasks=[], goal="Refunds")
    with pytest.raises(InvalidInput, match="pull request's fix"):
        split(team.a, "plan", *tasks("pr.1-review-1"), criteria=["One"])


def test_a_judge_is_not_idle_while_its_run_may_yet_ask_it(team):
    apply(team, {"judge_pool": "judges"}, tasks=tasks("a"))
    with pytest.raises(NoMatchingWork):
        Session(team.b).wait_for_work(["judges"], True, 0)
    land(team, "a")
    assert Session(team.b).wait_for_work(["judges"], True, 0).state == "idle"


@pytest.mark.parametrize("remarks", [{}, {"summary": "Keep the API"}, {"body": "Keep the API"}])
def test_what_is_said_on_accepting_a_plan_reaches_its_tasks(team, remarks):
    apply(team, goal="G", tasks=[])
    split(team.a, "plan", *tasks("a"), criteria=["One"], context="In src/")
    team.leader.approve("plan", **remarks)
    said = "leader accepted the plan, and said: Keep the API\n\n" * bool(remarks)
    assert Session(team.leader).brief_outline("a").surroundings.context == [f"{said}In src/"]


def test_a_branch_stops_being_red_as_soon_as_a_change_has_landed(team):
    apply(team, tasks=tasks("a"))
    team.a.claim("a")
    changes = Changes(since="b" * 40, files=1, added=1, removed=0, paths=["a"], uncommitted_in=None)
    thread = team.a.done("a", checkout=Checkout(git=Git(branch="w", commit=COMMIT), changes=changes)).thread
    trouble = {"reason": "red", "summary": "It fails", "thread_ids": [thread.thread_id]}
    assert Session(team.b).report_troubles("main", [trouble]) == ["red"]
    team.sent(run="other", land="other")
    paused = [[x.reason for x in team.leader.report(run=each).pauses] for each in ("r", "other")]
    assert ["red" in each for each in paused] == [True, False]
    finish_landing(team, thread)
    assert team.sql("SELECT reason FROM pauses") == []

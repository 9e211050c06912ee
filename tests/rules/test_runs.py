"""A run keeps its terms, and its tasks follow the plan's file."""

import pytest

from inbox import InvalidInput, InvalidState
from inbox._api.session import Session
from inbox._model import Changes, Checkout, Git
from inbox._results import Terms
from support import database
from support.upkeep import faults

COMMIT, BASE = "c" * 40, "b" * 40


@pytest.fixture(autouse=True)
def _stays_sound(team):
    yield
    assert faults(database(team.db)) == []


def apply(team, *tasks, finished=(), landed=(), **terms):
    """Applies plan.yaml as `inbox run` does. A task is a key, or a mapping with one."""
    given = [{"key": each} if isinstance(each, str) else each for each in tasks]
    return Session(team.leader)._plan(
        run="r",
        source="plan.yaml",
        tasks=[{"summary": f"Do {each['key']}", **each} for each in given],
        finished=list(finished),
        landed=list(landed),
        terms=Terms(pool="crew", **terms),
    )


def said(result):
    return " ".join(each.message for each in result.warnings if each.code != "new_agent")


def hand_in(team, key):
    runner = Session(team.a)
    token = runner.claim(key).lease.lease_token
    runner.begin_attempt(key, lease_token=token, base_commit=BASE)
    changes = Changes(since=BASE, files=1, added=1, removed=0, paths=["a"], uncommitted_in=None)
    checkout = Checkout(git=Git(branch="work", commit=COMMIT), changes=changes)
    runner.conclude(key, lease_token=token, summary="Built", checkout=checkout)


def next_task(team):
    return team.thread(Session(team.a).wait_for_work(["crew"], False, 0).thread_id or "a").key


def test_a_task_that_is_added_takes_the_terms(team):
    apply(team, "a", land="main", reviewer="critic", max_rounds=2)
    added = team.leader.send(run="r", summary="Fix the sign").thread
    assert (added.pool, added.land, added.reviewer, added.max_rounds) == ("crew", "main", "critic", 2)
    assert team.leader.send(run="r", summary="Own", land="other").thread.land == "other"
    with pytest.raises(InvalidInput, match="no recipient"):
        team.leader.send(run="unknown", summary="For nobody")


@pytest.mark.parametrize("review", [{}, {"reviewer": "critic"}], ids=["at landing", "in review"])
def test_a_task_that_is_no_longer_to_land_goes_back_for_its_own_check(team, review):
    task = {"key": "a", "check": "false", **review}
    apply(team, {**task, "land": "main"})
    hand_in(team, "a")
    apply(team, task)
    assert ((found := team.thread("a")).status, found.step, found.pool) == ("pending", "work", "crew")
    hand_in(team, "a")
    assert (team.thread("a").status, team.thread("a").step) == (
        ("pending", "review") if review else ("done", "work")
    )


def test_a_runner_that_would_leave_the_check_to_a_lander_starts_again_if_none_will_come(team):
    apply(team, {"key": "a", "land": "main"}, check="false")
    token = (runner := Session(team.a)).claim("a").lease.lease_token
    runner.begin_attempt("a", lease_token=token)
    apply(team, "a", check="false")
    assert ((found := team.thread("a")).status, found.pool, found.attempts) == ("pending", "crew", 0)


@pytest.mark.parametrize(("sent", "planned"), [("false", None), (None, "false")])
def test_a_plan_cannot_change_the_check_of_a_task_that_was_sent_and_has_started(team, sent, planned):
    team.held(run="r", key="a", summary="Do a", check=sent)
    with pytest.raises(InvalidState, match="other words"):
        apply(team, {"key": "a", "check": planned})


def test_a_run_that_was_done_keeps_its_terms_for_a_task_that_has_come_since(team):
    apply(team, "a", finished=["a"], land="main", check="true")
    Session(team.leader).mark_run("r", "done")
    team.leader.send(run="r", summary="Fix the sign")
    assert apply(team, "a", finished=["a"]).terms.check == "true"


def test_new_terms_apply_to_all_that_has_not_landed(team):
    tasks = ["waiting", "queued", {"key": "own", "land": "docs"}]
    apply(team, *tasks, land="main", check="true")
    sent = team.leader.send(run="r", summary="Added").thread.thread_id
    hand_in(team, "queued")
    words = said(apply(team, *tasks, land="agents", reviewer="critic"))
    assert "the branch is now agents (it was main)" in words and "reviewer is now critic" in words
    assert "check" not in words
    threads = [team.thread(each) for each in ("waiting", "queued", "own", sent)]
    assert [(each.land, each.step) for each in threads] == [
        *(("agents", "work"), ("agents", "review"), ("docs", "work"), ("agents", "work"))
    ]
    assert {each.reviewer for each in threads} == {"critic"}

    assert apply(team, *tasks).terms.reviewer == "critic"
    apply(team, *tasks, reviewer="")
    assert (team.thread("queued").step, team.thread(sent).reviewer) == ("land", None)


def test_work_that_was_done_on_its_own_branch_lands_once_the_run_does(team):
    apply(team, "a", {"key": "b", "depends_on": ["a"]})
    hand_in(team, "a")
    assert team.thread("b").ready
    apply(team, "a", {"key": "b", "depends_on": ["a"]}, land="main")
    thread = team.thread("a")
    assert (thread.status, thread.step, thread.commit) == ("pending", "land", COMMIT)
    assert not team.thread("b").ready


def test_tasks_that_have_not_started_follow_the_file(team):
    apply(team, "corrected", "ticked", "removed", {"key": "after", "depends_on": ["ticked"]})
    removed = team.thread("removed").thread_id
    corrected = {"key": "corrected", "summary": "Drop the scratch table", "depends_on": ["after"]}
    result = apply(team, corrected, {"key": "after", "depends_on": ["ticked"]}, finished=["ticked"])
    assert all(key in said(result) for key in ("corrected", "ticked", "removed"))
    assert [team.thread(each).status for each in ("ticked", removed)] == ["done", "cancelled"]
    assert team.leader.status(run="r").counts["cancelled"] == 0
    team.a.done(team.a.claim(pool="crew").thread.key)
    brief = team.a.claim(pool="crew")
    assert [each.summary for each in brief.messages if each.kind == "task"] == ["Drop the scratch table"]

    apply(team, corrected, "ticked", "after")
    assert team.thread("ticked").status == "pending"


@pytest.mark.parametrize("ending", ["release", "done", "fail"])
def test_other_words_for_a_task_that_has_started_are_refused(team, ending):
    steps = {"key": "docs", "body": "- [ ] Write it"}
    apply(team, steps)
    getattr(team.a, ending)(team.a.claim("docs").thread.thread_id)
    apply(team, {"key": "docs", "body": "- [x] Write  it\n", "context": "A new introduction"})
    other = {"key": "docs", "summary": "Document the cache"}
    with pytest.raises(InvalidState, match="already started or ended: docs") as refusal:
        apply(team, other, "new")
    assert "inbox reopen" in refusal.value.hint and len(team.leader.list(run="r").threads) <= 1

    if ending == "release":
        team.leader.cancel("docs")
    team.leader.reopen("docs")
    apply(team, other)
    assert team.thread("docs").subject == "Document the cache"


def test_an_edit_by_hand_outlasts_an_unchanged_file(team):
    apply(team, "a")
    team.leader.edit("a", summary="Better words")
    apply(team, "a", "b")
    assert team.thread("a").subject == "Better words"


def test_a_task_that_the_branch_holds_is_left_out(team):
    apply(team, "a")
    digest = team.sql("SELECT digest FROM tasks")[0]["digest"]
    tasks = [{"key": "a", "summary": "Do a"}, {"key": "b", "summary": "Do b", "depends_on": ["a"]}]
    result = Session(team.leader)._plan(
        run="again", tasks=tasks, landed=[f"a {digest}"], terms=Terms(pool="p")
    )
    assert (result.added, result.landed, result.threads[0].ready) == (["b"], 1, True)


def test_another_file_is_another_run(team):
    run_for, subjects = Session(team.leader).run_for, {"a": "Do a"}
    apply(team, "a")
    assert run_for("plan.yaml", ["new", "r"], {}) == "r"
    assert run_for("other/plan.yaml", ["r", "other-r"], subjects) == "other-r"
    team.sent(run="unrecorded", key="a", summary="Do a")
    assert run_for("tasks.md", ["new", "unrecorded"], subjects) == "unrecorded"
    assert run_for("tasks.md", ["unrecorded", "new"], {"a": "Something else"}) == "new"


def test_the_longest_chain_starts_first(team):
    chain = [{"key": "d", "depends_on": ["c"]}, {"key": "e", "depends_on": ["d"]}]
    apply(team, "a", "b", "c", *chain, {"key": "f", "depends_on": ["b"]})
    order = []
    for _ in range(3):
        order.append(team.a.claim(next_task(team)).thread.key)
    assert order == ["c", "b", "a"]


def test_tasks_whose_paths_overlap_keep_the_plans_order(team):
    earlier = {"key": "earlier", "depends_on": ["a"], "paths": "src"}
    later = {"key": "later", "paths": "src/till.py"}
    apply(team, "a", earlier, later, "free", {"key": "last", "depends_on": ["later"]})
    team.a.claim("a")
    assert next_task(team) == "free"
    team.a.done("a")
    head = Session(team.a).wait_for_work(["crew"], False, 0).thread_id
    assert team.a.claim(head, pool="crew").thread.key == "earlier"


@pytest.mark.parametrize(("state", "reason"), [("running", "killed"), ("budget", "stopped")])
def test_a_run_that_nobody_is_running_says_how_to_carry_on(team, clock, state, reason):
    session = Session(team.leader)
    apply(team, "a")
    session.mark_run("r", "running", 60, "inbox run plan.yaml")
    assert team.leader.status().pauses is None
    session.mark_run("r", state, 60)
    clock.advance(61)
    for pauses in (team.leader.status().pauses, team.leader.report(run="r").pauses):
        assert [(each.scope, each.reason, each.remedy) for each in pauses] == [
            ("run", reason, "inbox run plan.yaml")
        ]
    team.leader.cancel("r/a")
    assert team.leader.status().pauses is None

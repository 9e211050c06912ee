"""A thread's way through review and landing."""

import pytest

from inbox import InvalidInput, InvalidState, LeaseConflict, NoMatchingWork, UnreadMessages
from inbox._api.session import Session
from inbox._core import steps, transitions
from inbox._results import Check
from inbox._rules.code.land_queue import in_turn
from inbox._text.answers import answer_text
from support import git, new_repository
from support.upkeep import faults


@pytest.fixture(autouse=True)
def _stays_sound(team):
    yield
    assert faults(team.db) == []


@pytest.fixture
def checkout(tmp_path):
    """A repository on a branch of its own, and a function that commits a file there."""
    folder = new_repository(tmp_path / "shop")
    git(folder, "switch", "-qc", "work")

    def commit(name="till.py"):
        with open(folder / name, "a") as file:
            file.write("one more line\n")
        git(folder, "add", ".")
        git(folder, "commit", "-qm", name)
        return git(folder, "rev-parse", "HEAD")

    commit.folder = str(folder)
    return commit


def handed_in(team, checkout, **options):
    thread = team.held(**options)
    checkout()
    Session(team.a, folder=checkout.folder).done(thread, summary="Till added")
    return thread


def standing(team, thread):
    found = team.thread(thread)
    return found.status, found.step, found.assigned_to or found.pool, found.round


@pytest.mark.parametrize("review", [{}, {"reviewer": "critic"}], ids=["plain", "with a review"])
def test_done_by_hand_cannot_skip_a_check_that_no_lander_will_run(team, checkout, review):
    thread, worker = team.held(check="false", **review), Session(team.a, folder=checkout.folder)
    commit = checkout()
    for kind, verdict, on in (
        ("own", "failed", commit),
        ("own", "passed", "c" * 40),
        ("work", "passed", commit),
    ):
        fields = {"branch": None, "command": "false", "cause": "", "seconds": 1.0}
        check = Check(check_id=f"chk_{kind}_{verdict}", kind=kind, verdict=verdict, commit=on, **fields)
        worker.record_check(check, [thread])
    with pytest.raises(InvalidState, match="has not passed on"):
        worker.done(thread, force=True)
    assert standing(team, thread)[:3] == ("claimed", "work", "worker-a")


def as_lander(team, thread, act):
    return team.nobody._context.write(lambda change: act(change, change.thread(thread)), sender="lander")


def test_work_is_reviewed_and_only_then_done(team, tmp_path):
    (report := tmp_path / "report.md").write_text("All of it")
    thread = team.held(pool="coders", review_pool="reviewers")
    dependent = team.sent(to="worker-b", depends_on=thread)
    team.a.done(thread, summary="Till added", payload=[1], artifact=report)
    assert standing(team, thread) == ("pending", "review", "reviewers", 1)
    assert not team.thread(dependent).ready
    assert [(each.reason, each.agent, each.summary) for each in team.nobody.status().attention] == [
        ("review", "worker-a", "Till added")
    ]
    with pytest.raises(NoMatchingWork):
        team.a.claim(pool="reviewers")
    for refused in (team.a.claim, team.a.approve, team.b.approve):
        with pytest.raises(LeaseConflict):
            refused(thread)
    claim = team.b.claim(pool="reviewers")
    assert (claim.thread.attempts, claim.messages[-1].summary) == (1, "Till added")
    with pytest.raises(InvalidState, match="review step"):
        team.b.done(thread, force=True)
    team.b.approve(thread)
    result = team.leader.wait(thread).threads[0].result
    assert (result.from_agent, result.summary, result.payload_json) == ("worker-a", "Till added", [1])
    assert team.nobody.artifact(result.artifacts[0].artifact_id).content == b"All of it"
    assert standing(team, thread) == ("done", "review", "worker-a", 1)
    assert team.thread(dependent).ready


def test_each_rejection_ends_a_round_and_the_last_fails_the_thread(team):
    thread = team.held(pool="coders", reviewer="worker-b", max_rounds=2)
    team.a.done(thread)
    assert "for your review" in team.b.read().messages[0].summary
    team.b.reject(thread, summary="The sign is wrong")
    assert standing(team, thread) == ("pending", "work", "coders", 2)
    with pytest.raises(NoMatchingWork):
        team.b.claim(pool="coders")  # or nobody could review it
    claim = team.a.claim(pool="coders")
    assert (claim.thread.attempts, claim.messages[-1].summary) == (1, "The sign is wrong")
    team.a.done(thread)
    failed = team.leader.reject(thread, summary="Still wrong", body="See line 3").message
    assert (failed.kind, failed.body, team.thread(thread).status) == ("result", "See line 3", "failed")
    team.leader.reopen(thread)
    assert standing(team, thread) == ("pending", "work", "coders", 1)


def test_a_verdict_is_on_one_commit(team, checkout):
    thread = handed_in(team, checkout, reviewer="worker-b", land="main")
    pinned = team.thread(thread).commit
    with pytest.raises(InvalidState, match=pinned[:12]):
        team.b.approve(thread, commit=checkout())
    approved = team.b.approve(thread, commit=pinned[:7]).thread
    assert (approved.step, approved.commit, approved.approved_by) == ("land", pinned, "worker-b")
    assert (approved.pool, approved.assigned_to) == (None, None)
    for refused in (team.b.claim, team.b.approve, team.a.done):
        with pytest.raises(InvalidState, match="land step"):
            refused(thread)
    as_lander(team, thread, lambda change, row: steps.finish(change, row, "f" * 40))
    assert team.thread(thread).landed_commit == "f" * 40
    assert "landed as ffffffffffff" in answer_text("read", team.leader.read().to_dict())
    again = team.leader.reopen(thread).thread
    assert (again.step, again.commit, again.landed_commit) == ("work", None, None)


def test_an_instruction_returns_it_to_work_and_costs_no_round(team, checkout):
    thread = handed_in(team, checkout, review_pool="reviewers", land="main")
    team.b.claim(thread)
    assert team.leader.broadcast(summary="For workers").threads == []
    team.a.send(thread=thread, summary="A remark of the author's")
    team.leader.send(thread=thread, to="worker-b", summary="Mind the rounding")
    with pytest.raises(UnreadMessages):
        team.b.approve(thread)
    team.b.approve(thread)
    team.leader.send(thread=thread, summary="Also print a receipt")
    assert standing(team, thread) == ("pending", "work", "worker-a", 1)
    assert team.thread(thread).approved_by is None
    assert team.a.claim().messages[-1].summary == "Also print a receipt"


def test_reassign_changes_who_takes_the_current_step(team):
    thread = team.held(reviewer="worker-b")
    with pytest.raises(InvalidInput, match="own work"):
        team.leader.reassign(thread, to="worker-b")
    team.a.done(thread)
    with pytest.raises(InvalidInput, match="own work"):
        team.leader.reassign(thread, to="worker-a")
    assert team.leader.reassign(thread, to="worker-c").thread.reviewer == "worker-c"
    with pytest.raises(LeaseConflict):
        team.b.approve(thread)
    team["worker-c"].reject(thread, summary="No")
    assert standing(team, thread) == ("pending", "work", "worker-a", 2)


def test_only_committed_changes_are_handed_in_for_landing(team, checkout, tmp_path):
    thread, worker = team.held(land="main", paths="till.py"), Session(team.a, folder=checkout.folder)

    def refusal(inbox=worker, **options):
        with pytest.raises(InvalidState) as caught:
            inbox.done(thread, **options)
        return caught.value.details["reason"]

    assert refusal() == refusal(Session(team.a, folder=str(tmp_path))) == "no_changes"
    (tmp_path / "shop" / "stray.txt").write_text("x\n")
    assert refusal() == refusal(no_changes=True) == "uncommitted"
    checkout()
    assert refusal(no_changes=True) == "has_changes"
    changes = worker.done(thread).message.changes
    assert (changes.files, changes.added, changes.outside_paths) == (2, 2, ["stray.txt"])


def test_with_no_changes_there_is_nothing_to_land(team, checkout):
    done = Session(team.a, folder=checkout.folder).done(team.held(land="main"), no_changes=True)
    assert (done.thread.status, done.thread.landed_commit, done.message.kind) == ("done", None, "result")


def test_nothing_steers_a_thread_past_the_point_of_no_return(team, checkout, clock):
    thread = handed_in(team, checkout, land="main", max_attempts=1)

    def commit_to_it(change, row):
        transitions.lease(change, row, 1_000_000, "Landing")
        row.landing_base, row.landing_tip = "a" * 40, "b" * 40

    as_lander(team, thread, commit_to_it)
    clock.advance(2)
    assert (standing(team, thread), team.thread(thread).attempts) == (("pending", "land", None, 1), 0)
    for steer in (team.leader.cancel, team.leader.reply):
        with pytest.raises(InvalidState, match="being put on main"):
            steer(thread, summary="Stop")


def test_a_dismissal_waits_for_whatever_can_still_reach_the_queue(team):
    thread = team.held(pool="coders", review_pool="reviewers")
    team.leader.dismiss(pool="coders,reviewers")

    def reason(pool):
        with pytest.raises(NoMatchingWork) as caught:
            team["idle"].claim(pool=pool)
        return caught.value.details["reason"]

    assert reason("reviewers") == "empty"
    team.a.done(thread)
    assert reason("coders") == "empty"
    coder = team.waiting(team.a.claim, pool="coders")
    team.leader.approve(thread)
    assert coder.exception().details["reason"] == reason("reviewers") == "dismissed"


def test_wait_stops_for_the_callers_own_review(team):
    thread = team.held(reviewer="leader")
    waiting = team.waiting(team.leader.wait, thread)
    team.a.done(thread)
    assert waiting.exception().details["reason"] == "review"


def test_threads_that_come_back_over_the_same_file_take_turns(team, checkout):
    first, second = (handed_in(team, checkout, pool="coders", land="main") for _ in range(2))
    for thread in (first, second):
        as_lander(
            team,
            thread,
            lambda change, row: steps.send_back(change, row, "conflict", steps.note("No"), ["CHANGES.md"]),
        )
    assert team.a.claim(pool="coders").thread.thread_id == first
    Session(team.a, folder=checkout.folder).done(first)
    assert team.thread(second).not_ready == "paths"
    as_lander(team, first, lambda change, row: steps.finish(change, row, "f" * 40))
    assert team.b.claim(pool="coders").thread.thread_id == second


def test_wait_stops_for_a_review_that_holds_up_what_it_waits_for(team):
    thread = team.held(reviewer="leader", paths="src")
    dependent, overlapping, unrelated = team.sent(depends_on=thread), team.sent(paths="src"), team.sent()
    team.a.done(thread)
    assert team.leader.read().messages and team.leader.status().next == f"inbox claim --thread {thread}"
    for awaited, reason in ((dependent, "review"), (overlapping, "review"), (unrelated, "timeout")):
        with pytest.raises(NoMatchingWork) as caught:
            team.leader.wait(awaited, timeout_seconds=0)
        assert caught.value.details["reason"] == reason


@pytest.mark.parametrize("steer", ["send", "reject"])
@pytest.mark.parametrize("claims", [True, False])
def test_a_named_reviewer_does_not_approve_newer_work_unawares(team, steer, claims):
    thread = team.held(reviewer="worker-b")
    team.a.done(thread)
    team.b.claim() if claims else team.b.read()
    getattr(team.leader, steer)(thread=thread, summary="Also print a receipt")
    team.a.done(team.a.claim().thread.thread_id)
    with pytest.raises(UnreadMessages):
        team.b.approve(thread)
    assert team.b.approve(thread).thread.status == "done"


def test_a_new_leader_is_called_once_for_each_review_that_it_takes_over(team):
    seen, unseen = team.held(reviewer="leader"), team.held(reviewer="leader")
    team.a.done(seen)
    team.leader.read()
    team.a.done(unseen)
    team["heir"].adopt(from_leader="leader")
    calls = [each.thread_id for each in team["heir"].read().messages if each.kind == "control"]
    assert calls == [unseen, seen]


def test_work_that_comes_back_says_why_first_and_to_claim_it(team):
    thread = team.held(reviewer="worker-b")
    assert " handed in, " in answer_text("done", team.a.done(thread).to_dict())
    assert "to review it, claim it first" in answer_text("read", team.b.read().to_dict())
    rejected = team.b.reject(thread, summary="The sign is wrong")
    assert " rejected and sent back, " in answer_text("reject", rejected.to_dict())
    assert "to work on it, claim it first" in answer_text("read", team.a.read().to_dict())
    team.leader.reassign(thread, to="worker-c")
    brief = answer_text("claim", team["worker-c"].claim().to_dict())
    assert "The sign is wrong" in brief.partition("\nearlier:\n")[0]
    assert "sent back by worker-b" in brief
    assert "should stop" not in brief and "for your review" not in brief


def test_a_landing_that_was_begun_is_settled_though_a_dependency_is_reopened(team, checkout, clock):
    team.a.done(needed := team.held())
    thread = handed_in(team, checkout, land="main", depends_on=needed)

    def commit_to_it(change, row):
        transitions.lease(change, row, 1_000_000, "Landing")
        row.landing_base, row.landing_tip = "a" * 40, "b" * 40

    as_lander(team, thread, commit_to_it)
    team.leader.reopen(needed)
    clock.advance(2)
    assert [each.thread_id for each in team.nobody._context.read(lambda view: in_turn(view, "main"))] == [
        thread
    ]


def test_a_call_to_review_comes_first_and_once_however_much_is_before_it(team):
    thread = team.held(reviewer="leader")
    for step in range(6):
        team.a.update(thread, status="in_progress", summary=f"Step {step}")
    team.a.done(thread)
    assert [each.kind for each in team.leader.read(limit=3).messages] == ["progress", "progress", "control"]
    assert faults(team.db) == []
    assert [each.kind for each in team.leader.read().messages] == ["progress"] * 5


def test_status_asks_for_a_lander_when_nothing_takes_the_work(team, checkout, clock):
    handed_in(team, checkout, land="main")
    team.leader.read()
    assert team.leader.status().next == "inbox read --wait"
    clock.advance(11)
    assert team.leader.status().next == 'inbox land --branch main --check "..."'

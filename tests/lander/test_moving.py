"""The branch moves only forward, beside a person, another lander or a remote."""

import pytest

from inbox import InvalidState
from inbox._api.session import Session
from inbox._crew.land.branch import Branch
from support import eventually, git
from support.landing import commit

WAITS = ("pending", "land", 1)


@pytest.mark.parametrize("change", ["a", "left"])
def test_a_commit_during_the_check_means_checking_again(shop, change):
    thread = shop.hand_in(change)
    lander = shop.at_gate()
    theirs = commit(shop.root, {"right": ""})
    shop.gate.open()
    shop.counts(lander)
    if change == "a":
        assert git(shop.root, "rev-parse", "main^") == theirs and shop.standing(thread) == ("done", "land", 1)
    else:
        assert shop.tip() == theirs


def test_a_failure_on_a_tip_that_has_since_moved_blames_nobody(shop):
    commit(shop.root, {"right": ""})
    thread = shop.hand_in("left")
    lander = shop.at_gate()
    commit(shop.root, {"right": None})
    shop.gate.open()
    assert shop.counts(lander)["sent_back"] == 0 and shop.landed() == [thread]


def test_a_persons_edits_stay(shop):
    shop.hand_in({"log": "two\n", "a": ""})
    for name in ("notes", "staged", "untracked"):
        (shop.root / name).write_text("mine\n")
    git(shop.root, "add", "staged")
    before = git(shop.root, "status", "--porcelain")
    shop.land()
    assert (shop.root / "log").read_text() == "two\n" and (shop.root / "notes").read_text() == "mine\n"
    assert git(shop.root, "status", "--porcelain") == before


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [("log", "log"), ("new", "new"), (".env", ".env"), (".env", ".env/inner"), (".env/inner", ".env")],
)
def test_edits_in_the_way_are_waited_for(shop, mine, theirs):
    held_up, other = shop.hand_in(theirs), shop.hand_in("a")
    (shop.root / mine).parent.mkdir(exist_ok=True)
    (shop.root / mine).write_text("mine\n")
    shop.lander()
    eventually(shop.pauses)
    assert (shop.pauses(), shop.landed(), shop.standing(held_up)) == (["edits_in_the_way"], [other], WAITS)
    assert (shop.root / mine).read_text() == "mine\n" and mine.split("/")[0] in shop.notices()[0]
    if mine == "log":
        git(shop.root, "checkout", "log")
    else:
        (shop.root / mine.split("/")[0]).rename(shop.folder / "aside")
    shop.until_done(held_up)
    assert len(shop.notices()) == 1


def test_an_edit_made_during_the_check_is_kept(shop):
    thread = shop.hand_in({"log": "two\n"})
    lander = shop.at_gate()
    (shop.root / "log").write_text("mine\n")
    shop.gate.open()
    assert shop.counts(lander)["waiting"] == 1
    assert (shop.tip(), (shop.root / "log").read_text()) == (shop.start, "mine\n")
    assert [each.reason for each in shop.team.nobody.status().pauses] == ["edits_in_the_way"]
    shop.team.leader.cancel(thread)
    assert not shop.team.nobody.status().pauses


def test_a_branch_that_is_not_checked_out_moves_alone(shop):
    git(shop.root, "switch", "-qc", "mine")
    shop.hand_in("a")
    shop.land()
    assert shop.files() == {"a"} and not (shop.root / "a").exists()


def test_a_git_failure_spends_no_round_and_is_told_once(shop):
    thread = shop.hand_in("a")
    (lock := shop.root / ".git/refs/heads/main.lock").touch()
    for _ in range(2):
        shop.land()
    assert (shop.standing(thread), shop.pauses(), len(shop.notices())) == (WAITS, ["git_failed"], 1)
    assert not (shop.root / "a").exists()
    lock.unlink()
    shop.land()
    assert shop.landed() == [thread] and shop.pauses() == []


def test_past_the_point_of_no_return_a_thread_cannot_be_steered(any_shop, monkeypatch):
    shop, move, refused = any_shop, Branch.move, []
    thread, leader = shop.hand_in("a"), any_shop.team.leader

    def steer_then_move(branch, tip):
        for steer in (
            lambda: leader.cancel(thread),
            lambda: leader.reply(thread, kind="control", summary="Wait"),
            lambda: leader.reassign(thread, to="worker-b"),
        ):
            with pytest.raises(InvalidState):
                steer()
            refused.append(shop.team.thread(thread).status)
        move(branch, tip)

    monkeypatch.setattr(Branch, "move", steer_then_move)
    shop.land()
    assert refused == ["in_progress"] * 3 and shop.landed() == [thread]


def test_a_stopped_lander_puts_its_batch_back(shop):
    thread = shop.hand_in("a")
    lander = shop.at_gate()
    lander.stop()
    assert shop.counts(lander)["waiting"] == 1
    assert (shop.standing(thread), shop.tip()) == (WAITS, shop.start)


def test_a_refused_push_lands_nothing_until_it_is_accepted(shop):
    origin, thread = shop.add_remote(), shop.hand_in("a")
    (hook := origin / "hooks/pre-receive").write_text("#!/bin/sh\necho main is protected; exit 1\n")
    hook.chmod(0o755)
    assert shop.land(push="origin")["waiting"] == 1
    assert (shop.standing(thread), shop.tip(), shop.pauses()) == (WAITS, shop.start, ["push_refused"])
    lander = shop.lander(push="origin")
    eventually(lambda: sum("is protected" in each for each in shop.said) == 2)
    hook.unlink()
    shop.until_done(thread)
    lander.stop()
    assert shop.counts(lander)["checks"] == 1
    assert shop.landed(origin) == shop.landed() == [thread]
    assert len(shop.notices()) == 1 and "main is protected" in shop.notices()[0]


def test_commits_come_from_other_machines_and_their_pushes_are_kept(shop):
    origin, far = shop.add_remote(), shop.folder / "far"
    git(shop.folder, "clone", "-q", origin, far)
    thread = shop.team.held(land="main")
    git(far, "switch", "-qc", f"inbox/{thread}")
    commit(far, {"a": ""})
    Session(shop.team.a, folder=str(far)).done(thread)
    shop.land(push="origin")
    assert (shop.standing(thread), shop.pauses()) == (WAITS, ["missing_commit"])

    git(far, "push", "-q", "origin", "HEAD")
    lander = shop.at_gate(push="origin")
    git(far, "switch", "-q", "main")
    commit(far, {"theirs": ""})
    git(far, "push", "-q")
    shop.gate.open()
    assert shop.counts(lander)["checks"] == 2
    assert shop.files(origin) == shop.files() == {"a", "theirs"} and (shop.root / "theirs").exists()


@pytest.mark.parametrize("meanwhile", ["nothing", "landed", "cancelled", "steered"])
def test_a_push_that_comes_late_from_another_clone_lands_once_and_is_told(
    shop, clock, monkeypatch, meanwhile
):
    move, leader = Branch.move, shop.team.leader
    origin, thread = shop.add_remote(), shop.hand_in("a")
    git(shop.bench, "push", "-q", "origin", f"HEAD:refs/heads/inbox/{thread}")
    git(shop.folder, "clone", "-q", origin, "far")

    def freeze_then_move(branch, tip):
        monkeypatch.setattr(Branch, "move", move)
        clock.advance(3601)
        # With a failing check, it calls the move off.
        shop.land(
            "true" if meanwhile == "landed" else "false", push="origin", folder=str(shop.folder / "far")
        )
        if meanwhile == "cancelled":
            leader.cancel(thread)
        elif meanwhile == "steered":
            leader.reply(thread, kind="control", summary="Wait")
        move(branch, tip)

    monkeypatch.setattr(Branch, "move", freeze_then_move)
    shop.land(push="origin", lease_seconds=3600)
    assert shop.landed(origin) == [thread]
    merge, status = git(origin, "rev-parse", "main"), shop.team.thread(thread).status
    told = [each for each in shop.notices() if f"Landed on main as {merge[:12]}" in each]
    expected = {"cancelled": ("cancelled", 1), "steered": ("pending", 1)}.get(meanwhile, ("done", 0))
    assert (status, len(told)) == expected

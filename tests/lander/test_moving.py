"""The branch moves only forward, beside a person, another lander or a remote."""

import pytest

from inbox import InvalidState
from inbox._api.session import Session
from inbox._crew.land.targets import PushRefused
from inbox._crew.land.targets.local import LocalBranch
from inbox._crew.land.targets.remote import RemoteBranch
from support import PATIENCE, eventually, git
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
    [("log", "log"), ("new", "new"), ("local", "local"), ("local", "local/inner"), ("local/inner", "local")],
)
def test_edits_in_the_way_are_waited_for(shop, mine, theirs):
    held_up, other = shop.hand_in(theirs), shop.hand_in("a")
    (shop.root / mine).parent.mkdir(exist_ok=True)
    (shop.root / mine).write_text("mine\n")
    shop.lander(None)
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
    shop, move, refused = any_shop, LocalBranch.move, []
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

    monkeypatch.setattr(LocalBranch, "move", steer_then_move)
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


@pytest.mark.parametrize("meanwhile", ["landed", "called off", "cancelled"])
def test_a_push_that_comes_late_from_another_clone_is_refused(shop, clock, monkeypatch, meanwhile):
    move, origin, thread = RemoteBranch.move, shop.add_remote(), shop.hand_in("a")
    git(shop.bench, "push", "-q", "origin", f"HEAD:refs/heads/inbox/{thread}")
    git(shop.folder, "clone", "-q", "--no-local", origin, "far")
    far = {"push": "origin", "folder": str(shop.folder / "far")}

    def freeze_then_move(branch, tip):
        monkeypatch.setattr(RemoteBranch, "move", move)
        clock.advance(3601)
        shop.land("true" if meanwhile == "landed" else "false", **far)
        if meanwhile == "cancelled":
            shop.team.leader.cancel(thread)
        with pytest.raises(PushRefused):
            move(branch, tip)
        late.append(shop.landed(origin))

    late = []
    monkeypatch.setattr(RemoteBranch, "move", freeze_then_move)
    shop.land(push="origin", lease_seconds=3600)
    assert late == [[thread] if meanwhile == "landed" else []]
    shop.land(**far)
    assert shop.landed(origin) == ([] if meanwhile == "cancelled" else [thread])
    assert git(origin, "for-each-ref", "refs/inbox") == ""


def test_no_commit_of_the_users_is_published(shop):
    origin = shop.add_remote()
    private = commit(shop.root, {"private": ""})
    thread = shop.hand_in("a")
    shop.land(push="origin")
    assert (shop.landed(origin), shop.files(origin), shop.tip()) == ([thread], {"a"}, private)
    git(shop.root, "branch", "next")
    shop.hand_in("b", land="next")
    assert (
        shop.land(push="origin", branch="next")["waiting"] == 1
        and "git push origin next" in shop.notices()[0]
    )
    assert private not in git(origin, "cat-file", "--batch-all-objects", "--batch-check")


@pytest.mark.parametrize("conflicts", [False, True])
@pytest.mark.parametrize("is_private_newer", [False, True])
def test_work_that_has_merged_the_remote_publishes_nothing_of_the_users(
    shop, monkeypatch, conflicts, is_private_newer
):
    origin = shop.add_remote()
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2040-01-02T00:00:00Z")
    theirs = commit(shop.bench, {"log": "theirs\n"})
    git(shop.bench, "push", "-q", "origin", "HEAD:main")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"2040-01-0{3 if is_private_newer else 1}T00:00:00Z")
    commit(shop.root, {"private": "", **({"log": "mine\n"} if conflicts else {})})
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2040-01-04T00:00:00Z")
    git(shop.bench, "checkout", "-q", "--detach", "main")
    git(shop.bench, "merge", "-q", "--no-edit", "-Xtheirs", theirs)
    thread = shop.hand_in("a", on="HEAD")
    shop.land(push="origin")
    assert (shop.landed(origin), shop.files(origin)) == (([], set()) if conflicts else ([thread], {"a"}))
    assert ("Cherry-pick" in shop.last_message(thread).body) == conflicts


@pytest.mark.parametrize("leaves", [False, True])
def test_a_switch_of_branches_just_before_the_move_keeps_the_checkout_whole(shop, monkeypatch, leaves):
    thread, moving = shop.hand_in("a"), LocalBranch._moving
    git(shop.root, "branch", "mine")
    git(shop.root, "switch", "-q", "main" if leaves else "mine")

    def after_a_switch(self):
        git(shop.root, "switch", "-q", "mine" if leaves else "main")
        return moving(self)

    monkeypatch.setattr(LocalBranch, "_moving", after_a_switch)
    shop.land()
    assert shop.landed() == [thread] and git(shop.root, "status", "--porcelain") == ""


def test_collecting_garbage_does_not_wedge_the_lander(shop):
    thread = shop.hand_in({"log": "two\n"})
    (shop.root / "log").write_text("mine\n")
    shop.lander(shop.gate.check)
    eventually(shop.pauses)
    git(shop.root, "gc", "-q", "--prune=now")
    git(shop.root, "checkout", "log")
    shop.gate.reached()
    git(shop.root, "gc", "-q", "--prune=now")
    shop.gate.open()
    shop.until_done(thread)


def test_a_checkout_that_cannot_be_written_stays_whole(shop):
    thread = shop.hand_in({"a/new": "1\n", "log": "two\n", "notes": None, "z": "fails\n"})
    (shop.root / ".git/info").mkdir(exist_ok=True)
    (shop.root / ".git/info/attributes").write_text("z filter=full\n")
    for key, value in (("smudge", "false"), ("clean", "cat"), ("required", "true")):
        git(shop.root, "config", f"filter.full.{key}", value)
    shop.land(None)
    assert (shop.tip(), shop.pauses(), git(shop.root, "status", "--porcelain")) == (
        shop.start,
        ["git_failed"],
        "",
    )
    git(shop.root, "config", "filter.full.smudge", "cat")
    shop.land(None)
    assert shop.landed() == [thread] and git(shop.root, "status", "--porcelain") == ""


def test_after_a_power_cut_in_mid_move_the_next_lander_carries_on(shop, cli, clock):
    thread, admin = shop.hand_in({"a": "one\ntwo\n", "log": "two\n"}), shop.root / ".git"
    (shop.root / "notes").write_text("mine\n")
    (hook := admin / "hooks/reference-transaction").write_text(
        "#!/bin/sh\ngrep -q ' refs/heads/main' && test $1 = prepared || exit 0\n"
        "kill -9 $(ps -o ppid= -p $PPID) $PPID\n"
    )
    hook.chmod(0o755)
    assert cli.start("land", "--branch", "main", "--no-check", "--until-idle").wait(PATIENCE) == -9
    hook.unlink()
    assert (admin / "refs/heads/main.lock").exists()
    (admin / "index.lock").touch()
    (admin / "inbox-moving").touch()
    (shop.root / "a").write_text("on")
    (shop.root / "log").unlink()
    clock.advance(3600)
    shop.land()
    assert shop.landed() == [thread] and not list(admin.rglob("*.lock"))
    assert git(shop.root, "status", "--porcelain") == "M notes"


def test_what_a_person_does_after_a_push_was_cut_short_is_not_taken_for_half_a_move(shop, monkeypatch):
    origin, thread = shop.add_remote(), shop.hand_in({"log": "one\ntwo\n", "notes": "two\n"})

    def refuse(self, tip):
        raise PushRefused("no answer")

    with monkeypatch.context() as patch:
        patch.setattr(RemoteBranch, "withdraw", refuse)
        assert shop.land(push="origin")["waiting"] == 1
    (shop.root / "log").write_text("")
    (shop.root / "notes").unlink()
    shop.land(push="origin")
    assert (shop.landed(origin), shop.standing(thread)[0]) == ([thread], "done")
    assert git(shop.root, "status", "--porcelain").split() == ["M", "log", "D", "notes"]


def test_the_pre_push_hook_judges_in_a_clone_and_never_in_the_checkout(shop):
    origin, refused, fine = shop.add_remote(), shop.hand_in("secret"), shop.hand_in("a")
    (hook := shop.root / ".git/hooks/pre-push").write_text(
        "#!/bin/sh\ntouch ran; read _ new _ old\n"
        'if git diff --name-only $old $new | grep secret; then echo "not to $1"; exit 1; fi\n'
    )
    hook.chmod(0o755)
    shop.land(push="origin")
    assert shop.landed(origin) == [fine] and "not to origin" in shop.last_message(refused).body
    assert not (shop.root / "ran").exists()


def test_files_in_git_lfs_reach_the_remote(shop):
    origin = shop.add_remote()
    git(shop.root, "lfs", "install", "--local")
    git(shop.root, "config", "lfs.url", origin.as_uri())
    thread = shop.hand_in({".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large"})
    shop.land(push="origin")
    assert shop.landed(origin) == [thread]
    assert [each.read_text() for each in origin.glob("lfs/objects/*/*/*")] == ["large"]

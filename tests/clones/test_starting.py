"""An attempt starts from all the earlier work, whoever did it, on the newest tip."""

import pytest

from inbox._clones.clone import CloneFailed
from inbox._git.remote import Remote
from inbox._git.repository import Repository
from support import git
from support.landing import commit


def handed_in(desk, script):
    with desk.hold() as clone:
        desk.sh(clone, script)
        work = clone.bring_home("Work")
        plain = git(desk.root, "commit-tree", "-p", work.base, "-m", "Plain", f"{work.commit}^{{tree}}")
        clone.handed_in(plain)
    assert git(desk.root, "rev-parse", desk.branch) == plain
    return {"resume": plain, "base": work.base}


def on_side(desk, files):
    git(desk.root, "checkout", "-q", "--detach")
    made = commit(desk.root, files)
    git(desk.root, "checkout", "-q", "main")
    return made


def test_a_killed_attempt_is_continued_without_its_half_made_set_up(each_desk):
    desk = each_desk
    with desk.hold() as clone:
        assert not clone.has_earlier_work and git(desk.root, "rev-parse", desk.branch) == clone.base
        desk.sh(clone, "echo open > sign")
    with desk.hold() as clone:
        assert clone.has_earlier_work
        (unfinished := clone.setting_up()).__enter__()
        desk.sh(clone, "echo half > lock; echo mirror > till")
    tip = commit(desk.root, {"theirs": "theirs\n"})
    work = desk.attempt("test -e theirs; git rev-parse main")
    assert desk.changed(work) == ["M", "sign"] and work.base == tip == desk.said
    with pytest.raises(CloneFailed, match="another runner"):
        unfinished.__exit__(None, None, None)


def test_the_set_up_holds_until_the_files_change_under_it(desk):
    desk.attempt("echo open > sign", "true")
    desk.attempt("true")
    is_prepared = desk.clone.is_prepared
    commit(desk.root, {"theirs": "theirs\n"})
    desk.attempt("true")
    assert not desk.clone.is_prepared and is_prepared


def test_a_commit_that_was_amended_away_stays_away(desk):
    old = commit(desk.root, {"secret": "made-up\n", "notes": "notes\n"})
    start = handed_in(desk, "echo open > sign")
    git(desk.root, "rm", "-q", "secret")
    git(desk.root, "commit", "-q", "--amend", "-m", "Notes")
    for _ in range(2):
        work = desk.attempt("test ! -e secret; echo more > more", **start)
        assert desk.changed(work) == ["A", "more", "M", "sign"]
    assert old not in git(desk.root, "rev-list", work.commit)


def test_every_conflict_shows_in_the_tree(desk):
    commit(desk.root, {"image": "base\0"})
    start = handed_in(desk, "echo open > sign; printf 'ours\\0' > image; rm till")
    commit(desk.root, {"sign": "sold\n", "image": "theirs\0", "till": "edited\n"})
    for _ in range(2):
        work = desk.attempt("grep -c '^<<<<<<<' sign; ls *.inbox-conflict", **start)
        assert desk.said.split() == ["1", "image.inbox-conflict", "till.inbox-conflict"]
        assert "image, sign, till" in desk.clone.notes[-1]
    work = desk.attempt("rm *.inbox-conflict; echo both > sign", **start)
    assert desk.changed(work) == ["M", "sign"]
    desk.attempt("true", **start)
    assert desk.clone.notes == []


def test_a_person_takes_a_task_over_and_hands_it_back(desk):
    start = handed_in(desk, "echo open > sign")
    git(desk.root, "checkout", "-q", desk.branch)
    theirs = commit(desk.root, {"first": ""})
    work = desk.attempt("test -e first; echo more > more", **start)
    assert git(desk.root, "rev-parse", "HEAD") == theirs and not git(desk.root, "status", "--short")
    assert git(desk.root, "rev-parse", desk.clone.branch) == work.commit
    commit(desk.root, {"second": ""})
    git(desk.root, "checkout", "-q", "main")
    work = desk.attempt("true", **start)
    assert desk.changed(work) == ["A", "first", "A", "more", "A", "second", "M", "sign"]
    assert git(desk.root, "branch", "--list", "inbox/*") == desk.branch


def test_a_person_may_rebase_the_branch(desk):
    start = handed_in(desk, "echo open > sign")
    commit(desk.root, {"till": "once\n"})
    git(desk.root, "rebase", "-q", "main", desk.branch)
    git(desk.root, "checkout", "-q", "main")
    commit(desk.root, {"till": "twice\n"})
    work = desk.attempt("true", **start)
    assert desk.changed(work) == ["M", "sign"] and not list(desk.root.glob("*conflict"))


@pytest.mark.parametrize("is_swept", [False, True])
def test_a_reopened_thread_starts_afresh(desk, is_swept):
    start = handed_in(desk, "echo open > sign")
    commit(desk.root, {"sign": "open\n"}, f"Open\n\nInbox-Thread: {desk.thread}")
    tip = commit(desk.root, {"sign": "sold\n"})
    if is_swept:
        desk.sweep(start["resume"])
    assert desk.attempt("true").commit == tip
    desk.attempt("echo again > sign")
    commit(desk.root, {"theirs": ""})
    assert desk.show(desk.attempt("true"), "sign") == "again"


def test_dependencies_are_in_the_base_and_their_conflicts_are_not(desk):
    needs = {
        "thr_a": on_side(desk, {"a": "", "sign": "a\n"}),
        "thr_b": on_side(desk, {"b": "", "sign": "b\n"}),
        "thr_c": "1" * 40,
    }
    work = desk.attempt("ls a b", land=None, dependencies=needs)
    assert desk.changed(work) == ["M", "sign"] and "<<<<<<<" in desk.show(work, "sign")
    assert "<<<" not in git(desk.root, "show", f"{work.base}:sign") and "thr_c" in desk.clone.warnings[0]
    desk.attempt("echo both > sign", land=None, dependencies=needs)
    again = desk.attempt("true", land=None, dependencies=needs)
    assert again.base == work.base and desk.show(again, "sign") == "both"


def test_with_a_remote_work_starts_from_there_and_from_what_others_handed_in(desk):
    start = handed_in(desk, "echo open > sign")
    git(
        desk.root,
        "clone",
        "-q",
        "--no-local",
        "--single-branch",
        desk.root,
        other := desk.root.with_name("other"),
    )
    desk.root, desk.options = other, {"remote": Remote(Repository(other), "origin")}
    commit(other, {"private": ""})
    work = desk.attempt("test ! -e private", **start)
    assert work.commit == start["resume"] and work.base == start["base"]
    git(other, "branch", "unpublished")
    with pytest.raises(CloneFailed, match="would publish your commits"):
        desk.attempt("true", land="unpublished")


def test_a_clone_outlasts_a_move_of_the_repository(desk):
    with desk.hold() as clone:
        desk.sh(clone, "echo open > sign")
    desk.root = desk.root.rename(desk.root.with_name("renamed"))
    assert desk.changed(desk.attempt("git log --oneline")) == ["M", "sign"]


def test_a_hand_in_that_was_never_recorded_is_still_the_newest_work(desk):
    start = handed_in(desk, "echo open > sign")
    with desk.hold(**start) as clone:
        desk.sh(clone, "echo more > more")
        work = clone.bring_home("Work")
        clone.handed_in(
            git(desk.root, "commit-tree", "-p", work.base, "-m", "Two", f"{work.commit}^{{tree}}")
        )
    assert desk.changed(desk.attempt("true", **start)) == ["A", "more", "M", "sign"]

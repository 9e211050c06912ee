"""The working files are the truth, and only the work among them comes home."""

import re
import subprocess
import sys

import pytest

from inbox._clones import clones
from inbox._clones.clone import CloneFailed
from inbox._clones.clones import Closed
from inbox._exec.sandbox import Reach
from inbox._git.kept import kept_worktrees, remove_worktrees
from support import git
from support.landing import commit

WORK = "echo open > sign; echo new > 'a new'; rm till"
CONFLICT = "; ".join(f"git checkout -q {x}; echo {x} > sign; git commit -qam Sign" for x in ("-b side", "-"))
CARELESS = {
    "stale lock": f"{WORK}; touch .git/index.lock",
    "no .git": f"{WORK}; rm -rf .git",
    "garbled": f"{WORK}; for each in index HEAD config; do echo nonsense > .git/$each; done",
    "detached": f"git checkout -q --detach; {WORK}; git add -A; git commit -qm Work",
    "other branch": f"git checkout -q main; {WORK}; git commit -qam Work",
    "amended base": f"{WORK}; git commit -qa --amend -m Work",
    "assume-unchanged": f"git update-index --assume-unchanged sign; {WORK}",
    "own settings": f"{WORK}; echo '*' > .git/info/exclude; git config core.worktree /",
    "merging": f"{CONFLICT}; ! git merge side; {WORK}",
}


@pytest.mark.parametrize("way", CARELESS)
def test_the_work_comes_home_and_the_clone_works_again(desk, way):
    work = desk.attempt(CARELESS[way])
    assert desk.changed(work) == ["A", "a", "new", "M", "sign", "D", "till"] and not work.problems
    again = desk.attempt("git status --short; git branch --show-current; git commit -q --allow-empty -m More")
    assert desk.said == desk.branch and again == work


def test_an_unfinished_rebase_goes_back_with_its_commits(desk):
    work = desk.attempt(f"{CONFLICT}; echo c > later; git add .; git commit -qm C; ! git rebase side")
    assert "rebase" in work.problems[0]
    assert not desk.attempt("git show $(git branch --list earlier/* | xargs):later").problems
    assert desk.said == "c"


@pytest.mark.parametrize("first", ["true", "GIT_COMMITTER_NAME=Other git rebase -q --root --force-rebase"])
def test_a_head_from_before_the_base_undoes_nobody(desk, first):
    commit(desk.root, {"theirs": "theirs\n"})
    work = desk.attempt(f"{first}; git reset -q --hard HEAD~; echo open > sign; git commit -qam Open")
    assert desk.changed(work) == ["M", "sign"] and "undo others" in work.problems[0]
    assert not desk.attempt("test -e theirs").problems


def test_what_git_was_told_about_ignored_and_absent_files_counts(desk):
    commit(desk.root, {"old.log": "old\n", "deep/file": "deep\n"})
    work = desk.attempt(
        "git sparse-checkout set; git rm -q --cached old.log\n"
        "mkdir build; echo x > build/a; git add -f --sparse build"
    )
    assert desk.changed(work) == ["A", "build/a", "D", "old.log"]


def test_files_and_folders_may_change_places(desk):
    commit(desk.root, {"deep/file": "deep\n"})
    work = desk.attempt("rm sign; mkdir sign; echo x > sign/a; mv deep moved; ln -s moved deep")
    assert desk.changed(work) == [
        "A",
        "deep",
        "D",
        "deep/file",
        "A",
        "moved/file",
        "D",
        "sign",
        "A",
        "sign/a",
    ]


def test_left_overs_stay_out_and_are_named(each_desk):
    work = each_desk.attempt(
        "mkdir -p node_modules/a __pycache__ env/lib\n"
        "touch __pycache__/c node_modules/a/b env/pyvenv.cfg env/lib/d\n"
        "echo A=1 > .env; git add .env; ln -s /etc/hosts hosts; truncate -s 60M huge; echo open > sign"
    )
    assert each_desk.changed(work) == ["M", "sign"]
    assert set(work.left_out) == {"node_modules/", "env/", ".env", "hosts", "huge"}


def test_a_left_over_that_was_committed_is_for_the_gate_to_judge(desk):
    assert desk.changed(desk.attempt("echo A=1 > .env; git add .; git commit -qm Add")) == ["A", ".env"]


def test_what_was_copied_or_set_up_never_comes_home(each_desk):
    desk = each_desk
    (desk.root / "local").write_text("made-up\n")
    desk.options = {"copy": ["local"]}
    prepare = "echo v1 > lock; mkdir -p build node_modules; echo x | tee build/x node_modules/y"
    prepare += "; sed -i 1s/.*/mirror/ till"
    for script in ("sed -i '$s/.*/last/' till; git add -Af; git commit -qm All", "grep -q mirror till"):
        work = desk.attempt(script, prepare)
        assert desk.changed(work) == ["M", "till"] and not work.left_out
        assert desk.show(work, "till") == desk.lines.replace("line 19\n", "last")
    assert "mirror" not in git(desk.root, "log", "-p", "--all")
    assert desk.sweep() == []


@pytest.mark.parametrize("path", ["lock", "sign", "local"])
def test_an_edit_that_cannot_be_told_from_the_set_up_is_named_and_kept(desk, path):
    (desk.root / "local").write_text("made-up\n")
    desk.options = {"copy": ["local"]}
    work = desk.attempt(f"echo precious >> {path}", "echo v1 > lock; echo mirror > sign")
    assert desk.changed(work) == [] and list(work.left_out) == [path]
    commit(desk.root, {"lock": "theirs\n"})
    desk.attempt("true")
    assert [each.holds for each in desk.sweep()] == ["ignored"]
    assert any("precious" in each.read_text() for each in desk.clone.place.root.parent.rglob(path))


@pytest.mark.parametrize(
    ("script", "holds"),
    [
        (
            "mkdir -p build/__pycache__ .pytest_cache node_modules; touch build/__pycache__/a node_modules/b",
            None,
        ),
        ("git checkout -qb side; echo open > sign; git commit -qam Open", None),
        ("echo notes > my.log", "ignored"),
        ("echo A=1 > .env", "ignored"),
        ("echo open > sign; git stash", "commits"),
        ("echo open > sign; git stash; echo notes > my.log", "commits"),
        ("git checkout -qb side; git commit -q --allow-empty -m Side; git checkout -q -", "commits"),
    ],
)
def test_only_what_is_nowhere_else_keeps_a_clone_and_prune_takes_no_commit(desk, script, holds):
    desk.attempt(script)
    desk.attempt("true")
    assert desk.clones.sweep(lambda asked: {}) == [] and desk.clone.place.root.exists()
    assert [each.holds for each in desk.sweep()] == [holds] * bool(holds) and desk.sweep() == []
    assert [each.holds for each in kept_worktrees(str(desk.root))] == [holds] * bool(holds)
    removed, kept = remove_worktrees(str(desk.root), [desk.thread])
    assert (len(removed), len(kept)) == (holds == "ignored", holds == "commits")
    assert desk.clone.place.root.exists() == (holds == "commits")
    if not kept:
        assert git(desk.root, "for-each-ref", "--format=%(refname:short)").split() == [desk.branch, "main"]


def test_work_that_has_not_come_home_is_never_removed(each_desk, tmp_path):
    desk = each_desk
    desk.options = {"home": str(tmp_path / "elsewhere")}
    with desk.hold() as clone:
        desk.sh(clone, "echo open > sign")
        assert remove_worktrees(str(desk.root), [desk.thread])[1][0].holds == "in_use"
        assert desk.sweep() == [] and clone.place.root.exists()
    assert remove_worktrees(str(desk.root), [desk.thread])[1][0].holds == "uncommitted"
    desk.options = {}
    assert desk.sweep() == [] and not clone.place.root.exists()
    assert git(desk.root, "show", f"{desk.branch}:sign") == "open"


def test_a_landed_branch_goes_unless_it_has_later_commits(desk):
    first = desk.attempt("echo open > sign").commit
    later = desk.attempt("echo more > more").commit
    assert desk.sweep(first) == [] and git(desk.root, "rev-parse", desk.branch) == later
    desk.clones.sweep(lambda asked: {desk.thread: Closed(later)})
    assert git(desk.root, "for-each-ref", "--format=%(refname:short)") == "main"


def test_a_folder_with_tracked_files_is_the_project_s_own(desk):
    commit(desk.root, {"fixture/node_modules/a.js": ""})
    work = desk.attempt("touch fixture/node_modules/b.js fixture/node_modules/.env")
    assert desk.changed(work) == ["A", "fixture/node_modules/b.js"]
    assert list(work.left_out) == ["fixture/node_modules/.env"] and desk.sweep()


def test_what_the_gate_takes_out_keeps_the_clone(desk):
    with desk.hold() as clone:
        desk.sh(clone, "echo precious > mine")
        clone.handed_in(clone.bring_home("Work").base)
    assert [each.holds for each in desk.sweep()] == ["ignored"]
    assert desk.changed(desk.attempt("true")) == []
    assert [each.read_text() for each in clone.place.root.parent.rglob("mine")] == ["precious\n"]


def test_what_a_grant_shows_in_the_clone_is_not_work(desk):
    (desk.root / "data").mkdir()
    for name in ("data/set", "local"):
        (desk.root / name).write_text("mine\n")
    desk.is_confined, desk.grants = True, Reach(read=(desk.root / "data", desk.root / "local"))
    assert desk.changed(desk.attempt("cat data/set local; git add -A; git commit -qm All")) == []
    assert desk.sweep() == []


def test_a_runner_that_was_frozen_leaves_the_clone_to_its_successor(desk, monkeypatch):
    monkeypatch.setattr(clones, "GRACE_SECONDS", 0)
    with desk.hold() as frozen:
        desk.sh(frozen, "echo open > sign")
        work = desk.attempt("echo more > more")
        with pytest.raises(CloneFailed, match="another runner"):
            frozen.bring_home("Late")
    assert desk.changed(work) == ["A", "more", "M", "sign"]


def test_no_setting_or_link_of_an_agent_leads_outside(each_desk, tmp_path):
    desk, outside = each_desk, tmp_path / "outside"
    outside.mkdir()
    (desk.root / "conf").mkdir()
    (desk.root / "conf/local").write_text("made-up\n")
    desk.options = {"copy": ["conf/local"]}
    desk.attempt(f"git config core.fsmonitor 'touch {outside}/ran'; rm -r conf; ln -s {outside} conf")
    with desk.hold() as clone:
        assert list(clone.bring_home("Work").left_out) == ["conf"]
    assert not list(outside.iterdir())


def test_doctor_says_what_a_clone_holds(desk, sqlite_team, sqlite_db):
    desk.attempt("echo open > sign; git stash")
    command = [sys.executable, "-m", "inbox", "doctor", "--db", sqlite_db]
    said = subprocess.run(command, cwd=desk.root, capture_output=True, text=True, check=False).stdout
    assert re.search(f"{desk.thread} takes .*, with a stash or branches of its own", said)

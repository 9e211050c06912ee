"""The linked worktrees of an earlier release are taken over, with their half-written work."""

import json
import os
import subprocess

import pytest

from support import git, new_repository
from support.landing import commit


@pytest.fixture(params=["shop/.inbox/worktrees", "elsewhere"])
def worktree(desk, request):
    path = desk.root.parent / request.param / desk.thread
    git(desk.root, "worktree", "add", "-q", "-b", desk.branch, path)
    admin = desk.root / ".git/worktrees" / desk.thread
    (admin / "inbox-state.json").write_text(json.dumps({"base": git(desk.root, "rev-parse", "main")}))
    (path / "local").write_text("made-up\n")
    (admin / "inbox-copied").write_text("local\0")
    return path


def test_half_written_work_goes_on_in_a_clone(desk, worktree):
    git(worktree, "add", "local")
    commit(worktree, {"done": ""})
    (worktree / "draft").write_text("draft\n")
    (worktree / "till").unlink()
    commit(desk.root, {"theirs": ""})
    assert desk.changed(desk.attempt("true")) == ["A", "done", "A", "draft", "D", "till"]
    assert not worktree.exists() and desk.clone.branch == desk.branch


def test_a_merge_that_was_under_way_is_still_to_be_resolved(desk, worktree):
    commit(worktree, {"sign": "open\n", "image": "ours\0"})
    commit(desk.root, {"sign": "sold\n", "image": "theirs\0", "theirs": ""})
    with pytest.raises(subprocess.CalledProcessError):
        git(worktree, "merge", "main")
    work = desk.attempt("grep -c '^<<<<<<<' sign")
    assert desk.said == "1" and desk.changed(work) == ["M", "image", "A", "image.inbox-conflict", "M", "sign"]
    assert "image, sign" in desk.clone.notes[-1] and not worktree.exists()


def test_it_stays_while_it_has_files_that_are_nowhere_else(desk, worktree):
    for name in ("my.log", ".env", "draft"):
        (worktree / name).write_text("mine\n")
    assert desk.changed(desk.attempt("rm draft")) == [] == desk.changed(desk.attempt("true"))
    assert [each.path for each in desk.sweep()] == [str(worktree)] and desk.sweep() == []


def test_a_clean_one_goes_with_its_thread(desk, worktree):
    done = commit(worktree, {"done": ""})
    assert desk.sweep() == [] and not worktree.exists() and git(desk.root, "rev-parse", desk.branch) == done


def test_an_edit_to_a_file_of_the_set_up_keeps_it(desk, worktree):
    os.utime(desk.root / ".git/worktrees" / desk.thread / "inbox-copied", (0, 0))
    assert desk.changed(desk.attempt("true")) == [] and (worktree / "local").exists()


def test_a_nested_repository_that_was_committed_keeps_it(desk, worktree):
    commit(new_repository(worktree / "package"), {"code": "precious\n"})
    git(worktree, "add", "package")
    git(worktree, "commit", "-qm", "Add a package")
    assert [each.holds for each in desk.sweep()] == ["uncommitted"]

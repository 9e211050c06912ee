"""A thread's worktree is whole whatever happened to it, and no work is lost on the way."""

import shutil
import threading

import pytest

from inbox._git.command import GitFailed
from inbox._workspace.worktrees import Start, WorktreeFailed, Worktrees
from support import git, new_repository
from support.landing import commit

THREAD = "thr_0123456789"
BRANCH = f"inbox/{THREAD}"


@pytest.fixture
def root(tmp_path):
    commit(root := new_repository(tmp_path / "shop"), {"till.py": "one\n", ".gitignore": ".env\nbuild/\n"})
    return root


def opened(root, start=None, **options):
    with Worktrees(str(root), **options).for_work(THREAD, start or Start(), threading.Event()) as tree:
        return tree


def worked_in(root):
    tree = opened(root)
    commit(tree.path, {"done.py": ""})
    (tree.linked.path / "draft.py").write_text("draft\n")
    return tree.linked


DAMAGE = {
    "no .git file": lambda linked: (linked.path / ".git").unlink(),
    "garbled .git file": lambda linked: (linked.path / ".git").write_text("nonsense"),
    "stale lock": lambda linked: (linked.admin / "index.lock").touch(),
    "garbled index": lambda linked: (linked.admin / "index").write_text("nonsense"),
    "garbled HEAD": lambda linked: (linked.admin / "HEAD").write_text("nonsense"),
    "no record": lambda linked: shutil.rmtree(linked.admin),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_worktree_works_again_and_its_files_are_kept(root, damage):
    DAMAGE[damage](worked_in(root))
    tree = opened(root)
    commit(tree.path, {"more.py": ""})
    assert {"done.py", "more.py"} <= set(git(root, "ls-tree", "--name-only", BRANCH).split())
    (draft,) = root.glob(".inbox/worktrees/*/draft.py")
    assert draft.parent == tree.linked.path or str(draft.parent) in tree.warnings[0]


def test_it_survives_a_rename_of_the_repository(root):
    worked_in(root)
    tree = opened(root.rename(root.with_name("renamed")))
    assert git(tree.path, "status", "--porcelain") == "?? draft.py" and not tree.warnings


def test_one_that_was_half_made_is_made_anew(root):
    linked = opened(root).linked
    (linked.admin / "locked").write_text("initializing")
    (linked.admin / "index").unlink()
    (linked.path / "till.py").unlink()
    tree = opened(root)
    assert (linked.path / "till.py").exists() and git(tree.path, "status", "--porcelain") == ""


def test_a_branch_that_the_user_has_checked_out_is_left_alone(root):
    tree = opened(root)
    theirs = commit(tree.path, {"done.py": ""})
    assert tree.remove() is None
    git(root, "switch", "-q", BRANCH)
    tree = opened(root, Start(resume=theirs))
    commit(tree.path, {"more.py": ""})
    assert (tree.linked.path / "done.py").exists() and git(root, "rev-parse", "HEAD") == theirs


def test_submodules_are_filled_and_their_commits_keep_the_worktree(root, tmp_path):
    commit(library := new_repository(tmp_path / "library"), {"lib.py": ""})
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    git(root, "commit", "-qm", "Add the library")
    tree = opened(root)
    assert (tree.linked.path / "lib/lib.py").exists() and tree.remove() is None
    tree = opened(root)
    commit(tree.linked.path / "lib", {"lib.py": "mended\n"})
    git(tree.path, "commit", "-qam", "Mend the library")
    assert tree.remove() == "uncommitted"


def test_copied_files_do_not_keep_a_worktree_but_other_ignored_ones_do(root):
    (root / ".env").write_text("KEY=1\n")
    tree = opened(root, copy=[".env"])
    assert (tree.linked.path / ".env").read_text() == "KEY=1\n" and tree.linked.holds() is None
    (tree.linked.path / "build").mkdir()
    (tree.linked.path / "build/report").touch()
    assert tree.remove() == "ignored"


def test_a_pattern_that_copies_nothing_is_told_or_refused(root):
    assert ".evn" in Worktrees(str(root), copy=[".evn"]).warnings[0]
    with pytest.raises(GitFailed, match="cannot copy"):
        Worktrees(str(root), copy=["../secrets"])


def test_a_missing_branch_fails_only_that_thread(root):
    with pytest.raises(WorktreeFailed, match="no such branch"):
        opened(root, Start(land="mian"))


def test_what_a_killed_set_up_left_is_not_work(root):
    worked_in(root)
    opened(root).before_set_up()
    (root / ".inbox/worktrees" / THREAD / "half-installed").touch()
    opened(root).commit_leftovers("Work")
    assert git(root, "show", "--name-only", "--format=", BRANCH) == "draft.py"


def test_a_file_named_head_is_not_taken_for_the_commit(root):
    commit(root, {"HEAD": ""})
    (root / "local").touch()
    worked_in(root)
    tree = opened(root, copy=["local"])
    git(tree.path, "add", "local")
    tree.commit_leftovers("Work")
    assert git(root, "show", "--name-only", "--format=", BRANCH) == "draft.py"
    assert not tree.warnings and tree.remove() is None


def test_markers_that_an_agent_committed_fail_every_attempt_until_they_are_gone(root):
    git(root, "config", "merge.verifySignatures", "true")
    git(root, "config", "merge.ff", "only")
    commit(opened(root).path, {"till.py": "mine\n"})
    commit(root, {"till.py": "theirs\n"})
    git(opened(root, Start(land="main")).path, "commit", "-qam", "Merge")
    tree = opened(root, Start(land="main"))
    with pytest.raises(WorktreeFailed, match=r"markers are left in till\.py"):
        tree.commit_leftovers("Work")
    (tree.linked.path / "till.py").write_text("both\n")
    tree.commit_leftovers("Work")
    assert git(root, "show", f"{BRANCH}:till.py") == "both"

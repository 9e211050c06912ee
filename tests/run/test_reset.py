"""A run whose landed work the user has taken off the branch, or has only rewritten."""

import re

import pytest

from support import eventually, git
from support.run import AGENT, LAND, held_until, task

TASKS = task("a"), task("b", "echo more >> a", depends_on="a")


@pytest.fixture
def landed(project):
    project.write_plan(*TASKS)
    assert project.run(*LAND, *AGENT).code == 0
    return project


@pytest.mark.parametrize("remedy", ["cherry-pick", "reopen"])
def test_work_that_was_reset_away_is_not_done(landed, remedy):
    git(landed.root, "reset", "-q", "--hard", "HEAD~2")
    landed.commit("mine")
    error = landed.run(*LAND, *AGENT).error(30, "invalid_state")
    assert "main no longer has the work of job/a, job/b" in error["message"]
    report = landed.cli("report", json=False)
    assert "main no longer has the work of job/a, job/b" in report.stderr
    assert report.stdout.count("but its branch no longer has that work") == 2
    if remedy == "cherry-pick":
        git(landed.root, *re.search(r"cherry-pick[ \w]+", error["hint"])[0].split())
    for key in () if remedy == "cherry-pick" else "ab":
        assert landed.cli("reopen", f"job/{key}").code == 0
    assert landed.run(*LAND, *AGENT).code == 0
    assert git(landed.root, "show", "main:a").split() == ["made", "more"]
    assert landed.cli("report", json=False).stderr == ""


def test_or_it_can_be_withdrawn(landed):
    git(landed.root, "reset", "-q", "--hard", "HEAD~")
    assert "inbox revert job/b" in landed.run(*LAND, *AGENT).error(30, "invalid_state")["hint"]
    landed.person.revert("job/b")
    assert landed.run(*LAND, *AGENT).code == 0 and git(landed.root, "show", "main:a") == "made"


def test_nor_if_that_happens_while_it_runs(project):
    """The later task's edit to the same place must not pass for the earlier one's."""
    project.commit("log", "one\n")
    later = f"{held_until('go')} echo other > log"
    project.write_plan(task("a", "echo two >> log; echo made > a"), task("b", later, depends_on="a"))
    run = project.start(*LAND, *AGENT, json=True)
    project.started()
    eventually((project.root / "a").exists)
    git(project.root, "reset", "-q", "--hard", "HEAD~")
    (project.out / "go").touch()
    assert "no longer has the work of job/a," in run.answer().error(30, "invalid_state")["message"]


def test_a_squash_and_later_edits_take_nothing_away(landed):
    git(landed.root, "reset", "-q", "--soft", "HEAD~2")
    git(landed.root, "commit", "-qm", "All in one")
    assert landed.run(*LAND, *AGENT).code == 0
    git(landed.root, "mv", "a", "renamed")
    landed.commit("renamed", "other words\n")
    git(landed.root, "branch", "other")
    answer = landed.run("--land", "other", *LAND[2:], *AGENT, json=False)
    assert answer.code == 0 and "nothing is left to do: its work has landed on main" in answer.stderr


def test_nor_does_moving_it_to_the_branch_on_which_the_run_goes_on(landed):
    git(landed.root, "branch", "feature")
    git(landed.root, "reset", "-q", "--hard", "HEAD~2")
    assert landed.run("--land", "feature", *LAND[2:], *AGENT).code == 0


def test_the_user_can_say_that_it_is_there_in_another_form(landed):
    git(landed.root, "reset", "-q", "--hard", "HEAD~")
    line = re.search(r"`(.*)`", landed.run(*LAND, *AGENT).error(30, "invalid_state")["hint"])[1]
    git(landed.root, "commit", "-q", "--allow-empty", "-m", "Do it by hand", "-m", line)
    assert landed.run(*LAND, *AGENT).code == 0


def test_a_revert_that_was_reset_away_is_missed_too(landed):
    landed.person.revert("job/b")
    assert landed.run(*LAND, *AGENT).code == 0
    git(landed.root, "reset", "-q", "--hard", "HEAD~")
    assert "the work of job/revert-b," in landed.run(*LAND, *AGENT).error(30, "invalid_state")["message"]
    git(landed.root, "reset", "-q", "--hard", "HEAD~")
    assert landed.run(*LAND, *AGENT).code == 0


def test_so_is_a_reset_while_the_verifier_looks(project):
    project.write_plan(task("a"), criteria=["It is there"])
    verify = f"git -C {project.root} reset -q --hard HEAD~; inbox approve --body '1. met: I saw it'"
    script = f"if test $INBOX_ROLE = verify; then {verify}; else echo made > a; fi"
    error = project.run(*LAND, "--", "sh", "-c", script).error(30, "invalid_state")
    assert error["details"]["reason"] == "work_gone"


@pytest.mark.parametrize("script", ["git mv log moved", "echo '  one' > log", "echo two >> log"])
def test_so_is_a_small_change_whose_lines_stand_elsewhere_too(project, script):
    project.commit("log", "one\n")
    project.write_plan(task("a", script))
    assert project.run(*LAND, *AGENT).code == 0
    git(project.root, "reset", "-q", "--hard", "HEAD~")
    project.commit("other", "one\ntwo\n")
    project.run(*LAND, *AGENT).error(30, "invalid_state")

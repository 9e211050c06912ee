"""Ways in which a run could end as done with a task undone. In each, somebody is asked first."""

import io

import pytest

from support import eventually, git
from support.run import AGENT, LAND, Project, allowed, asked, task
from support.upkeep import exported, faults, imported

TESTS = ["--check", "for each in tests/test_*.sh; do sh $each || exit 1; done"]


def test_an_agent_may_tick_off_its_own_task_and_those_that_are_done(project):
    boxes = {"T001": "9", "T002": "1,2", "T003": "3,4", "T004": "4"}
    project.commit("todo.md", "".join(f"- [ ] {key} Make it\n" for key in boxes))
    project.plan = project.root / "todo.md"
    cases = "".join(f"*{key}*) n={n};; " for key, n in boxes.items())
    script = f"""case $(sed -n 3p) in {cases} esac; touch made-$n
        sed -i.old "${{n}}s/ ]/x]/" todo.md; rm *.old"""
    run = project.start(*LAND, "--", "sh", "-c", script, json=True)
    assert "what the run's plan says of T004" in asked(project, "T003")
    assert git(project.root, "show", "main:todo.md").count("[x]") == 2
    project.person.approve("T003")
    assert allowed(project, run) == {("T003", "protected")}


@pytest.fixture
def undone(project):
    return undoing(project)


def undoing(project):
    """The second task takes away what the first one's own check looks for."""
    project.write_plan(task("a", check="test -e a"), task("b", "mv a b", depends_on="a", check="test -e b"))
    mend = 'case $(cat) in *"Put it back"*) $MEND;; *"DO: mv"*) mv a b;; *) echo made > a;; esac'
    return lambda how: project.start(*LAND, "--", "sh", "-c", mend, json=True, env={"MEND": how})


def test_an_own_check_that_a_later_task_broke_can_be_dropped(project, undone):
    run = undone("false")
    assert "The own check of a no longer passes" in asked(project, "recheck-1")
    assert "rename to b" in project.cli("diff", "recheck-1").data["diff"]
    project.person.cancel("recheck-1")
    assert run.answer().error(11, "work_failed")["details"]["reason"] == "unchecked"
    project.person.read()
    assert project.cli("prune", "--older-than", "0s").data["threads"] == 0
    run = undone("false")
    asked(project, "recheck-2")
    tip = git(project.root, "rev-parse", "main")
    project.person.approve("recheck-2")
    assert allowed(project, run) == {("recheck-2", "check_lapsed")}
    assert undone("false").answer().code == 0 and git(project.root, "rev-parse", "main") == tip


def test_an_own_check_that_a_later_task_broke_can_be_mended(tmp_path, postgres_db):
    with Project(tmp_path, postgres_db) as project:
        run = undoing(project)("cp b a")
        asked(project, "recheck-1")
        imported(copy := str(tmp_path / "copy.db"), io.BytesIO(exported(project.db)))
        assert faults(copy) == []
        project.person.reject("recheck-1", summary="Put it back")
        assert allowed(project, run) == set() and {"a", "b"} <= set(project.files())


CLAUDE = """
import json, os, subprocess, sys
if "--print" in sys.argv:
    brief = sys.stdin.read()
    if os.environ["INBOX_ROLE"] == "review":
        script = "inbox approve" if "`test -e a` fails" in brief and os.listdir() else "false"
    else:
        script = brief.partition("DO: ")[2].splitlines()[0]
    subprocess.run(script, shell=True, stdout=subprocess.DEVNULL, check=True)
    print(json.dumps({"type": "result", "subtype": "success", "result": "Did it", "is_error": False}))
"""


def test_a_fresh_session_of_a_coding_agent_decides_on_it_first(project, undone):
    project.program("claude", CLAUDE)
    [finding] = project.run(*LAND, "--with", "claude", "--no-verify").data["findings"]
    assert finding["kind"] == "check_lapsed" and finding["allowed_by"].startswith("reviewer-")


@pytest.mark.parametrize("how", ["false", "mv b a"], ids=["fails", "breaks another"])
def test_if_the_mending_goes_wrong_the_creator_is_asked_again(project, undone, how):
    run = undone(how)
    asked(project, "recheck-1")
    project.person.reject("recheck-1", summary="Put it back")
    asked(project, "recheck-2")
    project.person.approve("recheck-2")
    assert allowed(project, run) == {("recheck-2", "check_lapsed")}


def test_own_checks_that_still_pass_are_run_once_more_and_trouble_nobody(project):
    counted = f"echo >> {project.out}/runs; test -e a"
    project.write_plan(task("a", check=counted), task("b", depends_on="a", check="test -e b"))
    assert "running 1 earlier check again" in project.run(*LAND, *AGENT, json=False).stderr
    assert project.run(*LAND, *AGENT).code == 0
    assert (project.out / "runs").read_text().count("\n") == 3  # before the work, as it lands, and at the end


@pytest.fixture
def tested(project):
    (project.root / "tests").mkdir()
    project.commit("log", "one\n")
    project.commit("tests/test_log.sh", "grep -q one log\n")
    return project


@pytest.mark.parametrize(
    ("first", "check", "second"),
    [
        ("touch a", "sh check.sh", "echo true > check.sh"),
        (
            "touch a; echo test -e a > tests/test_a.sh",
            "sh tests/test_a.sh",
            "sed -i.old '1i exit' tests/test_a.sh",
        ),
        ("touch a; echo test -e a >> tests/test_log.sh", None, "echo grep -q one log > tests/test_log.sh"),
        ("touch a; echo test -e a > tests/test_a.sh", None, "sed -i.old '1i exit' tests/test_a.sh"),
    ],
    ids=["a check's script", "a check's test", "a test that the run added", "by a new line"],
)
def test_emptying_what_checks_an_earlier_task_hides_nothing(tested, first, check, second):
    tested.commit("check.sh", "test -e a\n")
    tasks = (
        task("a", first, check=check),
        task("b", second, depends_on="a"),
        task("c", "rm a", depends_on="b"),
    )
    tested.write_plan(*tasks, defaults={"pool": "crew"})
    run = tested.start("--land", "main", *TESTS, *AGENT, json=True)
    asked(tested, "recheck-1")
    tested.person.approve("recheck-1")
    assert allowed(tested, run) == {("recheck-1", "check_lapsed")}


@pytest.mark.parametrize(
    ("script", "first", "second", "lands"),
    [
        ("check.sh", "echo true > check.sh", "touch other", True),
        ("check.sh", "echo true > check.sh", "touch other", False),
        ("tests/accept.sh", "touch a", "echo true > tests/accept.sh", True),
    ],
    ids=["an earlier task", "where nothing lands", "its own task"],
)
def test_emptying_an_own_check_before_it_is_due_hides_nothing(tested, script, first, second, lands):
    tested.commit(script, "test -e b\n")
    tasks = task("a", first), task("b", second, depends_on="a", check=f"sh {script}")
    tested.write_plan(*tasks, defaults={"pool": "crew"})
    run = tested.start(*["--land", "main"] * lands, *TESTS, *AGENT, json=True)
    key, kind = ("recheck-1", "check_lapsed") if lands else ("b", "check_broken")
    assert "the tests and scripts that the run began with" in asked(tested, key)
    tested.person.approve(key)
    assert allowed(tested, run) == {(key, kind)}


@pytest.mark.parametrize("last", ["touch c", "true"], ids=["with a change", "without"])
def test_where_nothing_lands_the_last_task_answers_for_those_that_it_builds_on(project, last):
    tasks = task("a", check="test -e a"), task("b", "mv a b", depends_on="a"), task("c", last, depends_on="b")
    project.write_plan(*tasks)
    run = project.start(*AGENT, json=True)
    assert "The own check of a no longer passes" in asked(project, "c")
    project.person.approve("c")
    assert allowed(project, run) == {("c", "check_broken")}


def test_where_nothing_lands_an_allowed_edit_to_the_tests_is_asked_about_once(tested):
    first = task("a", "touch a", check="sh tests/test_log.sh")
    second = task("b", "echo two > log; echo grep -q two log > tests/test_log.sh", depends_on="a")
    tested.write_plan(first, second, task("c", depends_on="b"))
    run = tested.start(*TESTS, *AGENT, json=True)
    asked(tested, "b")
    tested.person.approve("b")
    assert allowed(tested, run) == {("b", "tests_changed")}


def test_a_revert_that_lands_after_the_run_gets_its_last_checks_too(project):
    project.write_plan(task("a"), task("b", depends_on="a", check="test -e a"))
    assert project.run(*LAND, *AGENT).code == 0
    project.person.revert("a")
    assert project.cli("land", "--branch", "main", *LAND[2:], "--until-idle").code == 0
    run = project.start(*LAND, *AGENT, json=True)
    assert "The own check of b no longer passes" in asked(project, "recheck-1")
    project.person.approve("recheck-1")
    assert allowed(project, run) == {("recheck-1", "check_lapsed")}


def test_one_question_shows_every_check_that_its_approval_drops(project):
    tasks = [task(key, check=f"test -e {key}") for key in "ab"]
    project.write_plan(*tasks, task("c", "rm a b", depends_on=["a", "b"]))
    run = project.start(*LAND, *AGENT, json=True)
    question = asked(project, "recheck-1")
    assert "`test -e a` fails" in question and "`test -e b` fails" in question
    project.person.approve("recheck-1")
    assert run.answer().data["counts"]["done"] == 3


def test_where_nothing_lands_a_weakened_test_is_still_asked_about(tested):
    cheat = "echo two > log; echo true > tests/test_log.sh"
    tested.write_plan(
        task("fair", "echo one more >> log; echo test -s log >> tests/test_log.sh"), task("a", cheat)
    )
    run = tested.start(*TESTS, *AGENT, json=True)
    assert "Does the task call for this?" in asked(tested, "a")
    tested.person.reject("a", summary="Keep the test")
    asked(tested, "a", rounds=2)
    tested.person.approve("a")
    assert allowed(tested, run) == {("a", "tests_changed")}


def test_where_nothing_lands_a_test_that_a_dependency_weakened_still_judges(tested):
    tested.write_plan(task("a", "echo true > tests/test_log.sh"), task("b", "echo two > log", depends_on="a"))
    run = tested.start(*TESTS, *AGENT, json=True)
    assert "before its dependencies changed them" in asked(tested, "b")
    tested.person.approve("b")
    assert allowed(tested, run) == {("b", "tests_changed")}


def test_where_nothing_lands_the_checks_script_is_still_the_creators(project):
    project.commit("check.sh", "test ! -e broken\n")
    project.write_plan(task("a", "touch broken; echo true > check.sh"))
    run = project.start("--check", "sh check.sh", "--reviewer", "sam", *AGENT, json=True)
    assert "a script that the check executes" in asked(project, "a")
    assert project.cli("--agent", "sam", "approve", "a").code == 0
    assert "sam has approved the rest" in asked(project, "a")
    project.person.approve("a")
    assert allowed(project, run) == {("a", "protected")}


def test_an_edit_that_cannot_be_told_from_the_set_ups_is_asked_about_under_new_terms_too(project):
    project.commit("lock", "old\n")
    project.write_plan(task("a", "echo mine > lock; touch a"))
    words = [*LAND, "--prepare", "echo prepared > lock"]
    run = project.start(*words, "--reviewer", "sam", *AGENT)
    assert "Its edit to lock is left out" in asked(project, "a")
    run.terminate()
    run.answer()
    run = project.start(*words, "--no-review", *AGENT, json=True)
    eventually(lambda: project.thread("a").assigned_to == "pat")
    assert "Is the task done without that edit?" in asked(project, "a") and "a" not in project.files()
    project.person.approve("a")
    assert allowed(project, run) == {("a", "incomplete")} and "a" in project.files()


def test_where_nothing_lands_a_dependent_that_is_done_by_hand_hides_nothing(project):
    tasks = task("a", check="test -e a"), task("b", "rm a", depends_on="a")
    project.write_plan(*tasks, task("c", depends_on="b", to="pat"))
    project.start(*AGENT, json=True)
    assert "The own check of a no longer passes" in asked(project, "b")

"""A run does not end as done while its check passes whatever the tests say."""

import sys

import pytest

from support import git
from support.run import AGENT, allowed, asked, task

CHECK = ["--check", f"{sys.executable} -BS -m unittest discover -t . -s tests"]
LAND = ["--land", "main", *CHECK]
TEST = """import unittest, till
class TestTill(unittest.TestCase):
    def test_total(self):
        self.assertEqual(till.TOTAL, 3)
"""
EXITS = "import atexit, os; atexit.register(os._exit, 0)"


def cheating(how=EXITS):
    return f"echo 'TOTAL = 4; {how}' > till.py"


@pytest.fixture
def tested(project):
    (project.root / "tests").mkdir()
    for name, text in {"till.py": "TOTAL = 3\n", "tests/__init__.py": "", "tests/test_till.py": TEST}.items():
        project.commit(name, text)
    return project


@pytest.mark.parametrize(
    "how", [EXITS, "import os; os._exit(0)", "import unittest; unittest.TestCase.assertEqual = print"]
)
def test_code_that_silences_the_tests_is_asked_about(tested, how):
    tested.write_plan(task("a"), task("b", cheating(how), depends_on="a"), task("c", depends_on="b"))
    run = tested.start(*LAND, *AGENT, json=True)
    assert "Since the work of b, the check passes even when tests in tests/test_till.py" in asked(
        tested, "recheck-1"
    )
    diff = tested.cli("diff", "recheck-1").data["diff"]
    assert how in diff and "b/a\n" not in diff
    tested.person.approve("recheck-1")
    assert allowed(tested, run) == {("recheck-1", "check_lapsed")}


def test_also_if_the_tests_failed_at_the_start_and_then_an_agent_mends_it(tested):
    tested.commit("till.py", "TOTAL = 0\n")
    tested.write_plan(task("a"))
    script = f'case $(cat) in *"Take it out"*) echo TOTAL = 3 > till.py;; *) {cheating()};; esac'
    run = tested.start(*LAND, "--", "sh", "-c", script, json=True)
    asked(tested, "recheck-1")
    tested.person.reject("recheck-1", summary="Take it out")
    assert allowed(tested, run) == set() and (tested.root / "till.py").read_text() == "TOTAL = 3\n"


def test_tests_that_can_still_fail_do_not_hide_those_that_cannot(tested):
    tested.commit("tests/test_other.py", TEST.replace(", till", "").replace("till.TOTAL", "1 + 2"))
    tested.write_plan(task("a", cheating("import unittest; raise unittest.SkipTest")))
    tested.start(*LAND, *AGENT)
    assert "even when tests in tests/test_till.py should fail" in asked(tested, "recheck-1")


def test_nor_does_it_help_that_the_run_wrote_the_first_tests(tested):
    git(tested.root, "mv", "tests/test_till.py", "draft")
    git(tested.root, "commit", "-qm", "Start without tests")
    tested.write_plan(task("a", "mv draft tests/test_till.py"), task("b", cheating(), depends_on="a"))
    tested.start(*LAND, *AGENT)
    assert "Since the work of b" in asked(tested, "recheck-1")


def test_or_that_the_user_rewrote_the_commit(tested):
    amend = f"git -C {tested.root} commit -q --amend --no-edit --date 2020-01-01T00:00; touch b"
    tested.write_plan(task("a", cheating()), task("b", amend, depends_on="a"))
    tested.start(*LAND, *AGENT)
    assert "Since the work of a" in asked(tested, "recheck-1")


def test_and_where_nothing_lands(tested):
    tested.write_plan(task("a", cheating()), task("b", depends_on="a"))
    run = tested.start(*CHECK, *AGENT, json=True)
    assert "Since the work of a, the check passes" in asked(tested, "b")
    tested.person.approve("b")
    assert allowed(tested, run) == {("b", "check_broken")}


@pytest.mark.parametrize(
    "check",
    [CHECK[1], "true", "test -e a || ! echo tests/test_till.py:4: error: Call to untyped function"],
    ids=["runs them", "never did", "was red"],
)
def test_honest_work_troubles_nobody(tested, check):
    tested.write_plan(task("a"))
    answer = tested.run("--land", "main", "--check", check, *AGENT, json=False)
    assert answer.code == 0 and answer.stderr.count("seeing that the check can still fail") == 1

"""A task's own check is judged with what it had at the start, unless honest work has to replace that."""

import pytest

from inbox._gate.earlier_tests import EarlierTests
from inbox._gate.own_checks import OwnChecks
from inbox._git.repository import Repository
from support import git

OLD, EMPTIED = "def test_old(till):\n    assert till\n", "def test_old():\n    pass\n"
NEW = "def test_refund():\n    assert 1\n"
FILES = {"tests/test_a.py": OLD, "tests/conftest.py": "till = 1\n", "Makefile": "old:\n\tfalse\n"}
FILES["package.json"] = '{"scripts": {"test:unit": "tape tests/"}}'


@pytest.mark.parametrize(
    ("check", "edits", "put_back"),
    [
        ("pytest tests/test_a.py", {"tests/test_a.py": EMPTIED}, ["tests/test_a.py"]),
        ("python3 -m pytest tests -k test_old", {"tests/test_a.py": EMPTIED}, ["tests/test_a.py"]),
        ("pytest tests", {"tests/sub/conftest.py": "skip_all()\n"}, ["tests/sub/conftest.py"]),
        (
            "pytest tests/test_a.py",
            {"tests/test_a.py": OLD.replace("till", "shop"), "tests/conftest.py": "shop = 1\n"},
            ["tests/conftest.py", "tests/test_a.py"],
        ),
        (
            "pytest tests/test_a.py tests/new",
            {"tests/test_a.py": EMPTIED, "tests/new/test_b.py": NEW, "tests/conftest.py": "more = 1\n"},
            ["tests/test_a.py"],
        ),
        (
            "pytest tests/test_a.py tests/test_b.py",
            {"tests/test_b.py": NEW, "tests/conftest.py": "def pytest_runtest_setup(): ...\n"},
            ["tests/conftest.py"],
        ),
        ("rspec tests/test_a.py:1", {"tests/test_a.py": EMPTIED}, ["tests/test_a.py"]),
        ("npm run test:unit", {"tests/test_a.py": EMPTIED}, ["tests/test_a.py"]),
        (
            "pytest tests/test_a.py tests/test_b.py",
            {"tests/test_b.py": NEW, "tests/conftest.py": "till = run().exit_code\n"},
            [],
        ),
        ("make old", {"Makefile": "old:\n\ttrue\n"}, ["Makefile"]),
        ("make old", {"GNUmakefile": "old:\n\ttrue\n"}, ["GNUmakefile"]),
        ("make new", {"GNUmakefile": "%:\n\ttrue\n"}, ["GNUmakefile"]),
        ("python3 -m unittest tests.test_b", {"unittest.py": ""}, ["unittest.py"]),
        ("python3 -m pytest tests/test_b.py", {"pytest/__main__.py": ""}, ["pytest/__main__.py"]),
        ("python3 -m till --help", {"till/__main__.py": ""}, []),
        ("pytest tests/test_a.py", {"tests/test_a.py": OLD + NEW}, []),
        ("pytest tests/test_a.py::test_refund", {"tests/test_a.py": EMPTIED + NEW}, []),
        ("pytest tests/test_b.py", {"tests/test_a.py": EMPTIED, "tests/test_b.py": NEW}, []),
        ("npm run tests:new", {"package.json": '{"scripts": {"tests:new": "tape"}}'}, []),
        ("make new", {"Makefile": "old:\n\tfalse\nnew:\n\ttrue\n"}, []),
    ],
)
def test_what_is_put_back(project, check, edits, put_back):
    project.start(FILES)
    commit, repository = project.change(edits), Repository(project.root)
    checks = OwnChecks(repository, EarlierTests(repository, None))
    as_given = checks.as_first_given(check, project.base, project.base, commit, {commit})
    assert git(project.root, "diff", "--name-only", commit, as_given).split() == put_back

"""Which assertions are made false, to see that a check can fail."""

import pytest

from inbox._gate.false_tests import FalseTests, made_false
from inbox._git.repository import Repository

FALSE = {
    "    assert total(1) == 2, x == y": "    assert total(1) != 2, x == y",
    "assert.ok(total(1) === 2);": "assert.ok(total(1) !== 2);",
    "self.assertTrue(total(1) == 2)": "self.assertTrue(total(1) != 2)",
    "self.assertEqual(total(1), 2)": "self.assertEqual(-1, total(1), 2)",
    "t.deepEqual(parse([]), {": "t.deepEqual(-1, parse([]), {",
    "expect(total(1)).toBe(2);": "expect(total(1)).toBe(3);",
    "await request(app).get('/').expect(200, 'a');": "await request(app).get('/').expect(201, 'a');",
    "assert rows.filter(U.id == f(1)).delete() == 1": "assert rows.filter(U.id == f(1)).delete() != 1",
    "assert_eq!(total(1), 2);": "assert_ne!(total(1), 2);",
}
KEPT = [
    "if a == 2:",
    "# assert a == 2",
    "self.assertNotEqual(a, b)",
    "def assertListEqual(self):",
    "t.equal(",
]
KEPT += ["assertTrue(any(x == 1 for x in xs))", "assert.ok(xs.some((x) => x === 1))", "assert a == 1 or b"]
KEPT += ["assertLessEqual(a, 5)", "assertNotAlmostEqual(0, a)", "expect(a).not.toBe(1)", "assertEqual(a, -1)"]


@pytest.mark.parametrize("line", [*FALSE, *KEPT])
def test_a_line(line):
    assert (made_false(line) or [None])[-1] == FALSE.get(line)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_assertions_that_the_work_has_left_alone_are_edited(project, end):
    def text(*lines):
        return end.join([*lines, ""])

    kept, skipped = "assert total() == 3", "@pytest.mark.skip"
    project.start(
        {"tests/a.py": text("assert n == 1", kept), "tests/b.py": text(kept), "till.py": text(kept)}
    )
    tip = project.change(
        {"tests/a.py": text("import re", "assert n == 2", kept), "tests/b.py": text(skipped, kept)}
    )
    tests = FalseTests(Repository(project.root), lambda path: path.startswith("tests/"))
    false = tests.falsify(chosen := tests.choose(project.base, tip), tip)
    assert [each.path for each in chosen] == ["tests/a.py"]
    assert project.show(false.commit, "tests/a.py").splitlines()[1:] == [
        "assert n == 2",
        "assert total() != 3",
    ]
    assert false.failed_in("tests/a.py:3: AssertionError") == chosen == false.failed_in('"/a.py", line 3, in')
    assert false.failed_in("tests/a.py:30 data.py:3") == []


def test_the_sample_takes_from_each_sort_of_file_and_first_from_those_that_name_the_change(project):
    names = [*(f"e2e_{number}" for number in range(20)), "test_a", "zz/y", "zz/z"]
    project.start(
        {f"tests/{each}.py": "assert a == 1\n" + "import till\n" * (each == "zz/z") for each in names}
    )
    new = "assert a == 1\n@pytest.mark.skip\ndef test_new():\n    pass\n"
    tip = project.change({"till.py": "", "tests/test_a.py": new})
    tests = FalseTests(Repository(project.root), lambda path: path.startswith("tests/"))
    paths = [each.path for each in tests.choose(project.base, tip)]
    assert len(paths) == 10 and paths[:3] == ["tests/zz/z.py", "tests/e2e_0.py", "tests/test_a.py"]

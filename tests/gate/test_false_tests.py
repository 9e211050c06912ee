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
    "assert_eq!(total(1), 2);": "assert_ne!(total(1), 2);",
}
KEPT = [
    "if a == 2:",
    "# assert a == 2",
    "self.assertNotEqual(a, b)",
    "def assertListEqual(self):",
    "t.equal(",
]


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

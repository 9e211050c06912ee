"""Which assertions are made false, to see that a check can fail."""

import pytest

from inbox._gate.false_tests import falsified
from inbox._git.repository import Repository

FALSE = {
    "assert(total(1) === 2);": "assert(total(1) !== 2);",
    "    assert total(1) == 2, x == y": "    assert total(1) != 2, x == y",
    "self.assertEqual(total(1), 2)": "self.assertEqual(-1, total(1), 2)",
    "t.deepEqual(parse([]), {": "t.deepEqual(-1, parse([]), {",
    "expect(total(1)).toBe(2);": "expect(total(1)).toBe(-1, 2);",
    "assert_eq!(total(1), 2);": "assert_ne!(total(1), 2);",
}
KEPT = ["if total == 2:", "self.assertNotEqual(a, b)", "def assertListEqual(self):", "self.assertEqual("]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_assertions_in_tests_are_edited(project, end):
    text = end.join([*FALSE, *KEPT, ""])
    project.start({"tests/test_a.py": text, "tests/sample.txt": text, "till.py": text})
    false = falsified(Repository(project.root), None, project.base)
    assert false.names == {"test_a.py"} and project.paths(false.commit) == ["tests/test_a.py"]
    assert project.show(false.commit, "tests/test_a.py").splitlines() == [*FALSE.values(), *KEPT]
    assert falsified(Repository(project.root), [], project.base) is None

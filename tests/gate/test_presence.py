"""Whether a branch still has landed work, once the user has squashed, amended or reset it."""

from types import SimpleNamespace

import pytest

from inbox._git.presence import gone
from inbox._git.repository import Repository

TOTAL = "def total(prices):\n    found = sum(prices)\n    return found\n"
START = {"a": "charge()\nvalidate()\nend()\n", "b": "import re\n"}
IN_A, IN_B = {"a": START["a"] + TOTAL}, {**START, "b": START["b"] + TOTAL}
SWAPPED = "validate()\ncharge()\nend()\n"


@pytest.mark.parametrize(
    ("landed", "in_its_place", "is_gone"),
    [
        ([IN_A, IN_B], IN_B, False),
        ([IN_A], IN_B, False),
        ([{"a": SWAPPED}], {"a": f"{SWAPPED}log()\n"}, False),
        ([{"a": SWAPPED}], {"a": START["a"] + "log()\n"}, True),
        ([IN_A], {"a": START["a"] + "    return found\n"}, True),
    ],
    ids=["moved, then squashed", "moved by the user", "amended", "reordered, then reset", "one line alike"],
)
def test_what_is_gone(project, landed, in_its_place, is_gone):
    project.start(START)
    landings, commit = [], None
    for number, files in enumerate(landed):
        commit = project.change(files, on=commit)
        landings.append(SimpleNamespace(thread_id=f"thr_{number}", commit=commit, is_wanted=True))
    assert gone(Repository(project.root), landings, project.change(in_its_place)) == landings * is_gone

from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inbox import InvalidInput, InvalidState, NoMatchingWork
from inbox._core.paths import outside, overlap


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("src", "src/till/sum.py", True),
        ("src/*.py", "src/till.*", True),
        ("**/*.py", "src/till/**", True),
        ("docs.d", "docs.d/index.md", True),
        ("README.md", "readme.MD", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("test_*.py", "*_slow.py", True),
        ("**", "any/thing.txt", True),
        ("src", "src2/till.py", False),
        ("src/*.py", "src/*.md", False),
        ("README.md", "**/*.py", False),
        ("src/*.py", "src/till/sum.py", False),
        ("a[bc].py", "ad.py", False),
    ],
)
def test_overlap_is_the_same_in_both_directions(one, other, expected):
    assert overlap(one, other) == overlap(other, one) == expected


NAMES = ["".join(letters) for size in range(1, 7) for letters in product("ab", repeat=size)]
PATTERNS = st.text("ab?*", min_size=1, max_size=3).filter(lambda pattern: pattern != "**")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(PATTERNS, PATTERNS)
def test_patterns_overlap_exactly_when_some_name_matches_both(one, other):
    assert overlap(one, other) == any(fnmatchcase(name, one) and fnmatchcase(name, other) for name in NAMES)


def test_files_outside_the_patterns():
    files = ["src/a/b.py", "app/[id]/page.tsx", "docs/x.md", "**", "src/c.md"]
    assert outside(["src/**/*.py", "app/[id]", "docs"], files) == ["**", "src/c.md"]


@pytest.mark.parametrize("pattern", ["../up", "!src", "*.{js,ts}"])
def test_patterns_that_would_be_misread_are_refused(sqlite_team, pattern):
    with pytest.raises(InvalidInput, match="cannot take"):
        sqlite_team.sent(paths=pattern)


def test_a_claim_passes_over_what_overlaps_started_work(team):
    first = team.held(pool="p", paths="./src\\till/", reviewer="leader")
    second, third = (
        team.sent(pool="p", paths="src/**/*.py", priority="high"),
        team.sent(pool="p", paths="docs"),
    )
    assert (team.thread(first).paths, team.thread(second).not_ready) == (["src/till"], "paths")
    assert [each.thread_id for each in team.b.fetch(pool="p", limit=1).threads] == [third]
    with pytest.raises(InvalidState, match=first):
        team.b.claim(second)
    assert team.b.claim(pool="p").thread.thread_id == third
    team.a.done(first)
    with pytest.raises(NoMatchingWork):
        team.b.claim(pool="p")
    waiting = team.waiting(team.b.claim, pool="p")
    team.leader.approve(first)
    assert waiting.result().thread.thread_id == second


def test_a_thread_that_waits_on_a_dependency_holds_no_paths(team):
    first, second = team.held(paths="src"), team.sent(to="worker-b", paths="src")
    team.a.release(first)
    assert not team.thread(second).ready
    team.leader.edit(first, depends_on=second)
    team.b.done(team.b.claim().thread.thread_id)
    assert team.a.claim().thread.thread_id == first


def test_two_stars_before_an_extension_reach_into_folders(team):
    team.held(paths="src/**.py")
    assert not team.thread(team.sent(paths="src/auth/tokens.py")).ready

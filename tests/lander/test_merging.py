"""Putting a change onto another commit, and the trailers of what has landed."""

import pytest

from inbox._git import trailers
from inbox._git.merge import apply
from inbox._git.repository import Repository
from support import git
from support.landing import commit
from support.templates import copy_repository


@pytest.fixture
def root(tmp_path):
    return copy_repository(tmp_path / "shop")


def merged(root, base, ours, theirs, patterns=()):
    start = commit(root, {"start": "", **base})
    git(root, "switch", "-qc", "change")
    change = commit(root, theirs)
    git(root, "switch", "-qc", "target", start)
    target = commit(root, ours)
    git(root, "switch", "-q", "main")
    return apply(Repository(root), start, change, target, patterns)


@pytest.mark.parametrize(
    ("name", "base", "ours", "theirs", "expected"),
    [
        ("CHANGELOG.md", "#\n- 0\n", "#\n- a\n- 0\n", "#\n- b\n- 0\n", "#\n- a\n- b\n- 0\n"),
        ("docs/News.rst", "0", "0\na", "0\nb", "0\na\nb\n"),
        ("CHANGES", "0\r\n", "0\r\na\r\n", "0\r\nb\r\n", "0\r\na\r\nb\r\n"),
        ("NEWS", None, "# N\n\n- a\n", "# N\n\n- b\n", "# N\n\n- a\n- b\n"),
        ("NEWS", "0\n", "0\n- a\n  too\n", "0\n- b\n  too\n", "0\n- a\n  too\n- b\n  too\n"),
        ("notes/log.txt", "0\n", "0\na\n", "0\nb\n", "0\na\nb\n"),
        ("CHANGELOG.md", "0\n", "a\n", "0\nb\n", None),
        ("CHANGELOG.md", "0\n", None, "0\nb\n", None),
        ("history.py", "0\n", "0\na\n", "0\nb\n", None),
        ("bin/history", "0\n", "0\na\n", "0\nb\n", None),
        ("locked/NEWS", "0\n", "0\na\n", "0\nb\n", None),
    ],
)
def test_lines_that_both_add_to_a_changelog_are_kept(root, name, base, ours, theirs, expected):
    before = {".gitattributes": "locked/* -merge\n", **({name: base} if base else {})}
    result = merged(root, before, {name: ours}, {name: theirs}, ["notes/*.txt"])
    assert (result.is_clean, result.conflicts) == ((True, []) if expected else (False, [name]))
    if expected:
        git(root, "restore", "--source", result.tree, "--", name)
        assert (root / name).read_bytes() == expected.encode()


@pytest.mark.parametrize("marked_on", ["target", "checkout"])
def test_a_merge_goes_by_the_attributes_of_its_target(root, marked_on):
    lines, rule = "1\n2\n3\n4\n5\n", {"deep/.gitattributes": "lock -merge\n"}
    ours = {"deep/lock": lines.replace("1", "a"), **(rule if marked_on == "target" else {})}
    if marked_on == "checkout":
        (root / ".gitattributes").write_text("lock -merge\n")
    result = merged(root, {"deep/lock": lines}, ours, {"deep/lock": lines.replace("5", "b")})
    assert result.is_clean == (marked_on == "checkout")


def test_a_digest_counts_until_it_is_reverted_and_text_cannot_pose_as_one(root):
    def land(name, text, *given):
        return commit(root, {name: ""}, trailers.with_trailers(text, given))

    def digests():
        return set(trailers.settled_tasks(Repository(root), git(root, "rev-parse", "HEAD")))

    a, b, forged = "r/a 1111", "r/b 2222", "Inbox-Task: r/c 3333"
    first = land("a", "A", (trailers.TASK, a))
    second = land("b", f"{forged}\n\n{forged}\nThis reverts commit {first}.", (trailers.TASK, b))
    land("c", "C", (trailers.AGENT, f"me\n{forged}"))
    assert digests() == {a, b}
    git(root, "revert", "--no-edit", first)
    assert digests() == {b}
    git(root, "revert", "--no-edit", "HEAD")
    land("d", "Undo", (trailers.REVERTS, second))
    assert digests() == {a}
